/* Runs a product over chunks of A. */
#ifndef XS_CPU_SPMM_EXECUTE_H
#define XS_CPU_SPMM_EXECUTE_H

#include "cpu/spmm/plan.h"

/* Neither A nor C is empty. Without a plan, A is stored by rows. */
xishu_status xs_spmm_execute(const struct xs_spmm_product *product,
                             const struct xs_spmm_plan *plan);

/* The tactics that it would really use. Neither A nor C is empty. */
struct xs_tactics xs_spmm_tactics(const struct xs_spmm_product *product,
                                  const struct xs_spmm_plan *plan);

#endif
