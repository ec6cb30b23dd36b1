#include "aclsparse/sparse_matrix.h"
#include "api/aclsparse/descriptors.h"
#include "formats/blocked_ell.h"
#include "runtime/memory.h"
#include "runtime/token.h"
#include "xishu/spmm.h"

_Static_assert((int)ACL_SPARSE_FORMAT_CSR == XISHU_FORMAT_CSR &&
                   (int)ACL_SPARSE_FORMAT_CSC == XISHU_FORMAT_CSC &&
                   (int)ACL_SPARSE_FORMAT_COO == XISHU_FORMAT_COO &&
                   (int)ACL_SPARSE_FORMAT_BLOCKED_ELL == XS_FORMAT_BLOCKED_ELL &&
                   (int)ACL_SPARSE_FORMAT_BSR == XISHU_FORMAT_BSR &&
                   (int)ACL_SPARSE_FORMAT_SLICED_ELLPACK == XISHU_FORMAT_ELL,
               "the two headers number formats alike");

/* A view, but for the types and base of its indices. */
struct outline {
    struct xs_sparse view;
    aclsparseIndexType_t outer_type, inner_type;
    aclsparseIndexBase_t base;
};

static struct outline outline_of(xishu_format format, int64_t rows, int64_t cols, int64_t nnz,
                                 const void *outer, const void *inner, const void *values,
                                 aclsparseIndexType_t outer_type, aclsparseIndexType_t inner_type,
                                 aclsparseIndexBase_t base, aclDataType type)
{
    return (struct outline){{.format = format,
                             .rows = rows,
                             .cols = cols,
                             .nnz = nnz,
                             .outer.data = outer,
                             .inner.data = inner,
                             .values = values,
                             .type = type},
                            outer_type,
                            inner_type,
                            base};
}

static xishu_status begin(aclsparseSpMatDescr_t *descr)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    *descr = NULL;
    return XISHU_OK;
}

static xishu_status create(aclsparseSpMatDescr_t *descr, struct outline o)
{
    struct aclsparseSpMatDescr draft = {.view = o.view, .plans = {.pattern = xs_new_token()}};
    XS_TRY(begin(descr));
    XS_TRY(xs_make_indices(o.view.outer.data, o.outer_type, o.base, &draft.view.outer));
    XS_TRY(xs_make_indices(o.view.inner.data, o.inner_type, o.base, &draft.view.inner));
    XS_TRY(xs_check_sparse_shape(&draft.view));
    *descr = xs_alloc_copy(&draft, 1, sizeof draft);
    return *descr ? XISHU_OK : XISHU_ERROR_MEMORY;
}

static xishu_status count_elements(int64_t *blocks, int64_t each, const char *name)
{
    XS_TRY(xs_check_count(*blocks, name));
    if (*blocks > XS_MAX_COUNT / each)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is %" PRId64 ", which makes over 2^48 elements", name,
                       *blocks);
    *blocks *= each;
    return XISHU_OK;
}

/* The outline's sizes count blocks. */
static xishu_status create_bsr(aclsparseSpMatDescr_t *descr, struct outline o, int64_t block_rows,
                               int64_t block_cols, aclsparseOrder_t order)
{
    XS_TRY(begin(descr));
    XS_TRY(xs_check_block_shape(XISHU_FORMAT_BSR, block_rows, block_cols));
    XS_TRY(xs_check_order(order));
    o.view.block_rows = block_rows;
    o.view.block_cols = block_cols;
    o.view.blocks_by_column = order == ACL_SPARSE_ORDER_COL;
    o.view.count = o.view.nnz;
    XS_TRY(count_elements(&o.view.rows, block_rows, "blockRows"));
    XS_TRY(count_elements(&o.view.cols, block_cols, "blockCols"));
    XS_TRY(count_elements(&o.view.nnz, block_rows * block_cols, "blockNnz"));
    return create(descr, o);
}

static xishu_status create_ell(aclsparseSpMatDescr_t *descr, struct outline o, int64_t entries,
                               int64_t slice_rows)
{
    XS_TRY(begin(descr));
    if (entries < 0 || entries > o.view.nnz)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "nnz is %" PRId64 "; it must be from 0 to valuesSize, which is %" PRId64,
                       entries, o.view.nnz);
    o.view.block_rows = slice_rows;
    XS_TRY(create(descr, o));
    (*descr)->padding = o.view.nnz - entries;
    return XISHU_OK;
}

static xishu_status create_blocked_ell(aclsparseSpMatDescr_t *descr, struct outline o,
                                       int64_t block_size, int64_t ell_cols)
{
    XS_TRY(begin(descr));
    XS_TRY(xs_shape_blocked_ell(&o.view, block_size, ell_cols));
    XS_TRY(create(descr, o));
    (*descr)->ell_cols = ell_cols;
    return XISHU_OK;
}

