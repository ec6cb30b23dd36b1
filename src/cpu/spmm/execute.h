/* Runs a product over chunks of A. */
#ifndef XS_CPU_SPMM_EXECUTE_H
#define XS_CPU_SPMM_EXECUTE_H

#include "cpu/spmm/plan.h"

/* For a plan; or with `unplanned`, for a plan that has only its cuts, over checked rows. */
xishu_status xs_spmm_execute(const struct xs_spmm_job *job, const struct xs_spmm_plan *plan,
                             const struct xs_rows *unplanned);

/* The tactics that it would really use. Neither A nor C is empty. */
struct xs_tactics xs_spmm_tactics(const struct xs_spmm_job *job, const struct xs_spmm_plan *plan);

#endif
