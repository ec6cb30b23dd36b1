/* SpMM: C = alpha * op(A) * op(B) + beta * C, with A sparse. Include cann_ops_sparse.h.
 *
 *     A and B        C              computeType, alpha and beta
 *     ACL_FLOAT      ACL_FLOAT      ACL_FLOAT
 *     ACL_FLOAT16    ACL_FLOAT16    ACL_FLOAT
 *     ACL_BF16       ACL_BF16       ACL_FLOAT
 *     ACL_DOUBLE     ACL_DOUBLE     ACL_DOUBLE
 *     ACL_COMPLEX64  ACL_COMPLEX64  ACL_COMPLEX64
 *     ACL_COMPLEX128 ACL_COMPLEX128 ACL_COMPLEX128
 *     ACL_INT8       ACL_INT32      ACL_INT32, wrapping on overflow
 *
 * beta == 0 never reads C, and alpha == 0 never reads the values of A or B. C overlaps no other
 * operand. A refused call leaves C as it was. For batches, see aclsparse/batch.h. */
#ifndef XISHU_ACLSPARSE_SPMM_H
#define XISHU_ACLSPARSE_SPMM_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

typedef enum aclsparseSpMMAlg_t {
    ACL_SPARSE_SPMM_ALG_DEFAULT = 0,
    ACL_SPARSE_SPMM_CSR_ALG1 = 1, /* The same as DEFAULT. */
    /* Compensated (Kahan-Babuska) sums for ACL_FLOAT values; DEFAULT for other types. */
    ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG = 2,
    /* Named after cuSPARSE's. Each is the same as DEFAULT, for any format. */
    ACL_SPARSE_SPMM_CSR_ALG2 = 3,
    ACL_SPARSE_SPMM_CSR_ALG3 = 4,
    ACL_SPARSE_SPMM_COO_ALG1 = 5,
    ACL_SPARSE_SPMM_COO_ALG2 = 6,
    ACL_SPARSE_SPMM_COO_ALG3 = 7,
    ACL_SPARSE_SPMM_COO_ALG4 = 8,
    ACL_SPARSE_SPMM_BLOCKED_ELL_ALG1 = 9,
    ACL_SPARSE_SPMM_BSR_ALG1 = 10
} aclsparseSpMMAlg_t;

/* The bytes that `buffer` needs: never 0, and decided by the shape and types of op(A) alone. */
XISHU_API aclsparseStatus_t aclsparseSpMMGetBufferSize(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstDnMatDescr_t matB, const void *beta,
    aclsparseDnMatDescr_t matC, aclDataType computeType, aclsparseSpMMAlg_t alg, size_t *size);

/* Checks A's indices and writes a plan to `buffer`. The plan is tuned for this B and C, but serves
 * any. A's values may change afterwards; its pattern may not. */
XISHU_API aclsparseStatus_t aclsparseSpMMPreprocess(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstDnMatDescr_t matB, const void *beta,
    aclsparseDnMatDescr_t matC, aclDataType computeType, aclsparseSpMMAlg_t alg, void *buffer);

/* Only reads `buffer`, so threads may share it. If it holds no plan for this descriptor and opA,
 * the call checks A's indices and runs without one. */
XISHU_API aclsparseStatus_t aclsparseSpMM(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                          aclsparseOperation_t opB, const void *alpha,
                                          aclsparseConstSpMatDescr_t matA,
                                          aclsparseConstDnMatDescr_t matB, const void *beta,
                                          aclsparseDnMatDescr_t matC, aclDataType computeType,
                                          aclsparseSpMMAlg_t alg, void *buffer);

XISHU_END_DECLS

#endif