static xishu_status get(aclsparseConstSpMatDescr_t descr, xishu_format format, int64_t *rows,
                        int64_t *cols, int64_t *nnz, void **outer, void **inner, void **values,
                        aclsparseIndexType_t *outer_type, aclsparseIndexType_t *inner_type,
                        aclsparseIndexBase_t *base, aclDataType *type)
{
    XS_TRY(xs_check_descr_format(descr, format));
    const struct xs_sparse *a = &descr->view;
    aclsparseSpMatGetSize(descr, rows, cols, nnz);
    GIVE(outer, (void *)a->outer.data);
    GIVE(inner, (void *)a->inner.data);
    GIVE(values, (void *)a->values);
    GIVE(outer_type, xs_index_type_of(a->outer));
    GIVE(inner_type, xs_index_type_of(a->inner));
    GIVE(base, a->inner.base);
    GIVE(type, a->type);
    return XISHU_OK;
}

static xishu_status get_blocked_ell(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                    int64_t *block_size, int64_t *ell_cols, void **inner,
                                    void **values, aclsparseIndexType_t *index_type,
                                    aclsparseIndexBase_t *base, aclDataType *type)
{
    XS_TRY(get(descr, XS_FORMAT_BLOCKED_ELL, rows, cols, NULL, NULL, inner, values, NULL,
               index_type, base, type));
    GIVE(block_size, descr->view.block_rows);
    GIVE(ell_cols, descr->ell_cols);
    return XISHU_OK;
}

static xishu_status set_pointers(aclsparseSpMatDescr_t descr, xishu_format format,
                                 const void *outer, const void *inner, void *values)
{
    XS_TRY(xs_check_descr_format(descr, format));
    descr->view.outer.data = outer;
    descr->view.inner.data = inner;
    xs_retire_plans(descr);
    aclsparseSpMatSetValues(descr, values);
    return XISHU_OK;
}

aclsparseStatus_t aclsparseCreateCsr(aclsparseSpMatDescr_t *descr, int64_t rows, int64_t cols,
                                     int64_t nnz, void *rowOffsets, void *colInd, void *values,
                                     aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType,
                                     aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(
        create(descr, outline_of(XISHU_FORMAT_CSR, rows, cols, nnz, rowOffsets, colInd, values,
                                 offsetType, idxType, idxBase, valueType)));
}

aclsparseStatus_t aclsparseCreateConstCsr(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                          int64_t cols, int64_t nnz, const void *rowOffsets,
                                          const void *colInd, const void *values,
                                          aclsparseIndexType_t offsetType,
                                          aclsparseIndexType_t idxType,
                                          aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpMatDescr_t *)descr,
                                outline_of(XISHU_FORMAT_CSR, rows, cols, nnz, rowOffsets, colInd,
                                           values, offsetType, idxType, idxBase, valueType)));
}

aclsparseStatus_t aclsparseCsrGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                  int64_t *nnz, void **rowOffsets, void **colInd, void **values,
                                  aclsparseIndexType_t *offsetType, aclsparseIndexType_t *idxType,
                                  aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_CSR, rows, cols, nnz, rowOffsets, colInd, values,
                             offsetType, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseConstCsrGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                       int64_t *cols, int64_t *nnz, const void **rowOffsets,
                                       const void **colInd, const void **values,
                                       aclsparseIndexType_t *offsetType,
                                       aclsparseIndexType_t *idxType, aclsparseIndexBase_t *idxBase,
                                       aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_CSR, rows, cols, nnz, (void **)rowOffsets,
                             (void **)colInd, (void **)values, offsetType, idxType, idxBase,
                             valueType));
}

aclsparseStatus_t aclsparseCsrSetPointers(aclsparseSpMatDescr_t descr, void *rowOffsets,
                                          void *colInd, void *values)
{
    return SPARSE_RESULT(set_pointers(descr, XISHU_FORMAT_CSR, rowOffsets, colInd, values));
}

aclsparseStatus_t aclsparseCreateCsc(aclsparseSpMatDescr_t *descr, int64_t rows, int64_t cols,
                                     int64_t nnz, void *colOffsets, void *rowInd, void *values,
                                     aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType,
                                     aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(
        create(descr, outline_of(XISHU_FORMAT_CSC, rows, cols, nnz, colOffsets, rowInd, values,
                                 offsetType, idxType, idxBase, valueType)));
}

aclsparseStatus_t aclsparseCreateConstCsc(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                          int64_t cols, int64_t nnz, const void *colOffsets,
                                          const void *rowInd, const void *values,
                                          aclsparseIndexType_t offsetType,
                                          aclsparseIndexType_t idxType,
                                          aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpMatDescr_t *)descr,
                                outline_of(XISHU_FORMAT_CSC, rows, cols, nnz, colOffsets, rowInd,
                                           values, offsetType, idxType, idxBase, valueType)));
}

