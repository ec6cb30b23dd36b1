/* Descriptors of sparse matrices. Include cann_ops_sparse.h.
 *
 * Indices need no order, and duplicates add up. Arrays are read, and their contents checked, by
 * the operators, not here. SetPointers retires the descriptor's plans; SetValues keeps them. */
#ifndef XISHU_ACLSPARSE_SPARSE_MATRIX_H
#define XISHU_ACLSPARSE_SPARSE_MATRIX_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

XISHU_API aclsparseStatus_t aclsparseCreateCsr(aclsparseSpMatDescr_t *descr, int64_t rows,
                                               int64_t cols, int64_t nnz, void *rowOffsets,
                                               void *colInd, void *values,
                                               aclsparseIndexType_t offsetType,
                                               aclsparseIndexType_t idxType,
                                               aclsparseIndexBase_t idxBase, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstCsr(
    aclsparseConstSpMatDescr_t *descr, int64_t rows, int64_t cols, int64_t nnz,
    const void *rowOffsets, const void *colInd, const void *values, aclsparseIndexType_t offsetType,
    aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCsrGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                            int64_t *cols, int64_t *nnz, void **rowOffsets,
                                            void **colInd, void **values,
                                            aclsparseIndexType_t *offsetType,
                                            aclsparseIndexType_t *idxType,
                                            aclsparseIndexBase_t *idxBase, aclDataType *valueType);
XISHU_API aclsparseStatus_t
aclsparseConstCsrGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols, int64_t *nnz,
                     const void **rowOffsets, const void **colInd, const void **values,
                     aclsparseIndexType_t *offsetType, aclsparseIndexType_t *idxType,
                     aclsparseIndexBase_t *idxBase, aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseCsrSetPointers(aclsparseSpMatDescr_t descr, void *rowOffsets,
                                                    void *colInd, void *values);

XISHU_API aclsparseStatus_t aclsparseCreateCsc(aclsparseSpMatDescr_t *descr, int64_t rows,
                                               int64_t cols, int64_t nnz, void *colOffsets,
                                               void *rowInd, void *values,
                                               aclsparseIndexType_t offsetType,
                                               aclsparseIndexType_t idxType,
                                               aclsparseIndexBase_t idxBase, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstCsc(
    aclsparseConstSpMatDescr_t *descr, int64_t rows, int64_t cols, int64_t nnz,
    const void *colOffsets, const void *rowInd, const void *values, aclsparseIndexType_t offsetType,
    aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCscGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                            int64_t *cols, int64_t *nnz, void **colOffsets,
                                            void **rowInd, void **values,
                                            aclsparseIndexType_t *offsetType,
                                            aclsparseIndexType_t *idxType,
                                            aclsparseIndexBase_t *idxBase, aclDataType *valueType);
XISHU_API aclsparseStatus_t
aclsparseConstCscGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols, int64_t *nnz,
                     const void **colOffsets, const void **rowInd, const void **values,
                     aclsparseIndexType_t *offsetType, aclsparseIndexType_t *idxType,
                     aclsparseIndexBase_t *idxBase, aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseCscSetPointers(aclsparseSpMatDescr_t descr, void *colOffsets,
                                                    void *rowInd, void *values);

XISHU_API aclsparseStatus_t aclsparseCreateCoo(aclsparseSpMatDescr_t *descr, int64_t rows,
                                               int64_t cols, int64_t nnz, void *rowInd,
                                               void *colInd, void *values,
                                               aclsparseIndexType_t idxType,
                                               aclsparseIndexBase_t idxBase, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstCoo(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                                    int64_t cols, int64_t nnz, const void *rowInd,
                                                    const void *colInd, const void *values,
                                                    aclsparseIndexType_t idxType,
                                                    aclsparseIndexBase_t idxBase,
                                                    aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCooGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                            int64_t *cols, int64_t *nnz, void **rowInd,
                                            void **colInd, void **values,
                                            aclsparseIndexType_t *idxType,
                                            aclsparseIndexBase_t *idxBase, aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseConstCooGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                                 int64_t *cols, int64_t *nnz, const void **rowInd,
                                                 const void **colInd, const void **values,
                                                 aclsparseIndexType_t *idxType,
                                                 aclsparseIndexBase_t *idxBase,
                                                 aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseCooSetPointers(aclsparseSpMatDescr_t descr, void *rowInd,
                                                    void *colInd, void *values);

/* The first three sizes count blocks. `order` is that of the values within a block. */
XISHU_API aclsparseStatus_t aclsparseCreateBsr(
    aclsparseSpMatDescr_t *descr, int64_t blockRows, int64_t blockCols, int64_t blockNnz,
    int64_t rowBlockSize, int64_t colBlockSize, void *rowOffsets, void *colInd, void *values,
    aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase,
    aclDataType valueType, aclsparseOrder_t order);
XISHU_API aclsparseStatus_t aclsparseCreateConstBsr(
    aclsparseConstSpMatDescr_t *descr, int64_t blockRows, int64_t blockCols, int64_t blockNnz,
    int64_t rowBlockSize, int64_t colBlockSize, const void *rowOffsets, const void *colInd,
    const void *values, aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType,
    aclsparseIndexBase_t idxBase, aclDataType valueType, aclsparseOrder_t order);

/* Each slice has sliceSize rows, even the last, and is column-major. colInd and values have
 * valuesSize elements, of which `nnz` are entries; the others' index is -1. */
XISHU_API aclsparseStatus_t aclsparseCreateSlicedEll(
    aclsparseSpMatDescr_t *descr, int64_t rows, int64_t cols, int64_t nnz, int64_t valuesSize,
    int64_t sliceSize, void *sliceOffsets, void *colInd, void *values,
    aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase,
    aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstSlicedEll(
    aclsparseConstSpMatDescr_t *descr, int64_t rows, int64_t cols, int64_t nnz, int64_t valuesSize,
    int64_t sliceSize, const void *sliceOffsets, const void *colInd, const void *values,
    aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase,
    aclDataType valueType);

/* Each row of square blocks has ellCols / blockSize of them. colInd has each one's block column, or
 * -1 if it is unused. `values` is row-major, rows x ellCols. */
XISHU_API aclsparseStatus_t aclsparseCreateBlockedEll(aclsparseSpMatDescr_t *descr, int64_t rows,
                                                      int64_t cols, int64_t blockSize,
                                                      int64_t ellCols, void *colInd, void *values,
                                                      aclsparseIndexType_t idxType,
                                                      aclsparseIndexBase_t idxBase,
                                                      aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseCreateConstBlockedEll(
    aclsparseConstSpMatDescr_t *descr, int64_t rows, int64_t cols, int64_t blockSize,
    int64_t ellCols, const void *colInd, const void *values, aclsparseIndexType_t idxType,
    aclsparseIndexBase_t idxBase, aclDataType valueType);
XISHU_API aclsparseStatus_t aclsparseBlockedEllGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                                   int64_t *cols, int64_t *blockSize,
                                                   int64_t *ellCols, void **colInd, void **values,
                                                   aclsparseIndexType_t *idxType,
                                                   aclsparseIndexBase_t *idxBase,
                                                   aclDataType *valueType);
XISHU_API aclsparseStatus_t aclsparseConstBlockedEllGet(
    aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols, int64_t *blockSize,
    int64_t *ellCols, const void **colInd, const void **values, aclsparseIndexType_t *idxType,
    aclsparseIndexBase_t *idxBase, aclDataType *valueType);

XISHU_API aclsparseStatus_t aclsparseDestroySpMat(aclsparseConstSpMatDescr_t descr);

/* In elements, for BSR and Blocked-ELL too. The latter's nnz includes its unused blocks. */
XISHU_API aclsparseStatus_t aclsparseSpMatGetSize(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                                  int64_t *cols, int64_t *nnz);
XISHU_API aclsparseStatus_t aclsparseSpMatGetFormat(aclsparseConstSpMatDescr_t descr,
                                                    aclsparseFormat_t *format);
XISHU_API aclsparseStatus_t aclsparseSpMatGetIndexBase(aclsparseConstSpMatDescr_t descr,
                                                       aclsparseIndexBase_t *idxBase);
XISHU_API aclsparseStatus_t aclsparseSpMatGetValues(aclsparseConstSpMatDescr_t descr,
                                                    void **values);
XISHU_API aclsparseStatus_t aclsparseConstSpMatGetValues(aclsparseConstSpMatDescr_t descr,
                                                         const void **values);
XISHU_API aclsparseStatus_t aclsparseSpMatSetValues(aclsparseSpMatDescr_t descr, void *values);

XISHU_END_DECLS

#endif
