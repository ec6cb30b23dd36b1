/* The fast path: a public call's operands go straight to an operator, if they need nothing done. */
#include <array>
#include <cstring>

#include "matrix.hpp"
#include "numpy.hpp"

namespace
{

/* Lent by the PyTorch layer: whether nothing now needs to hear of a call on plain tensors. */
nb::handle is_unwatched;

/* Dense, on the CPU, of no subclass that could see the call, and in no need of a gradient. */
bool is_plain_tensor(nb::handle x)
{
    const nb::handle type = x.type(),
                     parameter = ONCE(nb::module_::import_("torch.nn").attr("Parameter"));
    if (!type.is(TORCH("Tensor")) && !type.is(parameter))
        return false;
    if (x.attr(NAME("requires_grad")).is(Py_True) && TORCH("is_grad_enabled")().is(Py_True))
        return false;
    return x.attr(NAME("layout")).is(TORCH("strided")) && is_readable(x);
}

enum Kind { ARRAYS, TENSORS, OTHER };

/* Of the operands that are not None. A matrix's `values` may be an array among tensors. */
Kind kind_of_operands(const nb::tuple &dense, const nb::tuple &indices, nb::handle out,
                      nb::handle values)
{
    bool has_arrays = false, has_tensors = false, is_plain = true;
    const auto note = [&](nb::handle x) {
        if (is_array(x)) {
            has_arrays = true;
        } else if (!x.is_none()) {
            /* The question comes first, as a mode would see the others. */
            is_plain = is_plain && !has_arrays &&
                       (has_tensors || (is_unwatched && is_unwatched().is(Py_True))) &&
                       is_plain_tensor(x);
            has_tensors = true;
        }
    };
    for (const nb::handle x : dense)
        note(x);
    for (const nb::handle x : indices)
        note(x);
    note(out);
    if (!is_array(values))
        note(values);
    if (!has_tensors)
        return ARRAYS;
    if (has_arrays || !is_plain)
        return OTHER;
    /* The view of a lazily conjugated or negated tensor is a copy. */
    const bool is_lazy = !out.is_none() && (out.attr(NAME("is_conj"))().is(Py_True) ||
                                            out.attr(NAME("is_neg"))().is(Py_True));
    return is_lazy ? OTHER : TENSORS;
}

bool has_kind(nb::handle dtype, const char *kinds)
{
    return strchr(kinds, kind_of(dtype));
}

/* Valid while the pattern lives. */
nb::handle own_type(nb::handle pattern)
{
    const nb::object storage = nb::borrow<nb::tuple>(pattern)[0];
    return dtype_of(nb::borrow<nb::tuple>(storage.attr(NAME("arrays")))[3]);
}

/* A matrix converts its values, and NumPy and PyTorch promote floats alike. */
bool widens_to(nb::handle own, nb::handle dtype)
{
    return own.equal(dtype) || (has_kind(own, "fc") && has_kind(dtype, "fc") &&
                                NUMPY("promote_types")(own, dtype).equal(dtype));
}

class Arguments
{
  public:
    void add(nb::object x)
    {
        items.at(count++) = std::move(x);
    }

    void set_first(nb::object x)
    {
        items[0] = std::move(x);
    }

    /* Null if they were refused: the general route mends them, or says what is wrong. */
    nb::object pass_to(nb::handle compute) const
    {
        static_assert(sizeof(nb::object) == sizeof(PyObject *));
        const auto *first = reinterpret_cast<PyObject *const *>(items.data());
        if (PyObject *result = PyObject_Vectorcall(compute.ptr(), first, count, nullptr))
            return nb::steal(result);
        for (PyObject *refusal : {PyExc_TypeError, PyExc_ValueError, PyExc_AttributeError})
            if (PyErr_ExceptionMatches(refusal))
                PyErr_Clear();
        if (PyErr_Occurred())
            throw nb::python_error();
        return {};
    }

