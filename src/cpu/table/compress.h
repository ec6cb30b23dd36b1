/* A dense tensor as the source of a new one. */
#ifndef XS_CPU_TABLE_COMPRESS_H
#define XS_CPU_TABLE_COMPRESS_H

#include "cpu/table/layout.h"

struct xs_scanned_dense {
    xishu_dense rows;
    struct xs_row_survey *found; /* Of each row. */
};

/* Reads `dense` once, and lays its non-zero rows out. *scanned lasts as long as the call. */
xishu_status xs_table_scan(struct xs_table_call *call, const xishu_dense *dense,
                           const xishu_block_options *options, struct xs_scanned_dense *scanned,
                           struct xs_table_layout *layout);

struct xs_row_source xs_scanned_source(const struct xs_scanned_dense *scanned);

#endif
