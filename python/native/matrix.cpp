/* Making, describing, converting and editing matrices. */
#include "matrix.hpp"

#include "numpy.hpp"
#include "results.hpp"

namespace
{

/* The keys of Matrix::variants. The others are value types. */
enum { TRANSPOSE = -2, ENTRY_SLOTS = -3 };

/* The fields of _sparse.Layout. */
enum { ROWS, COLS, NNZ, SLOTS, FORMAT, BLOCK_ROWS, BLOCK_COLS, TRANSPOSED };

int64_t layout_field(nb::handle pattern, int field)
{
    return nb::cast<int64_t>(nb::borrow<nb::tuple>(nb::borrow<nb::tuple>(pattern)[1])[field]);
}

const unsigned BORROWED = XISHU_ARRAYS_BORROW | XISHU_ARRAYS_NO_PLANS;

xishu_arrays arrays_over(int64_t format, const Array &outer, const Array &inner,
                         const Array &values)
{
    xishu_arrays arrays = {};
    arrays.format = static_cast<xishu_format>(format);
    arrays.outer = outer.data;
    arrays.outer_count = outer.shape[0];
    arrays.outer_type = outer.type;
    arrays.inner = inner.data;
    arrays.inner_count = inner.shape[0];
    arrays.inner_type = inner.type;
    arrays.values = values.data;
    arrays.nnz = values.shape[0] * values.shape[1] * values.shape[2];
    arrays.value_type = values.type;
    return arrays;
}

/* The matrix as it is stored, before any transposing. Without values it has False in each slot. */
Matrix pack(nb::handle pattern, nb::handle given, bool borrow)
{
    const Layout layout(pattern);
    const nb::object stored = pattern[0].attr(NAME("arrays"));
    const nb::object value_array =
        given.is_none() ? NUMPY("zeros")(layout.slots, "?") : nb::borrow(given);
    const Array outer = Array::contiguous_input(stored[0], 1, "the outer indices");
    const Array inner = Array::contiguous_input(stored[1], 1, "the inner indices");
    const Array masks = Array::contiguous_input(stored[2], 1, "the masks");
    const Array values = Array::contiguous_input(value_array, 1, "values");

    xishu_arrays arrays = arrays_over(layout_field(pattern, FORMAT), outer, inner, values);
    arrays.rows = layout.transposed ? layout.cols : layout.rows;
    arrays.cols = layout.transposed ? layout.rows : layout.cols;
    arrays.mask_count = masks.with_type(ACL_INT64).shape[0];
    arrays.masks = arrays.mask_count ? static_cast<const uint64_t *>(masks.data) : nullptr;
    arrays.block_rows = layout_field(pattern, BLOCK_ROWS);
    arrays.block_cols = layout_field(pattern, BLOCK_COLS);

    const unsigned flags = borrow ? BORROWED : 0;
    const nb::object lender =
        borrow ? nb::make_tuple(outer.owner, inner.owner, masks.owner, values.owner) : nb::object();
    return make_matrix(
        [&](xishu_matrix **out) { return xishu_matrix_from_arrays(&arrays, flags, out); }, lender);
}

Matrix copy(nb::handle pattern, nb::handle values)
{
    return pack(pattern, values.is_none() ? nb::none() : pad(pattern, values), false);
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

nb::list views(const Matrix &matrix)
{
    const nb::object owner = nb::find(matrix);
    const xishu_arrays a = arrays_of(matrix);
    nb::list result;
    const auto add = [&](const void *data, int64_t count, aclDataType type) {
        result.append(numpy::over(data, dtype_for(type), 1, &count, nullptr, owner));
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

Matrix with_type(const Matrix &matrix, aclDataType type)
{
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

template <typename Make> nb::object variant(nb::handle of, int key, Make make)
{
    Matrix &matrix = *nb::inst_ptr<Matrix>(of);
    const auto found = matrix.variants.find(key);
    if (found != matrix.variants.end())
        return found->second;
    return matrix.variants.emplace(key, nb::cast(make(matrix))).first->second;
}

nb::object stored_matrix(nb::handle pattern)
{
    nb::object storage = nb::borrow<nb::tuple>(pattern)[0];
    if (storage.type().is(ONCE(nb::borrow(nb::type<Matrix>())))) /* From borrow_pattern. */
        return storage;
    const nb::object kept = storage.attr(NAME("matrix"));
    return kept.is_none() ? nb::cast(pack(pattern, storage.attr(NAME("arrays"))[3], true)) : kept;
}

void prepare(const Matrix &matrix, int64_t width, bool by_column)
{
    const xishu_order order = by_column ? XISHU_COL_MAJOR : XISHU_ROW_MAJOR;
    run([&] { return xishu_matrix_prepare(matrix, width, order); });
}

/* Copies of the values in other types count as plans. */
int64_t nbytes(const Matrix &matrix)
{
    int64_t bytes = xishu_matrix_bytes(matrix);
    for (const auto &[key, made] : matrix.variants)
        if (key >= 0)
            bytes += xishu_matrix_nnz(matrix) *
                     static_cast<int64_t>(aclDataTypeSize(static_cast<aclDataType>(key)));
    return bytes;
}

int64_t drop_plans(Matrix &matrix)
{
    const int64_t before = nbytes(matrix);
    xishu_matrix_drop_plans(matrix);
    matrix.variants.erase(matrix.variants.lower_bound(0), matrix.variants.end());
    return before - nbytes(matrix);
}

Matrix convert(const Matrix &matrix, int format, int64_t block_rows, int64_t block_cols,
               int64_t max_bytes)
{
    const xishu_format_options options = {block_rows, block_cols, max_bytes, {}};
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

/* The row and the column of each slot, which are -1 for padding. */
nb::tuple slot_coords(const xishu_matrix *matrix)
{
    const Sizes shape = {xishu_matrix_nnz(matrix)};
    const nb::object rows = empty(shape, DTYPE("i8")), cols = empty(shape, DTYPE("i8"));
    auto *i = static_cast<int64_t *>(Array::output(rows, 1, "rows").data);
    auto *j = static_cast<int64_t *>(Array::output(cols, 1, "cols").data);
    run([&] { return xishu_matrix_coords(matrix, i, j); });
    return nb::make_tuple(rows, cols);
}

nb::object entry_slots(nb::handle pattern)
{
    return variant(stored_matrix(pattern), ENTRY_SLOTS, [](const Matrix &matrix) {
        return NUMPY("flatnonzero")(NUMPY("greater_equal")(slot_coords(matrix)[0], 0));
    });
}

nb::tuple coords(nb::handle pattern)
{
    const nb::tuple padded = slot_coords(library_matrix(matrix_of(pattern)));
    return nb::make_tuple(unpad(pattern, padded[0]), unpad(pattern, padded[1]));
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

Layout::Layout(nb::handle pattern)
    : rows(layout_field(pattern, ROWS)), cols(layout_field(pattern, COLS)),
      nnz(layout_field(pattern, NNZ)), slots(layout_field(pattern, SLOTS)),
      transposed(layout_field(pattern, TRANSPOSED))
{
}

nb::object borrow_pattern(int format, nb::handle shape, nb::handle outer_array,
                          nb::handle inner_array, nb::handle value_array)
{
    const bool has_blocks = format == XISHU_FORMAT_BSR, has_diagonals = format == XISHU_FORMAT_DIA;
    const auto sides = nb::cast<nb::tuple>(shape);
    if (sides.size() != 2)
        fail(PyExc_ValueError, "a matrix has two dimensions");
    const Array outer = Array::contiguous_input(outer_array, 1, "the outer indices");
    const Array inner = Array::contiguous_input(inner_array, 1, "the inner indices");
    const Array values =
        Array::contiguous_input(value_array, has_blocks ? 3 : 1 + has_diagonals, "values");

    xishu_arrays arrays = arrays_over(format, outer, inner, values);
    arrays.rows = nb::cast<int64_t>(sides[0]);
    arrays.cols = nb::cast<int64_t>(sides[1]);
    arrays.block_rows = has_blocks ? values.shape[1] : 0;
    arrays.block_cols = has_blocks ? values.shape[2] : 0;
    Matrix matrix = make_matrix(
        [&](xishu_matrix **out) { return xishu_matrix_from_arrays(&arrays, BORROWED, out); },
        nb::make_tuple(outer.owner, inner.owner, values.owner));
    const nb::object slots = nb::cast(arrays.nnz);
    return nb::make_tuple(std::move(matrix),
                          nb::make_tuple(sides[0], sides[1], slots, slots, format,
                                         arrays.block_rows, arrays.block_cols, 0));
}

nb::object matrix_of(nb::handle pattern, nb::handle values, nb::handle dtype, bool for_sum)
{
    nb::object matrix = stored_matrix(pattern);
    if (!values.is_none()) {
        const nb::object padded = pad(pattern, values);
        const Sizes shape = shape_of(padded);
        if (shape.size() == 2)
            fail(PyExc_ValueError, "this takes one value for each entry, but A has %zd heads",
                 Py_ssize_t{shape[1]});
        matrix = nb::cast(borrow_values(*nb::inst_ptr<Matrix>(matrix), padded));
    }
    const aclDataType own = xishu_matrix_type(library_matrix(matrix));
    const aclDataType type = dtype.is_none() ? own : type_of_dtype(dtype);
    const bool widens_itself = for_sum && own == ACL_FLOAT && type == ACL_DOUBLE &&
                               layout_field(pattern, FORMAT) <= XISHU_FORMAT_COO;
    if (type != own && !widens_itself)
        matrix = variant(matrix, type, [&](const Matrix &m) { return with_type(m, type); });
    if (layout_field(pattern, TRANSPOSED))
        return variant(matrix, TRANSPOSE, derive<xishu_matrix_transpose>);
    return matrix;
}

nb::object pad(nb::handle pattern, nb::handle values)
{
    nb::object array = view(values);
    Sizes shape = shape_of(array);
    const int64_t slots = layout_field(pattern, SLOTS);
    if (slots == layout_field(pattern, NNZ) || shape.at(0) == slots)
        return array;
    shape[0] = slots;
    nb::object padded = NUMPY("zeros")(as_tuple(shape), array.attr("dtype"));
    padded[entry_slots(pattern)] = array;
    return padded;
}

nb::object unpad(nb::handle pattern, nb::handle values)
{
    const bool is_padded = layout_field(pattern, SLOTS) != layout_field(pattern, NNZ);
    return is_padded ? nb::object(view(values)[entry_slots(pattern)]) : view(values);
}

void bind_matrix(nb::module_ &module)
{
    export_words(module, "FORMATS",
                 {{"csr", XISHU_FORMAT_CSR},
                  {"csc", XISHU_FORMAT_CSC},
                  {"coo", XISHU_FORMAT_COO},
                  {"bsr", XISHU_FORMAT_BSR},
                  {"ell", XISHU_FORMAT_ELL},
                  {"dia", XISHU_FORMAT_DIA},
                  {"dok", XISHU_FORMAT_DOK},
                  {"bitmap", XISHU_FORMAT_BITMAP},
                  {"auto", XISHU_FORMAT_AUTO}});
    module.def("copy", copy, nb::arg(), nb::arg().none());
    module.def("matrix_of", matrix_of, nb::arg(), nb::arg("values") = nb::none(),
               nb::arg("dtype") = nb::none(), nb::arg("for_sum") = false);
    module.def("coords", coords);
    module.def("pad", pad);
    module.def("unpad", unpad);
    nb::class_<Matrix>(module, "Matrix", nb::is_weak_referenceable())
        .def_static("from_dense", from_dense)
        .def("describe", describe)
        .def("views", views)
        .def("transpose", derive<xishu_matrix_transpose>)
        .def("sort", derive<xishu_matrix_sort>)
        .def("sum_duplicates", derive<xishu_matrix_sum_duplicates>)
        .def("drop_zeros", derive<xishu_matrix_drop_zeros>)
        .def("convert", convert)
        .def("to_dense", to_dense)
        .def("analyse", analyse)
        .def("prepare", prepare)
        .def("nbytes", nbytes)
        .def("drop_plans", drop_plans)
        .def("get", get)
        .def("set", set)
        .def("delete", erase);
}
