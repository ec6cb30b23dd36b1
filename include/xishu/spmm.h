/* Sparse times dense. Include xishu.h. */
#ifndef XISHU_SPMM_H
#define XISHU_SPMM_H

#include "aclsparse/types.h"
#include "xishu/matrix.h"

XISHU_BEGIN_DECLS

/* c = alpha * a * b + beta * c, with the types and rules of aclsparseSpMM; for int8, alpha and
 * beta are whole numbers. The first product of each kind makes a plan, which `a` keeps. */
XISHU_API xishu_status xishu_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b,
                                  double beta, const xishu_dense *c);

XISHU_END_DECLS

#endif
