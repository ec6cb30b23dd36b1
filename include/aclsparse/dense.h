/* Descriptors of dense matrices and vectors. Include cann_ops_sparse.h. */
#ifndef XISHU_ACLSPARSE_DENSE_H
#define XISHU_ACLSPARSE_DENSE_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

/* `ld` counts values from one row to the next (ORDER_ROW) or one column to the next (ORDER_COL). */
XISHU_API aclsparseStatus_t aclsparseCreateDnMat(aclsparseDnMatDescr_t *descr, int64_t rows,
                                                 int64_t cols, int64_t ld, void *values,
                                                 aclDataType valueType, aclsparseOrder_t order);
XISHU_API aclsparseStatus_t aclsparseCreateConstDnMat(aclsparseConstDnMatDescr_t *descr,
                                                      int64_t rows, int64_t cols, int64_t ld,
                                                      const void *values, aclDataType valueType,
                                                      aclsparseOrder_t order);
XISHU_API aclsparseStatus_t aclsparseDestroyDnMat(aclsparseConstDnMatDescr_t descr);
XISHU_API aclsparseStatus_t aclsparseDnMatGet(aclsparseConstDnMatDescr_t descr, int64_t *rows,
                                              int64_t *cols, int64_t *ld, void **values,
                                              aclDataType *valueType, aclsparseOrder_t *order);
XISHU_API aclsparseStatus_t aclsparseConstDnMatGet(aclsparseConstDnMatDescr_t descr, int64_t *rows,
                                                   int64_t *cols, int64_t *ld, const void **values,
                                                   aclDataType *valueType, aclsparseOrder_t *order);
XISHU_API aclsparseStatus_t aclsparseDnMatGetValues(aclsparseConstDnMatDescr_t descr,
                                                    void **values);
XISHU_API aclsparseStatus_t aclsparseConstDnMatGetValues(aclsparseConstDnMatDescr_t descr,
                                                         const void **values);
XISHU_API aclsparseStatus_t aclsparseDnMatSetValues(aclsparseDnMatDescr_t descr, void *values);

XISHU_API aclsparseStatus_t aclsparseCreateDnVec(aclsparseDnVecDescr_t *descr, int64_t size,
                                                 void *values, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstDnVec(aclsparseConstDnVecDescr_t *descr,
                                                      int64_t size, const void *values,
                                                      aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseDestroyDnVec(aclsparseConstDnVecDescr_t descr);
XISHU_API aclsparseStatus_t aclsparseDnVecGet(aclsparseConstDnVecDescr_t descr, int64_t *size,
                                              void **values, aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseConstDnVecGet(aclsparseConstDnVecDescr_t descr, int64_t *size,
                                                   const void **values, aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseDnVecGetValues(aclsparseConstDnVecDescr_t descr,
                                                    void **values);
XISHU_API aclsparseStatus_t aclsparseConstDnVecGetValues(aclsparseConstDnVecDescr_t descr,
                                                         const void **values);
XISHU_API aclsparseStatus_t aclsparseDnVecSetValues(aclsparseDnVecDescr_t descr, void *values);

XISHU_END_DECLS

#endif