  private:
    std::array<nb::object, 16> items;
    size_t count = 0;
};

/* The fields of `sparse`: those of a Sparse, or of _scipy.arrays_of. */
const size_t PATTERN = 0, VALUES = 1, IS_OWN = 2;
const size_t FORMAT = 0, SHAPE = 2, OUTER = 3, INNER = 4, FOREIGN_FIELDS = 5;

/* Null if it takes more than borrowing them, as when SciPy has left room at their ends. */
nb::object borrow_foreign(const nb::tuple &sparse, nb::handle values)
{
    try {
        return borrow_pattern(nb::cast<int>(sparse[FORMAT]), sparse[SHAPE],
                              brief_view(sparse[OUTER]), brief_view(sparse[INNER]), values);
    } catch (const nb::cast_error &) {
        return {};
    } catch (const nb::python_error &error) {
        for (PyObject *refusal :
             {PyExc_TypeError, PyExc_ValueError, PyExc_IndexError, PyExc_AttributeError})
            if (error.matches(refusal))
                return {};
        throw;
    }
}

/* compute(*sparse, *dense, *indices, *options, out), or None unless the operands are of one kind
 * and one type, to which the matrix's values widen. That is a floating type, unless `compute` takes
 * `integers`. `sparse` is empty, a Pattern alone, a Sparse, or another library's arrays. */
nb::object direct(nb::handle compute, const nb::tuple &sparse, const nb::tuple &dense,
                  const nb::tuple &indices, const nb::tuple &options, nb::handle out, bool integers)
{
    const bool has_values = sparse.size() > VALUES, is_foreign = sparse.size() == FOREIGN_FIELDS;
    const bool is_own = has_values && !is_foreign && sparse[IS_OWN].is(Py_True);
    nb::object values = has_values && !is_own ? nb::object(sparse[VALUES]) : nb::none();
    const Kind kind = kind_of_operands(dense, indices, out, values);
    if (kind == OTHER)
        return nb::none();

    nb::handle dtype;
    nb::object target;
    bool is_uniform = true;
    const auto take = [&](nb::handle x) {
        nb::object array = x.is(out) && target ? target : brief_view(x);
        if (!x.is_none()) {
            is_uniform = is_uniform && (!dtype || dtype_of(array).equal(dtype));
            dtype = dtype_of(array);
        }
        return array;
    };
    target = take(out); /* One array for an input that is also `out` means "in place". */
    values = brief_view(values);
    Arguments arguments;
    if (sparse.size() > PATTERN)
        arguments.add(sparse[PATTERN]);
    if (has_values)
        arguments.add(is_foreign ? nb::none() : values);
    for (const nb::handle x : dense)
        arguments.add(take(x));
    /* Among arrays, only a matrix can vouch that 'V' is bfloat16. */
    const char *kinds = integers ? "fcVbiu" : kind == TENSORS || has_values ? "fcV" : "fc";
    if (!dtype || !is_uniform || !has_kind(dtype, kinds))
        return nb::none();
    if (has_values && !widens_to(is_own ? own_type(sparse[PATTERN]) : dtype_of(values), dtype))
        return nb::none();
    for (const nb::handle x : indices)
        arguments.add(brief_view(x));
    for (const nb::handle x : options)
        arguments.add(nb::borrow(x));
    if (!out.is_none())
        arguments.add(target);

    const TensorScope scope(kind == TENSORS);
    if (is_foreign) {
        nb::object pattern = borrow_foreign(sparse, values);
        if (!pattern)
            return nb::none();
        arguments.set_first(std::move(pattern));
    }
    nb::object result = arguments.pass_to(compute);
    if (!result || kind == ARRAYS)
        return result ? result : nb::none();
    if (out.is_none())
        return as_tensor(result);
    ONCE(nb::module_::import_("torch.autograd.graph").attr("increment_version"))(out);
    return nb::borrow(out);
}

template <typename Bits> bool has_no_top_exponent(const numpy::Array &array, size_t bytes, Bits top)
{
    Bits found = 0;
    for (size_t i = 0; i < bytes; i += sizeof(Bits)) {
        Bits bits;
        memcpy(&bits, static_cast<const char *>(array.data) + i, sizeof bits);
        found |= (bits & top) + (top & -top); /* Only the top exponent carries into the sign. */
    }
    return found >> (8 * sizeof(Bits) - 1) == 0;
}

/* False also for what is no contiguous array of single or double precision. */
bool is_finite(nb::handle x)
{
    if (!is_array(x) || !has_kind(dtype_of(x), "fc"))
        return false;
    const numpy::Array &array = numpy::array_of(x);
    if (!(array.flags & (numpy::CONTIGUOUS | numpy::BY_COLUMNS)) ||
        numpy::is_swapped(numpy::dtype_of(array.dtype)))
        return false;
    size_t bytes = numpy::item_size(array.dtype);
    const size_t part = kind_of(array.dtype) == 'c' ? bytes / 2 : bytes;
    for (int d = 0; d < array.ndim; d++)
        bytes *= array.shape[d];
    if (part == sizeof(float))
        return has_no_top_exponent(array, bytes, uint32_t{0xFF} << 23);
    return part == sizeof(double) && has_no_top_exponent(array, bytes, uint64_t{0x7FF} << 52);
}

} // namespace

void bind_direct(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.def("direct", direct, given, given, given, given, given, optional, given);
    module.def("is_finite", is_finite, optional);
    module.def("allow_tensors", [](nb::handle test) { is_unwatched = test.inc_ref(); });
}
