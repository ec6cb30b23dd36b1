/* aclsparseSDDMM's job: a batch of products, whose plans lie in the caller's buffer. */
#ifndef XS_CPU_SDDMM_JOB_H
#define XS_CPU_SDDMM_JOB_H

#include "formats/batch.h"
#include "cpu/common/kernels/panel.h"

/* c = alpha * x * transpose(y) + beta * c. The stacks have a matrix for each member of c. */
struct xs_sddmm_job {
    xishu_stack x, y;
    bool conjugate_x, conjugate_y;
    struct xs_sparse c;
    struct xs_sparse_batch batch;
    struct xs_scaling scaling;
    uint64_t token; /* Of c's pattern. */
    void *buffer;
    int threads;
};

/* For each member. */
int64_t xs_sddmm_plan_bytes(const struct xs_sparse *c);

/* Checks c's indices and writes plans to the buffer. Of x and y it needs only the shape. */
xishu_status xs_sddmm_preprocess(const struct xs_sddmm_job *job);

/* Multiplies, by the plans if there are any. */
xishu_status xs_sddmm_run(const struct xs_sddmm_job *job);

#endif
