#include "core/matrix.h"

#include "api/xishu/making.h"
#include "core/operands.h"
#include "core/submit.h"
#include "formats/number.h"
#include "formats/values.h"
#include "formats/vector.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

static xishu_status from_arrays(xishu_format format, int64_t rows, int64_t cols, int64_t nnz,
                                const void *outer, const void *inner, const void *values,
                                aclDataType index_type, aclDataType type, xishu_matrix **out)
{
    XS_TRY(xs_begin_making(out));
    XS_TRY(xs_check_index_type(index_type, "index_type"));
    const bool wide = index_type == ACL_INT64;
    const struct xs_sparse view = {.format = format,
                                   .rows = rows,
                                   .cols = cols,
                                   .nnz = nnz,
                                   .outer = {outer, wide, 0},
                                   .inner = {inner, wide, 0},
                                   .values = values,
                                   .type = type};
    return xs_matrix_copy(&view, xs_threads(), out);
}

xishu_status xishu_matrix_from_csr(int64_t rows, int64_t cols, int64_t nnz, const void *row_offsets,
                                   const void *col_indices, const void *values,
                                   aclDataType index_type, aclDataType value_type,
                                   xishu_matrix **out)
{
    return XISHU_RESULT(from_arrays(XISHU_FORMAT_CSR, rows, cols, nnz, row_offsets, col_indices,
                                    values, index_type, value_type, out));
}

xishu_status xishu_matrix_from_csc(int64_t rows, int64_t cols, int64_t nnz, const void *col_offsets,
                                   const void *row_indices, const void *values,
                                   aclDataType index_type, aclDataType value_type,
                                   xishu_matrix **out)
{
    return XISHU_RESULT(from_arrays(XISHU_FORMAT_CSC, rows, cols, nnz, col_offsets, row_indices,
                                    values, index_type, value_type, out));
}

xishu_status xishu_matrix_from_coo(int64_t rows, int64_t cols, int64_t nnz, const void *row_indices,
                                   const void *col_indices, const void *values,
                                   aclDataType index_type, aclDataType value_type,
                                   xishu_matrix **out)
{
    return XISHU_RESULT(from_arrays(XISHU_FORMAT_COO, rows, cols, nnz, row_indices, col_indices,
                                    values, index_type, value_type, out));
}

static xishu_status with_values(const xishu_matrix *matrix, const void *values, aclDataType type,
                                xishu_matrix **out)
{
    XS_TRY(xs_begin_deriving(matrix, out));
    XS_TRY(xs_check_type(type, "values"));
    XS_TRY(xs_check_array(xs_values_span(values, matrix->view.nnz, type, "values"), 1));
    const void *copy = xs_alloc_copy(values, matrix->view.nnz, xs_size_of(type));
    return copy ? xs_matrix_adopt_values(matrix, copy, type, true, out) : XISHU_ERROR_MEMORY;
}

xishu_status xishu_matrix_with_values(const xishu_matrix *matrix, const void *values,
                                      aclDataType value_type, xishu_matrix **out)
{
    return XISHU_RESULT(with_values(matrix, values, value_type, out));
}

static xishu_status borrow_values(const xishu_matrix *matrix, const void *values, aclDataType type,
                                  xishu_matrix **out)
{
    XS_TRY(xs_begin_deriving(matrix, out));
    XS_TRY(xs_check_type(type, "values"));
    XS_TRY(xs_check_array(xs_values_span(values, matrix->view.nnz, type, "values"),
                          xs_types[type].alignment));
    return xs_matrix_borrow_values(matrix, values, type, out);
}

xishu_status xishu_matrix_borrow_values(const xishu_matrix *matrix, const void *values,
                                        aclDataType value_type, xishu_matrix **out)
{
    return XISHU_RESULT(borrow_values(matrix, values, value_type, out));
}

static xishu_status conjugate(const xishu_matrix *matrix, xishu_matrix **out)
{
    XS_TRY(xs_begin_deriving(matrix, out));
    const struct xs_sparse *a = &matrix->view;
    void *copy = xs_alloc_copy(a->values, a->nnz, xs_size_of(a->type));
    if (!copy)
        return XISHU_ERROR_MEMORY;
    xs_conjugate_values(copy, a->nnz, a->type);
    return xs_matrix_adopt_values(matrix, copy, a->type, true, out);
}

xishu_status xishu_matrix_conjugate(const xishu_matrix *matrix, xishu_matrix **out)
{
    return XISHU_RESULT(conjugate(matrix, out));
}

static xishu_status convert_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    const xishu_dense *from = context, *to = from + 1;
    const xishu_status status =
        xs_store_number(xs_load_number(xs_dense_at(from, 0, position), from->type),
                        xs_dense_at(to, 0, position), to->type);
    if (status != XISHU_OK)
        xs_prefix_message("the entry at (%" PRId64 ", %" PRId64 ")", row, col);
    return status;
}

