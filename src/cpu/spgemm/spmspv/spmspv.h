/* A sparse matrix times a sparse or dense vector, over a semiring. */
#ifndef XS_CPU_SPGEMM_SPMSPV_SPMSPV_H
#define XS_CPU_SPGEMM_SPMSPV_SPMSPV_H

#include "formats/dense.h"
#include "formats/sparse.h"
#include "core/plan_cache.h"
#include "cpu/spgemm/semiring/algebra.h"

/* Everything is checked. */
struct xs_vector_job {
    struct xs_sparse a;
    struct xs_plan_cache *plans; /* Lives no longer than a's arrays. NULL to keep nothing. */
    bool values_may_change;      /* Then the plans keep where each value is, and not what. */
    struct xs_algebra algebra;
    const uint8_t *mask;
    uint64_t flags; /* Of xishu/semiring.h. */
    int threads;
};

/* *y = a * x, as one column of CSC with arrays from xs_alloc. */
xishu_status xs_spmspv(const struct xs_vector_job *job, const struct xs_sparse *x,
                       struct xs_sparse *y);

xishu_status xs_semiring_spmv(const struct xs_vector_job *job, const xishu_dense *x,
                              const xishu_dense *y);

static inline bool xs_wants_row(const struct xs_vector_job *job, int64_t i)
{
    return !job->mask || (job->mask[i] == 0) == ((job->flags & XISHU_COMPLEMENT_MASK) != 0);
}

#endif
