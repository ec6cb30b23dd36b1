#include "aclsparse/dense.h"
#include "api/aclsparse/descriptors.h"
#include "runtime/memory.h"

static xishu_status create_matrix(aclsparseDnMatDescr_t *descr, int64_t rows, int64_t cols,
                                  int64_t ld, const void *values, aclDataType type,
                                  aclsparseOrder_t order)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    *descr = NULL;
    XS_TRY(xs_check_order(order));

    const bool by_row = order == ACL_SPARSE_ORDER_ROW;
    const struct aclsparseDnMatDescr draft = {
        .view = xishu_single(
            (xishu_dense){(void *)values, type, rows, cols, by_row ? ld : 1, by_row ? 1 : ld}),
        .order = order};
    XS_TRY(xs_check_count(ld, "ld"));
    XS_TRY(xs_check_dense_shape(&draft.view.first, "the matrix"));
    if (ld < (by_row ? cols : rows))
        return XS_FAIL(XISHU_ERROR_VALUE, "ld is %" PRId64 ", less than the %" PRId64 " %s", ld,
                       by_row ? cols : rows,
                       by_row ? "columns of a row-major matrix" : "rows of a column-major matrix");
    *descr = xs_alloc_copy(&draft, 1, sizeof draft);
    return *descr ? XISHU_OK : XISHU_ERROR_MEMORY;
}

aclsparseStatus_t aclsparseCreateDnMat(aclsparseDnMatDescr_t *descr, int64_t rows, int64_t cols,
                                       int64_t ld, void *values, aclDataType valueType,
                                       aclsparseOrder_t order)
{
    return SPARSE_RESULT(create_matrix(descr, rows, cols, ld, values, valueType, order));
}

aclsparseStatus_t aclsparseCreateConstDnMat(aclsparseConstDnMatDescr_t *descr, int64_t rows,
                                            int64_t cols, int64_t ld, const void *values,
                                            aclDataType valueType, aclsparseOrder_t order)
{
    return SPARSE_RESULT(
        create_matrix((aclsparseDnMatDescr_t *)descr, rows, cols, ld, values, valueType, order));
}

aclsparseStatus_t aclsparseDestroyDnMat(aclsparseConstDnMatDescr_t descr)
{
    xs_free(descr);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseDnMatGet(aclsparseConstDnMatDescr_t descr, int64_t *rows, int64_t *cols,
                                    int64_t *ld, void **values, aclDataType *valueType,
                                    aclsparseOrder_t *order)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(rows, descr->view.first.rows);
    GIVE(cols, descr->view.first.cols);
    GIVE(ld, descr->order == ACL_SPARSE_ORDER_ROW ? descr->view.first.row_stride
                                                  : descr->view.first.col_stride);
    GIVE(values, descr->view.first.data);
    GIVE(valueType, descr->view.first.type);
    GIVE(order, descr->order);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstDnMatGet(aclsparseConstDnMatDescr_t descr, int64_t *rows,
                                         int64_t *cols, int64_t *ld, const void **values,
                                         aclDataType *valueType, aclsparseOrder_t *order)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseDnMatGet(descr, rows, cols, ld, (void **)values, valueType, order);
}

aclsparseStatus_t aclsparseDnMatGetValues(aclsparseConstDnMatDescr_t descr, void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(values, descr->view.first.data);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstDnMatGetValues(aclsparseConstDnMatDescr_t descr,
                                               const void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseDnMatGetValues(descr, (void **)values);
}

aclsparseStatus_t aclsparseDnMatSetValues(aclsparseDnMatDescr_t descr, void *values)
{
    REQUIRE(SPARSE_RESULT, descr);
    descr->view.first.data = values;
    return ACL_SPARSE_STATUS_SUCCESS;
}

static xishu_status create_vector(aclsparseDnVecDescr_t *descr, int64_t size, const void *values,
                                  aclDataType type)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    *descr = NULL;
    XS_TRY(xs_check_count(size, "size"));
    XS_TRY(xs_check_type(type, "the vector"));
    const struct aclsparseDnVecDescr draft = {{size, (void *)values, type}};
    *descr = xs_alloc_copy(&draft, 1, sizeof draft);
    return *descr ? XISHU_OK : XISHU_ERROR_MEMORY;
}

aclsparseStatus_t aclsparseCreateDnVec(aclsparseDnVecDescr_t *descr, int64_t size, void *values,
                                       aclDataType valueType)
{
    return SPARSE_RESULT(create_vector(descr, size, values, valueType));
}

aclsparseStatus_t aclsparseCreateConstDnVec(aclsparseConstDnVecDescr_t *descr, int64_t size,
                                            const void *values, aclDataType valueType)
{
    return SPARSE_RESULT(create_vector((aclsparseDnVecDescr_t *)descr, size, values, valueType));
}

aclsparseStatus_t aclsparseDestroyDnVec(aclsparseConstDnVecDescr_t descr)
{
    xs_free(descr);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseDnVecGet(aclsparseConstDnVecDescr_t descr, int64_t *size, void **values,
                                    aclDataType *valueType)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(size, descr->view.size);
    GIVE(values, descr->view.values);
    GIVE(valueType, descr->view.type);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstDnVecGet(aclsparseConstDnVecDescr_t descr, int64_t *size,
                                         const void **values, aclDataType *valueType)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseDnVecGet(descr, size, (void **)values, valueType);
}

aclsparseStatus_t aclsparseDnVecGetValues(aclsparseConstDnVecDescr_t descr, void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(values, descr->view.values);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstDnVecGetValues(aclsparseConstDnVecDescr_t descr,
                                               const void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseDnVecGetValues(descr, (void **)values);
}

aclsparseStatus_t aclsparseDnVecSetValues(aclsparseDnVecDescr_t descr, void *values)
{
    REQUIRE(SPARSE_RESULT, descr);
    descr->view.values = values;
    return ACL_SPARSE_STATUS_SUCCESS;
}
