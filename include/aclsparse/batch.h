/* Strided batches, for SpMM and SDDMM. Include cann_ops_sparse.h.
 *
 * A descriptor stands for `batchCount` matrices, each a stride of elements after the last. It
 * starts as a batch of one. The output sets a call's count, and each input has that count or 1.
 * A stride of 0 shares an input's array; the members of an output must not overlap. Set the batch
 * before GetBufferSize. Other operators refuse a batch. */
#ifndef XISHU_ACLSPARSE_BATCH_H
#define XISHU_ACLSPARSE_BATCH_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

XISHU_API aclsparseStatus_t aclsparseDnMatSetStridedBatch(aclsparseDnMatDescr_t descr,
                                                          int batchCount, int64_t batchStride);
XISHU_API aclsparseStatus_t aclsparseDnMatGetStridedBatch(aclsparseConstDnMatDescr_t descr,
                                                          int *batchCount, int64_t *batchStride);

/* For CSR or CSC. Every member has the descriptor's nnz, and offsets that count from its own first
 * entry. */
XISHU_API aclsparseStatus_t aclsparseCsrSetStridedBatch(aclsparseSpMatDescr_t descr, int batchCount,
                                                        int64_t offsetsBatchStride,
                                                        int64_t columnsValuesBatchStride);
XISHU_API aclsparseStatus_t aclsparseCooSetStridedBatch(aclsparseSpMatDescr_t descr, int batchCount,
                                                        int64_t batchStride);
XISHU_API aclsparseStatus_t aclsparseSpMatGetStridedBatch(aclsparseConstSpMatDescr_t descr,
                                                          int *batchCount);

XISHU_END_DECLS

#endif
