#include "array.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <utility>

namespace
{

/* The PyArrayInterface of NumPy's array interface protocol. */
struct Interface {
    int two, ndim;
    char kind;
    int size, flags;
    Py_intptr_t *shape, *strides;
    void *data;
};

enum { CONTIGUOUS = 0x1, ALIGNED = 0x100, NATIVE_ORDER = 0x200, WRITABLE = 0x400 };

const struct {
    aclDataType type;
    const char *code;
} types[] = {{ACL_FLOAT, "f4"}, {ACL_DOUBLE, "f8"},    {ACL_INT32, "i4"},      {ACL_INT64, "i8"},
             {ACL_BF16, "V2"},  {ACL_FLOAT16, "f2"},   {ACL_INT8, "i1"},       {ACL_INT16, "i2"},
             {ACL_UINT8, "u1"}, {ACL_UINT16, "u2"},    {ACL_UINT32, "u4"},     {ACL_UINT64, "u8"},
             {ACL_BOOL, "b1"},  {ACL_COMPLEX64, "c8"}, {ACL_COMPLEX128, "c16"}};

aclDataType type_of(char kind, size_t size)
{
    for (const auto &entry : types)
        if (entry.code[0] == kind && aclDataTypeSize(entry.type) == size)
            return entry.type;
    fail(PyExc_TypeError, "there is no value type of kind '%c' and %zu bytes", kind, size);
}

PyTypeObject *ndarray_type()
{
    return reinterpret_cast<PyTypeObject *>(NUMPY("ndarray").ptr());
}

/* Valid while `capsule` lives. */
const Interface &interface_of(nb::handle array, nb::object &capsule)
{
    capsule = nb::getattr(array, NAME("__array_struct__"));
    const void *interface = PyCapsule_GetPointer(capsule.ptr(), nullptr);
    if (!interface)
        throw nb::python_error();
    return *static_cast<const Interface *>(interface);
}

bool offers(const Interface &array, int needs)
{
    needs |= ALIGNED | NATIVE_ORDER;
    /* A complex type is aligned to half its size, so its strides may be no whole values. */
    for (int d = 0; d < array.ndim; d++)
        if (array.shape[d] > 1 && array.size && array.strides[d] % array.size != 0)
            return false;
    const bool is_bfloat16 = array.kind == 'V';
    if (is_bfloat16 && reinterpret_cast<uintptr_t>(array.data) % 2 != 0)
        return false;
    return (array.flags & needs) == needs;
}

/* The first address of an array's values, and the one after the last. */
std::pair<intptr_t, intptr_t> extent_of(nb::handle values)
{
    nb::object capsule;
    const Interface &array = interface_of(values, capsule);
    intptr_t low = reinterpret_cast<intptr_t>(array.data), high = low + array.size;
    for (int d = 0; d < array.ndim; d++)
        (array.strides[d] < 0 ? low : high) += (array.shape[d] - 1) * array.strides[d];
    return {low, high};
}

} // namespace

Array::Array(nb::handle values, int dims, const char *label, int needs, bool may_copy) : name(label)
{
    const nb::object array = view(values);
    const Interface *found = &interface_of(array, owner);
    if (may_copy && !offers(*found, needs))
        found = &interface_of(array.attr("copy")(), owner);
    if (!offers(*found, needs))
        fail(PyExc_ValueError, "%s is read-only, or not laid out as it must be", name);
    if (dims == MATRIX_OR_COLUMN)
        dims = found->ndim == 1 ? 1 : 2;
    if (found->ndim != dims || dims > MAX_DIMS)
        fail(PyExc_ValueError, "%s has %d dimensions, not %d", name, found->ndim, dims);

    data = found->data;
    type = type_of(found->kind, found->size);
    for (int d = 0; d < MAX_DIMS; d++) {
        shape[d] = d < dims ? found->shape[d] : 1;
        strides[d] = d < dims ? found->strides[d] / found->size : 1;
    }
}

Array Array::input(nb::handle array, int ndim, const char *name)
{
    return {array, ndim, name, 0, true};
}

Array Array::contiguous_input(nb::handle array, int ndim, const char *name)
{
    return {array, ndim, name, CONTIGUOUS, true};
}

Array Array::output(nb::handle array, int ndim, const char *name)
{
    return {array, ndim, name, WRITABLE, false};
}

Array Array::contiguous_output(nb::handle array, int ndim, const char *name)
{
    return {array, ndim, name, WRITABLE | CONTIGUOUS, false};
}

