/* Measures A, chooses a strategy and writes the plan. */
#ifndef XS_CPU_SPMM_PLANNER_H
#define XS_CPU_SPMM_PLANNER_H

#include "cpu/spmm/spmm.h"

/* A plan for one use only puts the entries in rows, since anything more would cost more than it
 * saves. */
xishu_status xs_plan_spmm(const struct xs_spmm_product *product, const struct xs_plan *plan);

#endif
