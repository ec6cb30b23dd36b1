/* The fast path: a public call's operands go straight to an operator, if they need nothing done. */
#include <cstring>

#include "array.hpp"

namespace
{

/* Lent by the PyTorch layer: whether these are tensors that PyTorch need not hear of. */
nb::handle are_plain_tensors;

enum Kind { ARRAYS, TENSORS, OTHER };

/* Of the operands that are not None. A matrix's `values` may be an array among tensors. */
Kind kind_of(const nb::tuple &dense, const nb::tuple &indices, nb::handle out, nb::handle values)
{
    nb::list tensors;
    bool has_arrays = false;
    const auto note = [&](nb::handle x) {
        if (is_array(x))
            has_arrays = true;
        else if (!x.is_none())
            tensors.append(x);
    };
    for (const nb::handle x : dense)
        note(x);
    for (const nb::handle x : indices)
        note(x);
    note(out);
    if (!is_array(values))
        note(values);
    if (has_arrays)
        return tensors.size() ? OTHER : ARRAYS;
    if (!are_plain_tensors.is_valid() || !are_plain_tensors(tensors).is(Py_True))
        return OTHER;
    /* The view of a lazily conjugated or negated tensor is a copy. */
    const bool is_lazy = !out.is_none() && (out.attr(NAME("is_conj"))().is(Py_True) ||
                                            out.attr(NAME("is_neg"))().is(Py_True));
    return is_lazy ? OTHER : TENSORS;
}

bool has_kind(nb::handle dtype, const char *kinds)
{
    return strchr(kinds, nb::str(dtype.attr(NAME("kind"))).c_str()[0]);
}

nb::object own_type(nb::handle pattern)
{
    const nb::object storage = nb::borrow<nb::tuple>(pattern)[0];
    return nb::borrow<nb::tuple>(storage.attr(NAME("arrays")))[3].attr(NAME("dtype"));
}

/* A matrix converts its own values, and NumPy and PyTorch promote floats alike. */
bool widens_to(nb::handle own, nb::handle dtype)
{
    return own.equal(dtype) || (has_kind(own, "fc") && has_kind(dtype, "fc") &&
                                NUMPY("promote_types")(own, dtype).equal(dtype));
}

/* Null if the operands were refused: the general route mends them, or says what is wrong. */
nb::object call(nb::handle compute, const std::vector<nb::object> &arguments)
{
    static_assert(sizeof(nb::object) == sizeof(PyObject *));
    const auto *first = reinterpret_cast<PyObject *const *>(arguments.data());
    if (PyObject *result = PyObject_Vectorcall(compute.ptr(), first, arguments.size(), nullptr))
        return nb::steal(result);
    for (PyObject *refusal : {PyExc_TypeError, PyExc_ValueError, PyExc_AttributeError})
        if (PyErr_ExceptionMatches(refusal))
            PyErr_Clear();
    if (PyErr_Occurred())
        throw nb::python_error();
    return {};
}

/* compute(*sparse, *dense, *indices, *options, out), or None unless the operands are of one kind,
 * and have one floating type with the matrix's values. `sparse` is empty, a Pattern alone, or a
 * Sparse. */
nb::object direct(nb::handle compute, const nb::tuple &sparse, const nb::tuple &dense,
                  const nb::tuple &indices, const nb::tuple &options, nb::handle out)
{
    const bool has_values = sparse.size() > 1, is_own = has_values && sparse[2].is(Py_True);
    const nb::object values = has_values && !is_own ? nb::object(sparse[1]) : nb::none();
    const Kind kind = kind_of(dense, indices, out, values);
    if (kind == OTHER)
        return nb::none();

    nb::object dtype, target;
    bool is_uniform = true;
    const auto take = [&](nb::handle x) {
        nb::object array = x.is(out) && target ? target : view(x);
        if (!x.is_none()) {
            const nb::object found = array.attr(NAME("dtype"));
            is_uniform = is_uniform && (!dtype || found.equal(dtype));
            dtype = found;
        }
        return array;
    };
    target = take(out); /* One array for an input that is also `out` means "in place". */
    std::vector<nb::object> arguments;
    arguments.reserve(12);
    if (sparse.size() > 0)
        arguments.emplace_back(sparse[0]);
    if (has_values)
        arguments.push_back(take(values));
    for (const nb::handle x : dense)
        arguments.push_back(take(x));
    /* Among arrays, only a matrix can vouch that 'V' is bfloat16. */
    if (!dtype || !is_uniform || !has_kind(dtype, kind == TENSORS || has_values ? "fcV" : "fc"))
        return nb::none();
    if (is_own && !widens_to(own_type(sparse[0]), dtype))
        return nb::none();
    for (const nb::handle x : indices)
        arguments.push_back(view(x));
    for (const nb::handle x : options)
        arguments.push_back(nb::borrow(x));
    if (!out.is_none())
        arguments.push_back(target);

    const TensorScope scope(kind == TENSORS);
    nb::object result = call(compute, arguments);
    if (!result || kind == ARRAYS)
        return result ? result : nb::none();
    if (out.is_none())
        return as_tensor(result);
    ONCE(nb::module_::import_("torch.autograd.graph").attr("increment_version"))(out);
    return nb::borrow(out);
}

} // namespace

void bind_direct(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.def("direct", direct, given, given, given, given, given, optional);
    module.def("allow_tensors", [](nb::handle test) { are_plain_tensors = test.inc_ref(); });
}
