/* C = alpha * A * B + beta * C, with A sparse. Transposes are already in the views. */
#ifndef XS_CPU_SPMM_SPMM_H
#define XS_CPU_SPMM_SPMM_H

#include "formats/dense.h"
#include "formats/sparse.h"
#include "cpu/common/kernels/panel.h"

struct xs_spmm_job {
    struct xs_sparse a;
    xishu_dense b, c;
    struct xs_scaling scaling;
    bool compensated;
    bool conjugate_a, conjugate_b;
    bool rehearsal; /* Reserve the scratch that the product needs, and write nothing. */
    struct xs_plan_key key;
    void *buffer; /* Where a plan is, or is to go. NULL for no plan. */
    int threads;
};

/* Types and shapes; then pointers and overlaps. `names` are A's, B's and C's. */
xishu_status xs_check_spmm_shapes(const struct xs_spmm_job *job, const char *const names[3]);
xishu_status xs_check_spmm_data(const struct xs_spmm_job *job, const char *const names[3]);

int64_t xs_spmm_buffer_bytes(const struct xs_sparse *a);

/* Checks A's indices and writes a plan to the buffer. Of B and C it needs only the layout. */
xishu_status xs_spmm_preprocess(const struct xs_spmm_job *job);

/* Whether the buffer holds a plan for this job's A. */
bool xs_spmm_is_planned(const struct xs_spmm_job *job);

/* Describes the plan and how the job would run it. Returns at least `size` if the text was cut. */
size_t xs_spmm_explain(const struct xs_spmm_job *job, char *text, size_t size);

/* Jobs of one kind are served well by one plan: that of the job to which this changes `job`.
 * Returns the kind, a small number. */
int xs_spmm_typical_job(struct xs_spmm_job *job);

/* Multiplies, by the plan if there is one. */
xishu_status xs_spmm(const struct xs_spmm_job *job);

#endif
