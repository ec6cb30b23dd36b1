/* Sparse matrix times dense vector. Include xishu.h. */
#ifndef XISHU_SPMV_H
#define XISHU_SPMV_H

#include "xishu/matrix.h"

XISHU_BEGIN_DECLS

/* y = alpha * a * x + beta * y, with the types and rules of aclsparseSpMV. x and y have one column
 * each, and any stride. They may also be fp64 for an fp32 `a`, as in xishu_spmm. Repeated products
 * earn `a` a plan (plans.h). */
XISHU_API xishu_status xishu_spmv(double alpha, const xishu_matrix *a, const xishu_dense *x,
                                  double beta, const xishu_dense *y);

XISHU_END_DECLS

#endif
