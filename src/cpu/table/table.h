/* The CSR-Block operators: one for each step of a table job, and for its backward pass. */
#ifndef XS_CPU_TABLE_TABLE_H
#define XS_CPU_TABLE_TABLE_H

#include "core/job.h"
#include "cpu/table/call.h"

typedef xishu_status xs_table_operator(struct xs_table_call *call, const struct xs_table_job *job);

xs_table_operator xs_table_decompress, xs_table_decompress_backward, xs_table_stored_rows,
    xs_table_retrieve, xs_table_retrieve_backward, xs_table_gradient_capacity, xs_table_update,
    xs_table_pool, xs_table_pool_backward, xs_table_pool_update, xs_table_retrieve_mm,
    xs_table_retrieve_mm_backward, xs_table_mm, xs_table_mm_backward, xs_table_pool_mlp,
    xs_table_quantize, xs_table_find, xs_table_insert, xs_table_remove, xs_table_reindex;

#endif
