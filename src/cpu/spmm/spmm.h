/* One plain sum, into which the driver takes a job apart. */
#ifndef XS_CPU_SPMM_SPMM_H
#define XS_CPU_SPMM_SPMM_H

#include "core/job.h"
#include "cpu/common/epilogue.h"

/* c = the epilogue of a * b */
struct xs_spmm_product {
    struct xs_sparse a;
    xishu_dense b, c;
    struct xs_epilogue epilogue;
    bool fused; /* It has an addend or an activation, which the kernels' own stores leave out. */
    bool compensated;
    bool narrow_values; /* a's are fp32, though its type is that of b: fp64. No plan serves it. */
    bool conjugate;     /* a's values. */
    bool rehearsal;     /* Reserve the scratch that it needs, and write nothing. */
    int threads;
};

static inline bool xs_is_fused(const struct xs_spmm_job *job)
{
    return job->has_addend || job->activation;
}

/* The epilogue of a job's i-th head or member, whose output is c. */
INLINE struct xs_epilogue xs_spmm_epilogue(const struct xs_spmm_job *job, int64_t i,
                                           const xishu_dense *c)
{
    struct xs_epilogue e = xs_epilogue_of(c, job->b.first.type, &job->scaling);
    e.activation = job->activation;
    if (job->has_addend) {
        const xishu_dense addend = xs_stack_member(&job->addend, job->addend.count > 1 ? i : 0);
        e.addend = xs_broadcast_operand(&addend);
    }
    return e;
}

/* For a matrix that it takes, with entries and no plan. kernels/direct.h gives the order of its
 * sums. */
xishu_status xs_spmm_direct(const struct xs_spmm_product *product);

static inline bool xs_spmm_direct_takes(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_CSC || a->format == XISHU_FORMAT_COO ||
           a->format == XISHU_FORMAT_DIA || (a->format == XISHU_FORMAT_BSR && !a->transposed);
}

/* out[i] = narrow[i] */
void xs_widen_values(const float *narrow, int64_t count, double *out);

/* Describes the plan, which may be NULL, and how the product would run by it. Returns at least
 * `size` if the text was cut. */
struct xs_spmm_plan;
size_t xs_spmm_explain(const struct xs_spmm_product *product, const struct xs_spmm_plan *plan,
                       char *text, size_t size);

#endif