/* Padding may hold anything, so where a value could be refused it becomes zero. */
static xishu_status convert_values(const struct xs_sparse *a, const xishu_dense *to)
{
    const xishu_dense from = xishu_row_major(a->values, a->type, 1, a->nnz);
    if (xs_is_plain(a) || (a->type == ACL_FLOAT && to->type == ACL_DOUBLE))
        return xs_dense_copy(&from, to);
    xs_dense_clear(to);
    return xs_sparse_visit(a, convert_entry, (xishu_dense[]){from, *to});
}

static xishu_status with_type(const xishu_matrix *matrix, aclDataType type, xishu_matrix **out)
{
    XS_TRY(xs_begin_deriving(matrix, out));
    XS_TRY(xs_check_type(type, "the result"));
    const struct xs_sparse *a = &matrix->view;
    const xishu_dense to = xishu_row_major(xs_alloc(a->nnz, xs_size_of(type)), type, 1, a->nnz);
    const xishu_status status = to.data ? convert_values(a, &to) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK)
        return xs_matrix_adopt_values(matrix, to.data, type, false, out);
    xs_free(to.data);
    return status;
}

xishu_status xishu_matrix_with_type(const xishu_matrix *matrix, aclDataType value_type,
                                    xishu_matrix **out)
{
    return XISHU_RESULT(with_type(matrix, value_type, out));
}

xishu_status xishu_matrix_transpose(const xishu_matrix *matrix, xishu_matrix **out)
{
    const xishu_status status = xs_begin_deriving(matrix, out);
    return XISHU_RESULT(status == XISHU_OK ? xs_matrix_transpose(matrix, out) : status);
}

void xishu_matrix_free(xishu_matrix *matrix)
{
    xs_matrix_free(matrix);
}

int64_t xishu_matrix_rows(const xishu_matrix *matrix)
{
    return matrix ? matrix->view.rows : 0;
}

int64_t xishu_matrix_cols(const xishu_matrix *matrix)
{
    return matrix ? matrix->view.cols : 0;
}

int64_t xishu_matrix_nnz(const xishu_matrix *matrix)
{
    return matrix ? matrix->view.nnz : 0;
}

int64_t xishu_matrix_entry_count(const xishu_matrix *matrix)
{
    return matrix ? xs_count_entries(&matrix->view) : 0;
}

aclDataType xishu_matrix_type(const xishu_matrix *matrix)
{
    return matrix ? matrix->view.type : ACL_DT_UNDEFINED;
}

xishu_format xishu_matrix_format(const xishu_matrix *matrix)
{
    return matrix ? xs_matrix_format(matrix) : 0;
}

const void *xishu_matrix_values(const xishu_matrix *matrix)
{
    return matrix ? matrix->view.values : NULL;
}

static xishu_status note_coords(void *context, int64_t row, int64_t col, int64_t position)
{
    int64_t *const *coords = context;
    coords[0][position] = row;
    coords[1][position] = col;
    return XISHU_OK;
}

static xishu_status write_coords(const struct xs_sparse *a, int64_t *rows, int64_t *cols)
{
    struct xs_operands operands;
    xs_begin_operands(&operands, false, false);
    XS_TRY(xs_use_sparse(&operands, a, XS_READS));
    XS_TRY(xs_use_array(&operands, xs_values_span(cols, a->nnz, ACL_INT64, "col_indices"),
                        sizeof *cols, XS_WRITES));
    XS_TRY(xs_use_array(&operands, xs_values_span(rows, a->nnz, ACL_INT64, "row_indices"),
                        sizeof *rows, XS_WRITES));
    for (int64_t p = 0; !xs_is_plain(a) && p < a->nnz; p++)
        rows[p] = cols[p] = -1;
    return xs_sparse_visit(a, note_coords, (int64_t *[]){rows, cols});
}

xishu_status xishu_matrix_coords(const xishu_matrix *matrix, int64_t *row_indices,
                                 int64_t *col_indices)
{
    REQUIRE(XISHU_RESULT, matrix);
    return XISHU_RESULT(write_coords(&matrix->view, row_indices, col_indices));
}

xishu_status xishu_matrix_to_dense(const xishu_matrix *matrix, const xishu_dense *out)
{
    REQUIRE(XISHU_RESULT, matrix);
    REQUIRE(XISHU_RESULT, out);
    static const char *const names[] = {"the matrix", "out"};
    struct xs_job job;
    xs_begin_job(&job, XS_CONVERT, names);
    job.convert =
        (struct xs_convert_job){xs_matrix_operand(matrix), *out, XS_TO_DENSE, NULL, xs_threads()};
    return XISHU_RESULT(xs_run(&job));
}