aclsparseStatus_t aclsparseCscGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                  int64_t *nnz, void **colOffsets, void **rowInd, void **values,
                                  aclsparseIndexType_t *offsetType, aclsparseIndexType_t *idxType,
                                  aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_CSC, rows, cols, nnz, colOffsets, rowInd, values,
                             offsetType, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseConstCscGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                       int64_t *cols, int64_t *nnz, const void **colOffsets,
                                       const void **rowInd, const void **values,
                                       aclsparseIndexType_t *offsetType,
                                       aclsparseIndexType_t *idxType, aclsparseIndexBase_t *idxBase,
                                       aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_CSC, rows, cols, nnz, (void **)colOffsets,
                             (void **)rowInd, (void **)values, offsetType, idxType, idxBase,
                             valueType));
}

aclsparseStatus_t aclsparseCscSetPointers(aclsparseSpMatDescr_t descr, void *colOffsets,
                                          void *rowInd, void *values)
{
    return SPARSE_RESULT(set_pointers(descr, XISHU_FORMAT_CSC, colOffsets, rowInd, values));
}

aclsparseStatus_t aclsparseCreateCoo(aclsparseSpMatDescr_t *descr, int64_t rows, int64_t cols,
                                     int64_t nnz, void *rowInd, void *colInd, void *values,
                                     aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase,
                                     aclDataType valueType)
{
    return SPARSE_RESULT(create(descr, outline_of(XISHU_FORMAT_COO, rows, cols, nnz, rowInd, colInd,
                                                  values, idxType, idxType, idxBase, valueType)));
}

aclsparseStatus_t aclsparseCreateConstCoo(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                          int64_t cols, int64_t nnz, const void *rowInd,
                                          const void *colInd, const void *values,
                                          aclsparseIndexType_t idxType,
                                          aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpMatDescr_t *)descr,
                                outline_of(XISHU_FORMAT_COO, rows, cols, nnz, rowInd, colInd,
                                           values, idxType, idxType, idxBase, valueType)));
}

aclsparseStatus_t aclsparseCooGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                  int64_t *nnz, void **rowInd, void **colInd, void **values,
                                  aclsparseIndexType_t *idxType, aclsparseIndexBase_t *idxBase,
                                  aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_COO, rows, cols, nnz, rowInd, colInd, values, NULL,
                             idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseConstCooGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                       int64_t *cols, int64_t *nnz, const void **rowInd,
                                       const void **colInd, const void **values,
                                       aclsparseIndexType_t *idxType, aclsparseIndexBase_t *idxBase,
                                       aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_COO, rows, cols, nnz, (void **)rowInd,
                             (void **)colInd, (void **)values, NULL, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCooSetPointers(aclsparseSpMatDescr_t descr, void *rowInd, void *colInd,
                                          void *values)
{
    return SPARSE_RESULT(set_pointers(descr, XISHU_FORMAT_COO, rowInd, colInd, values));
}

aclsparseStatus_t aclsparseCreateBsr(aclsparseSpMatDescr_t *descr, int64_t blockRows,
                                     int64_t blockCols, int64_t blockNnz, int64_t rowBlockSize,
                                     int64_t colBlockSize, void *rowOffsets, void *colInd,
                                     void *values, aclsparseIndexType_t offsetType,
                                     aclsparseIndexType_t idxType, aclsparseIndexBase_t idxBase,
                                     aclDataType valueType, aclsparseOrder_t order)
{
    return SPARSE_RESULT(
        create_bsr(descr,
                   outline_of(XISHU_FORMAT_BSR, blockRows, blockCols, blockNnz, rowOffsets, colInd,
                              values, offsetType, idxType, idxBase, valueType),
                   rowBlockSize, colBlockSize, order));
}

aclsparseStatus_t
aclsparseCreateConstBsr(aclsparseConstSpMatDescr_t *descr, int64_t blockRows, int64_t blockCols,
                        int64_t blockNnz, int64_t rowBlockSize, int64_t colBlockSize,
                        const void *rowOffsets, const void *colInd, const void *values,
                        aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType,
                        aclsparseIndexBase_t idxBase, aclDataType valueType, aclsparseOrder_t order)
{
    return SPARSE_RESULT(
        create_bsr((aclsparseSpMatDescr_t *)descr,
                   outline_of(XISHU_FORMAT_BSR, blockRows, blockCols, blockNnz, rowOffsets, colInd,
                              values, offsetType, idxType, idxBase, valueType),
                   rowBlockSize, colBlockSize, order));
}

