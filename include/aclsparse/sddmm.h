/* SDDMM: C = alpha * (op(A) * op(B)) + beta * C at the stored entries of C, which is sparse and in
 * any format. Include cann_ops_sparse.h.
 *
 * A, B and C have one type. computeType, alpha and beta are ACL_FLOAT for ACL_FLOAT, ACL_FLOAT16
 * and ACL_BF16, and that type itself for ACL_DOUBLE, ACL_COMPLEX64 and ACL_COMPLEX128.
 *
 * It is fastest when the rows of op(A) and the columns of op(B) are contiguous; other layouts are
 * copied first. beta == 0 never reads C, and alpha == 0 never reads A or B. C's values overlap no
 * other operand. A refused call leaves them as they were. For batches, see aclsparse/batch.h. */
#ifndef XISHU_ACLSPARSE_SDDMM_H
#define XISHU_ACLSPARSE_SDDMM_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

typedef enum aclsparseSDDMMAlg_t { ACL_SPARSE_SDDMM_ALG_DEFAULT = 0 } aclsparseSDDMMAlg_t;

/* The bytes that `buffer` needs: never 0, and decided by C's format, shape and batch alone. */
XISHU_API aclsparseStatus_t aclsparseSDDMMGetBufferSize(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstDnMatDescr_t matA, aclsparseConstDnMatDescr_t matB, const void *beta,
    aclsparseSpMatDescr_t matC, aclDataType computeType, aclsparseSDDMMAlg_t alg, size_t *size);

/* Checks C's indices and writes a plan to `buffer`. The plan is tuned for this A and B, but serves
 * any. C's pattern may not change afterwards. */
XISHU_API aclsparseStatus_t aclsparseSDDMMPreprocess(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstDnMatDescr_t matA, aclsparseConstDnMatDescr_t matB, const void *beta,
    aclsparseSpMatDescr_t matC, aclDataType computeType, aclsparseSDDMMAlg_t alg, void *buffer);

/* Only reads `buffer`, so threads may share it. If it holds no plan for this descriptor, the call
 * checks C's indices and runs without one. */
XISHU_API aclsparseStatus_t aclsparseSDDMM(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                           aclsparseOperation_t opB, const void *alpha,
                                           aclsparseConstDnMatDescr_t matA,
                                           aclsparseConstDnMatDescr_t matB, const void *beta,
                                           aclsparseSpMatDescr_t matC, aclDataType computeType,
                                           aclsparseSDDMMAlg_t alg, void *buffer);

XISHU_END_DECLS

#endif