const Array &Array::with_length(int64_t length) const
{
    if (shape[0] != length)
        fail(PyExc_ValueError, "%s has length %lld, not %lld", name,
             static_cast<long long>(shape[0]), static_cast<long long>(length));
    return *this;
}

const Array &Array::with_type(aclDataType wanted) const
{
    if (type != wanted)
        fail(PyExc_TypeError, "%s is of type %s, not %s", name, dtype_code(type),
             dtype_code(wanted));
    return *this;
}

xishu_dense Array::dense() const
{
    return {data, type, shape[0], shape[1], strides[0], strides[1]};
}

xishu_stack Array::stack() const
{
    return {{data, type, shape[1], shape[2], strides[1], strides[2]}, shape[0], strides[0]};
}

nb::object view(nb::handle values)
{
    if (values.is_none() || PyObject_TypeCheck(values.ptr(), ndarray_type()))
        return nb::borrow(values);
    if (!values.attr(NAME("dtype")).is(TORCH("bfloat16"))) {
        /* `force` takes longer, and only a gradient or a lazy sign needs it. */
        if (values.attr(NAME("requires_grad")).is(Py_False)) {
            if (PyObject *array =
                    PyObject_CallMethodObjArgs(values.ptr(), NAME("numpy").ptr(), nullptr))
                return nb::steal(array);
            PyErr_Clear();
        }
        return values.attr(NAME("numpy"))(nb::arg("force") = true);
    }
    const nb::object bits = values.attr(NAME("resolve_neg"))().attr(NAME("view"))(TORCH("int16"));
    return bits.attr(NAME("numpy"))().attr(NAME("view"))(DTYPE("V2"));
}

nb::object as_tensor(nb::handle array)
{
    if (!PyObject_TypeCheck(array.ptr(), ndarray_type()))
        return nb::borrow(array);
    nb::object capsule;
    const Interface &found = interface_of(array, capsule);
    const bool is_bfloat16 = found.kind == 'V';
    nb::object tensor = TORCH("from_numpy")(is_bfloat16 ? array.attr(NAME("view"))(DTYPE("i2"))
                                                        : nb::borrow(array));
    if (is_bfloat16)
        tensor = tensor.attr(NAME("view"))(TORCH("bfloat16"));
    /* An empty array has an address and strides that PyTorch would not give it, and export trips.
     */
    if (std::count(found.shape, found.shape + found.ndim, 0))
        return tensor.attr("new_empty")(array.attr("shape"));
    return tensor;
}

bool is_array(nb::handle values)
{
    return Py_TYPE(values.ptr()) == ndarray_type();
}

Sizes shape_of(nb::handle array)
{
    nb::object capsule;
    const Interface &found = interface_of(array, capsule);
    return {found.shape, found.shape + found.ndim};
}

nb::tuple as_tuple(const Sizes &sizes)
{
    auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(sizes.size())));
    if (!tuple.is_valid())
        throw nb::python_error();
    for (size_t d = 0; d < sizes.size(); d++)
        PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(d),
                        nb::cast(sizes[d]).release().ptr());
    return tuple;
}

bool is_writable(nb::handle array, bool contiguous)
{
    nb::object capsule;
    return offers(interface_of(array, capsule), contiguous ? WRITABLE | CONTIGUOUS : WRITABLE);
}

bool may_overlap(nb::handle first, nb::handle second)
{
    const auto x = extent_of(first), y = extent_of(second);
    return x.first < y.second && y.first < x.second;
}

aclDataType type_of_dtype(nb::handle dtype)
{
    /* One call asks several times. The GIL guards these. */
    static nb::handle last;
    static aclDataType type;
    if (!dtype.is(last)) {
        type = type_of(nb::str(dtype.attr(NAME("kind"))).c_str()[0],
                       nb::cast<size_t>(dtype.attr(NAME("itemsize"))));
        std::exchange(last, dtype.inc_ref()).dec_ref();
    }
    return type;
}

const char *dtype_code(aclDataType type)
{
    for (const auto &entry : types)
        if (entry.type == type)
            return entry.code;
    fail(PyExc_TypeError, "NumPy has no value type %d", static_cast<int>(type));
}

nb::object bytes_view(const void *data, size_t size, nb::handle owner)
{
    alignas(16) static uint8_t nothing; /* An empty array may be NULL, which NumPy's may not. */
    void *start = data ? const_cast<void *>(data) : &nothing;
    return nb::ndarray<nb::numpy, uint8_t>(start, {size}, owner).cast();
}
