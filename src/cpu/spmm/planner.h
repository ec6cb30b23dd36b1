/* Measures A, chooses a strategy and writes the plan. */
#ifndef XS_CPU_SPMM_PLANNER_H
#define XS_CPU_SPMM_PLANNER_H

#include "cpu/spmm/spmm.h"

/* The job's indices are checked. If this fails, the buffer holds no plan. A plan for `one_use`
 * only puts the entries in rows, since anything more would cost more than it saves. */
xishu_status xs_plan_build(const struct xs_spmm_job *job, bool one_use);

#endif
