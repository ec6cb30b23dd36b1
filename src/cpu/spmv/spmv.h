/* y = alpha * A * x + beta * y, with A sparse. A transpose is already in the view. */
#ifndef XS_CPU_SPMV_SPMV_H
#define XS_CPU_SPMV_SPMV_H

#include "formats/dense.h"
#include "formats/sparse.h"
#include "cpu/common/kernels/panel.h"

struct xs_spmv_job {
    struct xs_sparse a;
    xishu_dense x, y; /* One column each. */
    struct xs_scaling scaling;
    bool conjugate; /* A's values. */
    bool checked;   /* A's indices. */
    struct xs_plan_key key;
    void *buffer; /* Where a plan is, or is to go. May be NULL. */
    int threads;
};

/* Types and shapes; then pointers and overlaps. `names` are A's, x's and y's. */
xishu_status xs_check_spmv_shapes(const struct xs_spmv_job *job, const char *const names[3]);
xishu_status xs_check_spmv_data(const struct xs_spmv_job *job, const char *const names[3]);

int64_t xs_spmv_buffer_bytes(const struct xs_sparse *a);

/* Checks A's indices and writes a plan to the buffer. */
xishu_status xs_spmv_preprocess(const struct xs_spmv_job *job);

/* Multiplies, by the plan if there is one. */
xishu_status xs_spmv(const struct xs_spmv_job *job);

#endif
