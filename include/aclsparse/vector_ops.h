/* Operators between a sparse vector X and a dense vector Y. Include cann_ops_sparse.h.
 *
 * X and Y have the same type, and X.size <= Y.size. An index outside Y is an error that names it,
 * and leaves the output as it was. The output overlaps no input.
 *
 * Scalars and results are ACL_FLOAT for vectors of ACL_FLOAT, ACL_FLOAT16 and ACL_BF16, and of the
 * vectors' own type for ACL_DOUBLE, ACL_COMPLEX64 and ACL_COMPLEX128. */
#ifndef XISHU_ACLSPARSE_VECTOR_OPS_H
#define XISHU_ACLSPARSE_VECTOR_OPS_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

/* Y[X.indices[i] - idxBase] = X.values[i], bit for bit, for any value type. Of the entries with
 * one index, the last wins. */
XISHU_API aclsparseStatus_t aclsparseScatter(aclsparseHandle_t handle,
                                             aclsparseConstSpVecDescr_t vecX,
                                             aclsparseDnVecDescr_t vecY);

/* Y = alpha * X + beta * Y. Entries with one index add up. beta == 0 never reads Y, and alpha == 0
 * never reads X's values. */
XISHU_API aclsparseStatus_t aclsparseAxpby(aclsparseHandle_t handle, const void *alpha,
                                           aclsparseConstSpVecDescr_t vecX, const void *beta,
                                           aclsparseDnVecDescr_t vecY);

/* The bytes that aclsparseSpVV's `buffer` needs: never 0. */
XISHU_API aclsparseStatus_t aclsparseSpVVGetBufferSize(
    aclsparseHandle_t handle, aclsparseOperation_t opX, aclsparseConstSpVecDescr_t vecX,
    aclsparseConstDnVecDescr_t vecY, const void *result, aclDataType computeType, size_t *size);

/* *result = op(X) . Y, where the conjugate transpose conjugates X. In host pointer mode the result
 * is ready on return; in device mode it is written in stream order. */
XISHU_API aclsparseStatus_t aclsparseSpVV(aclsparseHandle_t handle, aclsparseOperation_t opX,
                                          aclsparseConstSpVecDescr_t vecX,
                                          aclsparseConstDnVecDescr_t vecY, void *result,
                                          aclDataType computeType, void *buffer);

XISHU_END_DECLS

#endif
