/* Making, describing, converting and editing matrices. Formats are their enumerators. */
#include "matrix.hpp"

namespace
{

Matrix from_arrays(int format, int64_t rows, int64_t cols, nb::handle outer_array,
                   nb::handle inner_array, nb::handle mask_array, nb::handle value_array,
                   int64_t block_rows, int64_t block_cols, bool borrow)
{
    const Array outer = Array::contiguous_input(outer_array, 1, "the outer indices");
    const Array inner = Array::contiguous_input(inner_array, 1, "the inner indices");
    const Array masks = Array::contiguous_input(mask_array, 1, "the masks");
    const Array values = Array::contiguous_input(value_array, 1, "values");

    xishu_arrays arrays = {};
    arrays.format = static_cast<xishu_format>(format);
    arrays.rows = rows;
    arrays.cols = cols;
    arrays.outer = outer.data;
    arrays.outer_count = outer.shape[0];
    arrays.outer_type = outer.type;
    arrays.inner = inner.data;
    arrays.inner_count = inner.shape[0];
    arrays.inner_type = inner.type;
    arrays.mask_count = masks.with_type(ACL_INT64).shape[0];
    arrays.masks = arrays.mask_count ? static_cast<const uint64_t *>(masks.data) : nullptr;
    arrays.values = values.data;
    arrays.nnz = values.shape[0];
    arrays.value_type = values.type;
    arrays.block_rows = block_rows;
    arrays.block_cols = block_cols;

    const unsigned flags = borrow ? XISHU_ARRAYS_BORROW | XISHU_ARRAYS_NO_PLANS : 0;
    const nb::object lender =
        borrow ? nb::make_tuple(outer.owner, inner.owner, masks.owner, values.owner) : nb::object();
    return make_matrix(
        [&](xishu_matrix **out) { return xishu_matrix_from_arrays(&arrays, flags, out); }, lender);
}

xishu_arrays arrays_of(const Matrix &matrix)
{
    xishu_arrays arrays;
    check(xishu_matrix_arrays(matrix, &arrays));
    return arrays;
}

nb::tuple describe(const Matrix &matrix)
{
    const xishu_arrays a = arrays_of(matrix);
    return nb::make_tuple(a.rows, a.cols, xishu_matrix_entry_count(matrix), a.nnz,
                          static_cast<int>(a.format), a.block_rows, a.block_cols, a.transposed);
}

nb::list views(const Matrix &matrix, nb::handle owner)
{
    const xishu_arrays a = arrays_of(matrix);
    nb::list result;
    const auto add = [&](const void *data, int64_t count, aclDataType type) {
        const nb::object bytes = bytes_view(data, count * aclDataTypeSize(type), owner);
        result.append(bytes.attr("view")(dtype_code(type)));
    };
    add(a.outer, a.outer_count, a.outer_count ? a.outer_type : ACL_INT32);
    add(a.inner, a.inner_count, a.inner_count ? a.inner_type : ACL_INT32);
    add(a.masks, a.mask_count, ACL_INT64);
    add(a.values, a.nnz, a.value_type);
    return result;
}

/* A matrix made from another may share what that has borrowed. */
template <xishu_status (*make)(const xishu_matrix *, xishu_matrix **)>
Matrix derive(const Matrix &matrix)
{
    return make_matrix([&](xishu_matrix **out) { return make(matrix, out); }, matrix.lender);
}

Matrix with_type(const Matrix &matrix, nb::handle dtype)
{
    const aclDataType type = type_of_dtype(dtype);
    return make_matrix(
        [&](xishu_matrix **out) { return xishu_matrix_with_type(matrix, type, out); },
        matrix.lender);
}

Matrix borrow_values(const Matrix &matrix, nb::handle array)
{
    const Array values =
        Array::contiguous_input(array, 1, "values").with_length(xishu_matrix_nnz(matrix));
    const nb::object lender =
        matrix.lender ? nb::make_tuple(matrix.lender, values.owner) : values.owner;
    return make_matrix(
        [&](xishu_matrix **out) {
            return xishu_matrix_borrow_values(matrix, values.data, values.type, out);
        },
        lender);
}

xishu_format_options options_of(int64_t block_rows, int64_t block_cols, int64_t max_bytes)
{
    return {block_rows, block_cols, max_bytes, {}};
}

Matrix convert(const Matrix &matrix, int format, int64_t block_rows, int64_t block_cols,
               int64_t max_bytes)
{
    const xishu_format_options options = options_of(block_rows, block_cols, max_bytes);
    return make_matrix([&](xishu_matrix **out) {
        return xishu_matrix_convert(matrix, static_cast<xishu_format>(format), &options, out);
    });
}

Matrix from_dense(nb::handle values)
{
    const Array array = Array::input(values, 2, "the matrix");
    const xishu_dense dense = array.dense();
    return make_matrix([&](xishu_matrix **out) {
        return xishu_matrix_from_dense(&dense, XISHU_FORMAT_CSR, nullptr, out);
    });
}

void to_dense(const Matrix &matrix, nb::handle out)
{
    const xishu_dense dense = Array::output(out, 2, "out").dense();
    run([&] { return xishu_matrix_to_dense(matrix, &dense); });
}

void coords(const Matrix &matrix, nb::handle row_array, nb::handle col_array)
{
    const auto indices = [&](nb::handle array) {
        const Array out = Array::contiguous_output(array, 1, "out");
        return static_cast<int64_t *>(
            out.with_type(ACL_INT64).with_length(xishu_matrix_nnz(matrix)).data);
    };
    int64_t *rows = indices(row_array), *cols = indices(col_array);
    run([&] { return xishu_matrix_coords(matrix, rows, cols); });
}

nb::tuple analyse(const Matrix &matrix)
{
    xishu_analysis analysis;
    run([&] { return xishu_matrix_analyse(matrix, &analysis); });
    nb::list estimates;
    for (int i = 0; i < analysis.count; i++) {
        const xishu_estimate &e = analysis.estimates[i];
        estimates.append(nb::make_tuple(static_cast<int>(e.format), e.block_rows, e.block_cols,
                                        e.bytes, e.speed, e.refused != 0));
    }
    return nb::make_tuple(estimates, analysis.advice);
}

/* The three calls on single elements keep the GIL: they are brief, and edits must not overlap. */
void *one_value(const Matrix &matrix, nb::handle array)
{
    const Array value = Array::contiguous_output(array, 1, "the value");
    return value.with_length(1).with_type(xishu_matrix_type(matrix)).data;
}

void get(const Matrix &matrix, int64_t row, int64_t col, nb::handle value)
{
    check(xishu_matrix_get(matrix, row, col, one_value(matrix, value), nullptr));
}

void set(Matrix &matrix, int64_t row, int64_t col, nb::handle value)
{
    check(xishu_matrix_set(matrix.handle.get(), row, col, one_value(matrix, value)));
}

void erase(Matrix &matrix, int64_t row, int64_t col)
{
    check(xishu_matrix_delete(matrix.handle.get(), row, col));
}

} // namespace

void bind_matrix(nb::module_ &module)
{
    nb::class_<Matrix>(module, "Matrix")
        .def_static("from_arrays", from_arrays)
        .def_static("from_dense", from_dense)
        .def("describe", describe)
        .def("views", views)
        .def("transpose", derive<xishu_matrix_transpose>)
        .def("sort", derive<xishu_matrix_sort>)
        .def("sum_duplicates", derive<xishu_matrix_sum_duplicates>)
        .def("drop_zeros", derive<xishu_matrix_drop_zeros>)
        .def("with_type", with_type)
        .def("borrow_values", borrow_values)
        .def("convert", convert)
        .def("to_dense", to_dense)
        .def("coords", coords)
        .def("analyse", analyse)
        .def("get", get)
        .def("set", set)
        .def("delete", erase);
}
