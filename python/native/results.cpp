/* Where results go: into `out`, or a new array. */
#include "results.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "numpy.hpp"
#include "result_pool.hpp"

namespace
{

/* Below this size malloc reuses memory by itself, and is quicker. */
const double smallest_pooled_bytes = 32 << 10;

/* Whether `out` has the type. Any other fault of it is an error. */
bool check_out(nb::handle out, const Sizes &shape, nb::handle dtype)
{
    if (!PyObject_TypeCheck(out.ptr(), numpy::array_type()))
        fail(PyExc_TypeError, "out must be a NumPy array like the operands, not %S",
             nb::object(out.type().attr("__name__")).ptr());
    if (shape_of(out) != shape)
        fail(PyExc_ValueError, "out has shape %R, but the result has shape %R",
             as_tuple(shape_of(out)).ptr(), as_tuple(shape).ptr());
    if (!is_writable(out, false) && !nb::cast<bool>(out.attr("flags").attr("writeable")))
        fail(PyExc_ValueError, "out is read-only");
    const nb::handle given = dtype_of(out);
    if (given.equal(dtype))
        return true;
    if (!nb::cast<bool>(NUMPY("can_cast")(dtype, given, "same_kind")))
        fail(PyExc_TypeError, "out has dtype %S, which cannot take a result of %S", given.ptr(),
             dtype.ptr());
    return false;
}

} // namespace

nb::object empty(const Sizes &shape, nb::handle dtype, bool aligned)
{
    double bytes = numpy::item_size(dtype);
    for (const int64_t size : shape)
        bytes *= static_cast<double>(size);
    if (bytes < (aligned ? 1 : smallest_pooled_bytes) || bytes > 0x1p53)
        return numpy::empty(dtype, shape.size(), shape.data());
    const nb::object block = pooled_bytes(static_cast<size_t>(bytes));
    return numpy::over(numpy::array_of(block).data, dtype, shape.size(), shape.data(), nullptr,
                       block);
}

nb::object destination(const Sizes &shape, nb::handle dtype, nb::handle out,
                       const std::vector<nb::handle> &inputs, bool contiguous)
{
    const auto is_spared = [&](nb::handle x) { return x.is_none() || !may_overlap(out, view(x)); };
    if (out.is_none() || !check_out(out, shape, dtype) || !is_writable(out, contiguous) ||
        !std::all_of(inputs.begin(), inputs.end(), is_spared))
        return empty(shape, dtype);
    return is_array(out) ? nb::borrow(out) : NUMPY("asarray")(out);
}

nb::object deliver(nb::object result, nb::handle out)
{
    if (out.is_none() || result.is(out) || !check_out(out, shape_of(result), result.attr("dtype")))
        return result;
    NUMPY("copyto")(out, result);
    return nb::borrow(out);
}

void bind_results(nb::module_ &module)
{
    module.def("empty", empty, nb::arg(), nb::arg(), nb::arg() = false);
    module.def("destination", destination, nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg("inputs") = nb::tuple(), nb::arg("contiguous") = false);
    module.def("deliver", deliver);
    module.def("release_memory",
               [] { return static_cast<int64_t>(empty_pool()) + xishu_drop_all_plans(); });
}
