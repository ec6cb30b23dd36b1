#include "api/status.h"
#include "core/matrix.h"
#include "xishu/formats.h"

static xishu_status check_element(const xishu_matrix *matrix, int64_t row, int64_t col)
{
    XS_TRY(xs_check_not_null(matrix, "matrix"));
    const struct xs_sparse *a = &matrix->view;
    if (row >= 0 && row < a->rows && col >= 0 && col < a->cols)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_INDEX,
                   "(%" PRId64 ", %" PRId64 ") is outside the %" PRId64 " x %" PRId64 " matrix",
                   row, col, a->rows, a->cols);
}

static xishu_status check_edit(const xishu_matrix *matrix, int64_t row, int64_t col)
{
    XS_TRY(check_element(matrix, row, col));
    if (xs_matrix_format(matrix) == XISHU_FORMAT_DOK)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "the matrix is %s; convert it to DOK to edit it",
                   xs_format_name(xs_matrix_format(matrix)));
}

xishu_status xishu_matrix_get(const xishu_matrix *matrix, int64_t row, int64_t col, void *value,
                              int *stored)
{
    REQUIRE(XISHU_RESULT, value);
    bool found;
    XS_TRY(XISHU_RESULT(check_element(matrix, row, col)));
    XS_TRY(XISHU_RESULT(xs_matrix_get(matrix, row, col, value, &found)));
    GIVE(stored, found);
    return XISHU_OK;
}

xishu_status xishu_matrix_set(xishu_matrix *matrix, int64_t row, int64_t col, const void *value)
{
    REQUIRE(XISHU_RESULT, value);
    XS_TRY(XISHU_RESULT(check_edit(matrix, row, col)));
    return XISHU_RESULT(xs_matrix_set(matrix, row, col, value));
}

xishu_status xishu_matrix_delete(xishu_matrix *matrix, int64_t row, int64_t col)
{
    XS_TRY(XISHU_RESULT(check_edit(matrix, row, col)));
    return XISHU_RESULT(xs_matrix_delete(matrix, row, col));
}
