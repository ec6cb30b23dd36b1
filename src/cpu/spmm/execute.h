/* What the driver asks of the tuned kernels: to plan a product, and to run it. */
#ifndef XS_CPU_SPMM_EXECUTE_H
#define XS_CPU_SPMM_EXECUTE_H

#include "cpu/spmm/plan.h"
#include "cpu/spmm/spmm.h"

/* Neither A nor C is empty. Without a plan, A is stored by rows. */
xishu_status xs_spmm_execute(const struct xs_spmm_product *product,
                             const struct xs_spmm_plan *plan);

/* The tactics that it would really use. Neither A nor C is empty. */
struct xs_tactics xs_spmm_tactics(const struct xs_spmm_product *product,
                                  const struct xs_spmm_plan *plan);

/* A plan for one use only puts the entries in rows, since anything more would cost more than it
 * saves. */
xishu_status xs_plan_spmm(const struct xs_spmm_product *product, const struct xs_plan *plan);

/* BSR and bitmap blocks are read in place, with no plan. Others go by rows, as any format does. */
bool xs_bsr_spmm_takes(const struct xs_sparse *a);

xishu_status xs_bsr_spmm(const struct xs_spmm_product *product);

#endif
