/* SpMV: y = alpha * op(A) * x + beta * y, with A sparse in any format. Include cann_ops_sparse.h.
 *
 * A, x and y have one type. For ACL_FLOAT16 and ACL_BF16, computeType, alpha and beta are
 * ACL_FLOAT; for ACL_FLOAT, ACL_DOUBLE, ACL_COMPLEX64 and ACL_COMPLEX128 they have that same type.
 *
 * beta == 0 never reads y, and alpha == 0 never reads the values of A or x. y overlaps no other
 * operand. A refused call leaves y as it was. */
#ifndef XISHU_ACLSPARSE_SPMV_H
#define XISHU_ACLSPARSE_SPMV_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

/* All are the same, and all give the same bits on any number of threads. */
typedef enum aclsparseSpMVAlg_t {
    ACL_SPARSE_SPMV_ALG_DEFAULT = 0,
    ACL_SPARSE_SPMV_COO_ALG1 = 1,
    ACL_SPARSE_SPMV_CSR_ALG1 = 2,
    ACL_SPARSE_SPMV_CSR_ALG2 = 3,
    ACL_SPARSE_SPMV_COO_ALG2 = 4,
    ACL_SPARSE_SPMV_SELL_ALG1 = 5,
    ACL_SPARSE_SPMV_BSR_ALG1 = 6
} aclsparseSpMVAlg_t;

/* The bytes that `buffer` needs: never 0, and decided by the shape and types of op(A) alone. */
XISHU_API aclsparseStatus_t aclsparseSpMVGetBufferSize(
    aclsparseHandle_t handle, aclsparseOperation_t opA, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstDnVecDescr_t vecX, const void *beta,
    aclsparseDnVecDescr_t vecY, aclDataType computeType, aclsparseSpMVAlg_t alg, size_t *size);

/* Checks A's indices and writes a plan to `buffer`. A's values may change afterwards; its pattern
 * may not. After xishu_declare_constant_values the plan is a faster one. */
XISHU_API aclsparseStatus_t aclsparseSpMVPreprocess(
    aclsparseHandle_t handle, aclsparseOperation_t opA, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstDnVecDescr_t vecX, const void *beta,
    aclsparseDnVecDescr_t vecY, aclDataType computeType, aclsparseSpMVAlg_t alg, void *buffer);

/* Only reads `buffer`, so threads may share it. If it holds no plan for this descriptor and opA,
 * the call checks A's indices and runs without one. */
XISHU_API aclsparseStatus_t aclsparseSpMV(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                          const void *alpha, aclsparseConstSpMatDescr_t matA,
                                          aclsparseConstDnVecDescr_t vecX, const void *beta,
                                          aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                          aclsparseSpMVAlg_t alg, void *buffer);

XISHU_END_DECLS

#endif