aclsparseStatus_t aclsparseCreateSlicedEll(aclsparseSpMatDescr_t *descr, int64_t rows, int64_t cols,
                                           int64_t nnz, int64_t valuesSize, int64_t sliceSize,
                                           void *sliceOffsets, void *colInd, void *values,
                                           aclsparseIndexType_t offsetType,
                                           aclsparseIndexType_t idxType,
                                           aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(
        create_ell(descr,
                   outline_of(XISHU_FORMAT_ELL, rows, cols, valuesSize, sliceOffsets, colInd,
                              values, offsetType, idxType, idxBase, valueType),
                   nnz, sliceSize));
}

aclsparseStatus_t aclsparseCreateConstSlicedEll(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                                int64_t cols, int64_t nnz, int64_t valuesSize,
                                                int64_t sliceSize, const void *sliceOffsets,
                                                const void *colInd, const void *values,
                                                aclsparseIndexType_t offsetType,
                                                aclsparseIndexType_t idxType,
                                                aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(
        create_ell((aclsparseSpMatDescr_t *)descr,
                   outline_of(XISHU_FORMAT_ELL, rows, cols, valuesSize, sliceOffsets, colInd,
                              values, offsetType, idxType, idxBase, valueType),
                   nnz, sliceSize));
}

aclsparseStatus_t aclsparseCreateBlockedEll(aclsparseSpMatDescr_t *descr, int64_t rows,
                                            int64_t cols, int64_t blockSize, int64_t ellCols,
                                            void *colInd, void *values,
                                            aclsparseIndexType_t idxType,
                                            aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(
        create_blocked_ell(descr,
                           outline_of(XS_FORMAT_BLOCKED_ELL, rows, cols, 0, NULL, colInd, values,
                                      idxType, idxType, idxBase, valueType),
                           blockSize, ellCols));
}

aclsparseStatus_t aclsparseCreateConstBlockedEll(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                                 int64_t cols, int64_t blockSize, int64_t ellCols,
                                                 const void *colInd, const void *values,
                                                 aclsparseIndexType_t idxType,
                                                 aclsparseIndexBase_t idxBase,
                                                 aclDataType valueType)
{
    return SPARSE_RESULT(
        create_blocked_ell((aclsparseSpMatDescr_t *)descr,
                           outline_of(XS_FORMAT_BLOCKED_ELL, rows, cols, 0, NULL, colInd, values,
                                      idxType, idxType, idxBase, valueType),
                           blockSize, ellCols));
}

aclsparseStatus_t aclsparseBlockedEllGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                         int64_t *cols, int64_t *blockSize, int64_t *ellCols,
                                         void **colInd, void **values,
                                         aclsparseIndexType_t *idxType,
                                         aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    return SPARSE_RESULT(get_blocked_ell(descr, rows, cols, blockSize, ellCols, colInd, values,
                                         idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseConstBlockedEllGet(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                              int64_t *cols, int64_t *blockSize, int64_t *ellCols,
                                              const void **colInd, const void **values,
                                              aclsparseIndexType_t *idxType,
                                              aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    return SPARSE_RESULT(get_blocked_ell(descr, rows, cols, blockSize, ellCols, (void **)colInd,
                                         (void **)values, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseDestroySpMat(aclsparseConstSpMatDescr_t descr)
{
    if (descr)
        xs_retire_plans((aclsparseSpMatDescr_t)descr);
    xs_free(descr);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpMatGetSize(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                        int64_t *cols, int64_t *nnz)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(rows, descr->view.rows);
    GIVE(cols, descr->view.cols);
    GIVE(nnz, descr->view.nnz - descr->padding);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpMatGetFormat(aclsparseConstSpMatDescr_t descr,
                                          aclsparseFormat_t *format)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(format, (aclsparseFormat_t)descr->view.format);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpMatGetIndexBase(aclsparseConstSpMatDescr_t descr,
                                             aclsparseIndexBase_t *idxBase)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(idxBase, descr->view.inner.base);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpMatGetValues(aclsparseConstSpMatDescr_t descr, void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(values, (void *)descr->view.values);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstSpMatGetValues(aclsparseConstSpMatDescr_t descr,
                                               const void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseSpMatGetValues(descr, (void **)values);
}

aclsparseStatus_t aclsparseSpMatSetValues(aclsparseSpMatDescr_t descr, void *values)
{
    REQUIRE(SPARSE_RESULT, descr);
    descr->view.values = values;
    xs_retire_values(&descr->plans);
    return ACL_SPARSE_STATUS_SUCCESS;
}

xishu_status xishu_declare_constant_values(aclsparseConstSpMatDescr_t matA)
{
    REQUIRE(XISHU_RESULT, matA);
    aclsparseSpMatDescr_t descr = (aclsparseSpMatDescr_t)matA;
    descr->view.constant = true;
    descr->plans.values = xs_new_token();
    return XISHU_OK;
}
