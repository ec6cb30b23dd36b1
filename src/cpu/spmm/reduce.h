/* SpMM in general: any reduction, values for each head, complex types, and the gradients. */
#ifndef XS_CPU_SPMM_REDUCE_H
#define XS_CPU_SPMM_REDUCE_H

#include "core/backend.h"

bool xs_reduce_supports(aclDataType type);
int64_t xs_reduce_plan_bytes(const struct xs_spmm_job *job);
xishu_status xs_reduce_prepare(const struct xs_spmm_job *job, const struct xs_plan *plan);

/* It cannot run without a plan, if there is a kind for it. */
struct xs_plan_kind xs_reduce_plan_kind(const struct xs_spmm_job *job);

/* For one pattern, and all its heads. */
xishu_status xs_reduce(const struct xs_spmm_job *job, const struct xs_plan *plan);

#endif
