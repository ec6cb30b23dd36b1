/* The operators without a sparse matrix: the dense product, and those between a sparse vector, as
 * values and indices, and a dense vector y. Arrays have one type. */
#include <nanobind/stl/complex.h>

#include "numpy.hpp"
#include "operand.hpp"
#include "results.hpp"

namespace
{

using Scalar = std::complex<double>;

const double *parts(const Scalar &scalar)
{
    return reinterpret_cast<const double *>(&scalar);
}

nb::object addmm(nb::handle addend_array, nb::handle a_array, nb::handle b_array, Scalar beta,
                 Scalar alpha, nb::handle out)
{
    const Sizes left = shape_of(a_array), right = shape_of(b_array);
    if (left.size() != 2 || right.size() != 2 || left[1] != right[0])
        fail(PyExc_ValueError, "mat1 and mat2 must have shapes (m, k) and (k, n), not %R and %R",
             as_tuple(left).ptr(), as_tuple(right).ptr());
    const Sizes shape = {left[0], right[1]},
                added = addend_array.is_none() ? shape : shape_of(addend_array);
    const auto broadcasts = [](int64_t have, int64_t want) { return have == 1 || have == want; };
    if (added.size() > 2 || !std::equal(added.rbegin(), added.rend(), shape.rbegin(), broadcasts))
        fail(PyExc_ValueError, "input has shape %R, which does not broadcast to %R",
             as_tuple(added).ptr(), as_tuple(shape).ptr());

    const nb::handle other = addend_array.is(out) ? Py_None : addend_array;
    const nb::object result = destination(shape, dtype_of(a_array), out, {a_array, b_array, other});
    const Dense addend(added.size() == 2 ? nb::borrow(addend_array)
                                         : addend_array.attr("reshape")(1, -1),
                       "input");
    const Dense a(a_array, "mat1"), b(b_array, "mat2"), c(result, "out", OUTPUT);
    run([&] { return xishu_addmm(addend, a, b, parts(beta), parts(alpha), c, 0); });
    return deliver(result, out);
}

/* An array of any shape, as one contiguous column. */
struct Column {
    const Array array;
    const xishu_dense dense = {array.data, array.type, array.shape[0], 1, 1, 1};

    Column(nb::handle values, const char *name)
        : array(Array::contiguous_input(
              numpy::array_of(values).ndim == 1 ? nb::borrow(values) : values.attr(NAME("ravel"))(),
              1, name))
    {
    }

    operator const xishu_dense *() const
    {
        return &dense;
    }
};

void check_shapes(nb::handle y, nb::handle values, nb::handle indices)
{
    if (shape_of(y).size() != 1)
        fail(PyExc_ValueError, "y must be a vector, but it has shape %R",
             as_tuple(shape_of(y)).ptr());
    if (shape_of(values) != shape_of(indices))
        fail(PyExc_ValueError, "indices has shape %R, but values %R",
             as_tuple(shape_of(indices)).ptr(), as_tuple(shape_of(values)).ptr());
}

nb::object gather(nb::handle y_array, nb::handle index_array, nb::handle out)
{
    check_shapes(y_array, index_array, index_array);
    const nb::object result =
        destination(shape_of(index_array), dtype_of(y_array), out, {y_array, index_array}, true);
    const Column y(y_array, "y"), indices(index_array, "indices"), values(result, "out");
    run([&] { return xishu_gather(y, indices, values); });
    return deliver(result, out);
}

/* Changes y itself if it is `out`, and otherwise a copy, so that an error spares `out`. */
template <typename Work>
nb::object update(nb::handle start, nb::handle value_array, nb::handle index_array, nb::handle out,
                  Work work)
{
    check_shapes(start, value_array, index_array);
    nb::object result =
        destination(shape_of(start), start.attr(NAME("dtype")), out.is(start) ? out : Py_None,
                    {value_array, index_array}, true);
    if (!result.is(start))
        result[nb::ellipsis()] = start;
    const Column y(result, "y"), indices(index_array, "indices"), values(value_array, "values");
    run([&] { return work(y, indices, values); });
    return deliver(result, out);
}

nb::object scatter(nb::handle y, nb::handle values, nb::handle indices, nb::handle out)
{
    return update(y, values, indices, out, xishu_scatter);
}

nb::object axpby(nb::handle y, nb::handle values, nb::handle indices, Scalar alpha, Scalar beta,
                 nb::handle out)
{
    return update(y, values, indices, out, [&](const auto &...columns) {
        return xishu_axpby(columns..., parts(alpha), parts(beta));
    });
}

/* An array of no dimensions. */
nb::object spvv(nb::handle y_array, nb::handle value_array, nb::handle index_array)
{
    check_shapes(y_array, value_array, index_array);
    const Column y(y_array, "y"), indices(index_array, "indices"), values(value_array, "values");
    const nb::object dtype = y_array.attr(NAME("dtype"));
    const bool is_half = aclDataTypeSize(y.array.type) == 2;
    nb::object total = empty({}, is_half ? DTYPE("f4") : nb::handle(dtype));
    const Column sum(total, "the sum");
    run([&] { return xishu_spvv(y, indices, values, sum); });
    if (y.array.type != ACL_BF16)
        return is_half ? total.attr("astype")(dtype) : total;
    nb::object rounded = empty({}, dtype); /* NumPy cannot round to PyTorch's bfloat16. */
    check(xishu_dense_copy(sum, Column(rounded, "the sum")));
    return rounded;
}

} // namespace

void bind_dense(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto out = nb::arg("out") = nb::none();
    module.def("addmm", addmm, nb::arg().none(), given, given, given, given, out);
    module.def("gather", gather, given, given, out);
    module.def("scatter", scatter, given, given, given, out);
    module.def("axpby", axpby, given, given, given, given, given, out);
    module.def("spvv", spvv);

    export_words(module, "SCHEDULES",
                 {{"auto", XISHU_SCHEDULE_AUTO},
                  {"sliced_k", XISHU_SCHEDULE_SLICED_K},
                  {"split_k", XISHU_SCHEDULE_SPLIT_K},
                  {"stream_k", XISHU_SCHEDULE_STREAM_K}});
    module.def("get_gemm_schedule", [] { return static_cast<int>(xishu_get_gemm_schedule()); });
    module.def("set_gemm_schedule", [](int schedule) {
        check(xishu_set_gemm_schedule(static_cast<xishu_schedule>(schedule)));
    });
}
