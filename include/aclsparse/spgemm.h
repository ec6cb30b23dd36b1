/* SpGEMM: C = alpha * op(A) * op(B) + beta * C, with all three sparse. Include cann_ops_sparse.h.
 *
 * Create C as CSR, with nnz 0. Then call CreateDescr; WorkEstimation and Compute, twice each, first
 * with a NULL buffer to get its size; SpMatGetSize and CsrSetPointers for C; and Copy. A buffer
 * that is said to be shorter gives ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES.
 *
 * A and B have any format and one type. Types are those of SpMM and its complex forms; 32- and
 * 64-bit integers keep their type, and narrower ones give 32 bits. C has an entry wherever it has a
 * term, in sorted rows without duplicates. beta == 0 never reads C, and alpha == 0 never reads the
 * values of A or B. A refused call leaves C as it was. */
#ifndef XISHU_ACLSPARSE_SPGEMM_H
#define XISHU_ACLSPARSE_SPGEMM_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

typedef enum aclsparseSpGEMMAlg_t {
    ACL_SPARSE_SPGEMM_DEFAULT = 0,
    ACL_SPARSE_SPGEMM_ALG_DEFAULT = 0
} aclsparseSpGEMMAlg_t;

typedef struct aclsparseSpGEMMDescr *aclsparseSpGEMMDescr_t;

XISHU_API aclsparseStatus_t aclsparseSpGEMMCreateDescr(aclsparseSpGEMMDescr_t *descr);
XISHU_API aclsparseStatus_t aclsparseSpGEMMDestroyDescr(aclsparseSpGEMMDescr_t descr);

/* Checks the arguments. Its buffer is not used, but its size is never 0. */
XISHU_API aclsparseStatus_t aclsparseSpGEMMWorkEstimation(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstSpMatDescr_t matB, const void *beta,
    aclsparseSpMatDescr_t matC, aclDataType computeType, aclsparseSpGEMMAlg_t alg,
    aclsparseSpGEMMDescr_t descr, size_t *bufferSize1, void *buffer1);

/* The symbolic phase. It waits for queued work, checks the indices of A and B, writes the size of
 * each row to `buffer2`, and sets C's nnz. The buffer's size depends on A's shape alone. If C's
 * index types are too narrow, the error gives the size needed. */
XISHU_API aclsparseStatus_t aclsparseSpGEMMCompute(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstSpMatDescr_t matB, const void *beta,
    aclsparseSpMatDescr_t matC, aclDataType computeType, aclsparseSpGEMMAlg_t alg,
    aclsparseSpGEMMDescr_t descr, size_t *bufferSize2, void *buffer2);

/* The numeric phase: multiplies straight into C's arrays, reading `buffer2` and the values of A and
 * B as they are now. Call it again whenever those values change; the patterns may not. Unless beta
 * is 0, C must hold the product's pattern already, as an earlier Copy leaves it. Plans that were
 * made from C since that Copy stay good, so a chain of products is counted only once. */
XISHU_API aclsparseStatus_t aclsparseSpGEMMCopy(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                                aclsparseOperation_t opB, const void *alpha,
                                                aclsparseConstSpMatDescr_t matA,
                                                aclsparseConstSpMatDescr_t matB, const void *beta,
                                                aclsparseSpMatDescr_t matC, aclDataType computeType,
                                                aclsparseSpGEMMAlg_t alg,
                                                aclsparseSpGEMMDescr_t descr);

XISHU_END_DECLS

#endif
