#include "aclsparse/sparse_matrix.h"
#include "api/descriptors.h"
#include "runtime/memory.h"
#include "runtime/token.h"
#include "xishu/spmm.h"

_Static_assert((int)ACL_SPARSE_FORMAT_CSR == XISHU_FORMAT_CSR &&
                   (int)ACL_SPARSE_FORMAT_CSC == XISHU_FORMAT_CSC &&
                   (int)ACL_SPARSE_FORMAT_COO == XISHU_FORMAT_COO,
               "the two headers number formats alike");

static xishu_status create(aclsparseSpMatDescr_t *descr, xishu_format format, int64_t rows,
                           int64_t cols, int64_t nnz, const void *outer, const void *inner,
                           const void *values, aclsparseIndexType_t outer_type,
                           aclsparseIndexType_t inner_type, aclsparseIndexBase_t base,
                           aclDataType type)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    *descr = NULL;
    struct aclsparseSpMatDescr draft = {
        .view = {.format = format,
                 .rows = rows,
                 .cols = cols,
                 .nnz = nnz,
                 .values = values,
                 .type = type},
        .key = {.pattern = xs_new_token()},
    };
    XS_TRY(xs_make_indices(outer, outer_type, base, &draft.view.outer));
    XS_TRY(xs_make_indices(inner, inner_type, base, &draft.view.inner));
    XS_TRY(xs_check_sparse_shape(&draft.view));
    *descr = xs_alloc_copy(&draft, 1, sizeof draft);
    return *descr ? XISHU_OK : XISHU_ERROR_MEMORY;
}

static xishu_status check_format(aclsparseConstSpMatDescr_t descr, xishu_format format)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    if (descr->view.format != format)
        return XS_FAIL(XISHU_ERROR_VALUE, "descr is %s, not %s", xs_format_name(descr->view.format),
                       xs_format_name(format));
    return XISHU_OK;
}

static xishu_status get(aclsparseConstSpMatDescr_t descr, xishu_format format, int64_t *rows,
                        int64_t *cols, int64_t *nnz, void **outer, void **inner, void **values,
                        aclsparseIndexType_t *outer_type, aclsparseIndexType_t *inner_type,
                        aclsparseIndexBase_t *base, aclDataType *type)
{
    XS_TRY(check_format(descr, format));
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

static xishu_status set_pointers(aclsparseSpMatDescr_t descr, xishu_format format,
                                 const void *outer, const void *inner, void *values)
{
    XS_TRY(check_format(descr, format));
    descr->view.outer.data = outer;
    descr->view.inner.data = inner;
    descr->key.pattern = xs_new_token();
    descr->preprocessed = false;
    aclsparseSpMatSetValues(descr, values);
    return XISHU_OK;
}

aclsparseStatus_t aclsparseCreateCsr(aclsparseSpMatDescr_t *descr, int64_t rows, int64_t cols,
                                     int64_t nnz, void *rowOffsets, void *colInd, void *values,
                                     aclsparseIndexType_t offsetType, aclsparseIndexType_t idxType,
                                     aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create(descr, XISHU_FORMAT_CSR, rows, cols, nnz, rowOffsets, colInd,
                                values, offsetType, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCreateConstCsr(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                          int64_t cols, int64_t nnz, const void *rowOffsets,
                                          const void *colInd, const void *values,
                                          aclsparseIndexType_t offsetType,
                                          aclsparseIndexType_t idxType,
                                          aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpMatDescr_t *)descr, XISHU_FORMAT_CSR, rows, cols, nnz,
                                rowOffsets, colInd, values, offsetType, idxType, idxBase,
                                valueType));
}

aclsparseStatus_t aclsparseCsrGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                  int64_t *nnz, void **rowOffsets, void **colInd, void **values,
                                  aclsparseIndexType_t *offsetType, aclsparseIndexType_t *idxType,
                                  aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_CSR, rows, cols, nnz, rowOffsets, colInd, values,
                             offsetType, idxType, idxBase, valueType));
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
    return SPARSE_RESULT(create(descr, XISHU_FORMAT_CSC, rows, cols, nnz, colOffsets, rowInd,
                                values, offsetType, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCreateConstCsc(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                          int64_t cols, int64_t nnz, const void *colOffsets,
                                          const void *rowInd, const void *values,
                                          aclsparseIndexType_t offsetType,
                                          aclsparseIndexType_t idxType,
                                          aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpMatDescr_t *)descr, XISHU_FORMAT_CSC, rows, cols, nnz,
                                colOffsets, rowInd, values, offsetType, idxType, idxBase,
                                valueType));
}

aclsparseStatus_t aclsparseCscGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                  int64_t *nnz, void **colOffsets, void **rowInd, void **values,
                                  aclsparseIndexType_t *offsetType, aclsparseIndexType_t *idxType,
                                  aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_CSC, rows, cols, nnz, colOffsets, rowInd, values,
                             offsetType, idxType, idxBase, valueType));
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
    return SPARSE_RESULT(create(descr, XISHU_FORMAT_COO, rows, cols, nnz, rowInd, colInd, values,
                                idxType, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCreateConstCoo(aclsparseConstSpMatDescr_t *descr, int64_t rows,
                                          int64_t cols, int64_t nnz, const void *rowInd,
                                          const void *colInd, const void *values,
                                          aclsparseIndexType_t idxType,
                                          aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpMatDescr_t *)descr, XISHU_FORMAT_COO, rows, cols, nnz,
                                rowInd, colInd, values, idxType, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCooGet(aclsparseConstSpMatDescr_t descr, int64_t *rows, int64_t *cols,
                                  int64_t *nnz, void **rowInd, void **colInd, void **values,
                                  aclsparseIndexType_t *idxType, aclsparseIndexBase_t *idxBase,
                                  aclDataType *valueType)
{
    return SPARSE_RESULT(get(descr, XISHU_FORMAT_COO, rows, cols, nnz, rowInd, colInd, values, NULL,
                             idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCooSetPointers(aclsparseSpMatDescr_t descr, void *rowInd, void *colInd,
                                          void *values)
{
    return SPARSE_RESULT(set_pointers(descr, XISHU_FORMAT_COO, rowInd, colInd, values));
}

aclsparseStatus_t aclsparseDestroySpMat(aclsparseConstSpMatDescr_t descr)
{
    xs_free(descr);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpMatGetSize(aclsparseConstSpMatDescr_t descr, int64_t *rows,
                                        int64_t *cols, int64_t *nnz)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(rows, descr->view.rows);
    GIVE(cols, descr->view.cols);
    GIVE(nnz, descr->view.nnz);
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

aclsparseStatus_t aclsparseSpMatSetValues(aclsparseSpMatDescr_t descr, void *values)
{
    REQUIRE(SPARSE_RESULT, descr);
    descr->view.values = values;
    if (descr->key.values)
        descr->key.values = xs_new_token();
    return ACL_SPARSE_STATUS_SUCCESS;
}

xishu_status xishu_declare_constant_values(aclsparseConstSpMatDescr_t matA)
{
    REQUIRE(XISHU_RESULT, matA);
    ((aclsparseSpMatDescr_t)matA)->key.values = xs_new_token();
    return XISHU_OK;
}
