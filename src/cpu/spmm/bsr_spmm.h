/* SpMM straight from BSR or bitmap blocks. It needs no plan: there is one index for each block, so
 * checking them costs little beside the product. */
#ifndef XS_CPU_SPMM_BSR_SPMM_H
#define XS_CPU_SPMM_BSR_SPMM_H

#include "cpu/spmm/spmm.h"

/* Otherwise the product goes by rows, as for any format. */
bool xs_bsr_spmm_takes(const struct xs_sparse *a);

xishu_status xs_bsr_spmm(const struct xs_spmm_product *product);

#endif
