/* Descriptors of sparse vectors. Include cann_ops_sparse.h. */
#ifndef XISHU_ACLSPARSE_SPARSE_VECTOR_H
#define XISHU_ACLSPARSE_SPARSE_VECTOR_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

/* Indices need no order and may repeat, so `nnz` may exceed `size`. */
XISHU_API aclsparseStatus_t aclsparseCreateSpVec(aclsparseSpVecDescr_t *descr, int64_t size,
                                                 int64_t nnz, void *indices, void *values,
                                                 aclsparseIndexType_t idxType,
                                                 aclsparseIndexBase_t idxBase,
                                                 aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstSpVec(aclsparseConstSpVecDescr_t *descr,
                                                      int64_t size, int64_t nnz,
                                                      const void *indices, const void *values,
                                                      aclsparseIndexType_t idxType,
                                                      aclsparseIndexBase_t idxBase,
                                                      aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseDestroySpVec(aclsparseConstSpVecDescr_t descr);
XISHU_API aclsparseStatus_t aclsparseSpVecGet(aclsparseConstSpVecDescr_t descr, int64_t *size,
                                              int64_t *nnz, void **indices, void **values,
                                              aclsparseIndexType_t *idxType,
                                              aclsparseIndexBase_t *idxBase,
                                              aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseConstSpVecGet(aclsparseConstSpVecDescr_t descr, int64_t *size,
                                                   int64_t *nnz, const void **indices,
                                                   const void **values,
                                                   aclsparseIndexType_t *idxType,
                                                   aclsparseIndexBase_t *idxBase,
                                                   aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseSpVecGetIndexBase(aclsparseConstSpVecDescr_t descr,
                                                       aclsparseIndexBase_t *idxBase);
XISHU_API aclsparseStatus_t aclsparseSpVecGetValues(aclsparseConstSpVecDescr_t descr,
                                                    void **values);
XISHU_API aclsparseStatus_t aclsparseConstSpVecGetValues(aclsparseConstSpVecDescr_t descr,
                                                         const void **values);
XISHU_API aclsparseStatus_t aclsparseSpVecSetValues(aclsparseSpVecDescr_t descr, void *values);

XISHU_END_DECLS

#endif
