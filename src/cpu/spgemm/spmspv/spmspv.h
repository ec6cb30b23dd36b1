/* A sparse matrix times a sparse or dense vector, over a semiring. */
#ifndef XS_CPU_SPGEMM_SPMSPV_SPMSPV_H
#define XS_CPU_SPGEMM_SPMSPV_SPMSPV_H

#include "core/backend.h"
#include "cpu/spgemm/semiring/algebra.h"

xishu_status xs_semiring_spmv(const struct xs_spmspv_job *job);

static inline bool xs_wants_row(const struct xs_spmspv_job *job, int64_t i)
{
    return !job->mask || (job->mask[i] == 0) == ((job->flags & XISHU_COMPLEMENT_MASK) != 0);
}

#endif
