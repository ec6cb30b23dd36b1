/* A by rows or by columns, in the kernels' form, made once and kept with its plans. */
#ifndef XS_OPS_SPMSPV_LAYOUT_H
#define XS_OPS_SPMSPV_LAYOUT_H

#include "ops/semiring/labels.h"
#include "ops/spmspv/spmspv.h"

/* One block from xs_alloc, which may point into A's own arrays. */
struct xs_layout {
    struct xs_csr csr;           /* A, or by columns its transpose. */
    struct xs_labels rows, cols; /* Of `csr`. By rows, the rows keep their numbers. */
};

xishu_status xs_get_layout(const struct xs_vector_job *job, bool by_columns,
                           const struct xs_layout **out);

/* Accepts NULL. */
void xs_release_layout(const struct xs_vector_job *job, const struct xs_layout *layout);

/* Runs the `pull` kernel over all the rows, in parallel. */
void xs_pull_rows(const struct xs_vector_job *job, const struct xs_csr *a, struct xs_pull vector);

#endif
