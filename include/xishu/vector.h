/* Operators between a sparse vector, given as indices and values, and a dense vector y. Include
 * xishu.h.
 *
 * Each operand is one contiguous column. Indices are ACL_INT32 or ACL_INT64, and count from 0. The
 * types and rules are those of aclsparse/gather.h and aclsparse/vector_ops.h; an index outside y is
 * XISHU_ERROR_INDEX. */
#ifndef XISHU_VECTOR_H
#define XISHU_VECTOR_H

#include "xishu/dense.h"

XISHU_BEGIN_DECLS

/* values[i] = y[indices[i]] */
XISHU_API xishu_status xishu_gather(const xishu_dense *y, const xishu_dense *indices,
                                    const xishu_dense *values);

/* y[indices[i]] = values[i] */
XISHU_API xishu_status xishu_scatter(const xishu_dense *y, const xishu_dense *indices,
                                     const xishu_dense *values);

/* y = alpha * x + beta * y. Each scalar is a real and an imaginary part. */
XISHU_API xishu_status xishu_axpby(const xishu_dense *y, const xishu_dense *indices,
                                   const xishu_dense *values, const double alpha[2],
                                   const double beta[2]);

/* result = x . y. It is 1 x 1, of y's type, or ACL_FLOAT if that is a half type. */
XISHU_API xishu_status xishu_spvv(const xishu_dense *y, const xishu_dense *indices,
                                  const xishu_dense *values, const xishu_dense *result);

XISHU_END_DECLS

#endif
