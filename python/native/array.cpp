#include "array.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "numpy.hpp"

namespace
{

using numpy::CONTIGUOUS, numpy::WRITABLE;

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

bool offers(const numpy::Array &array, int needs)
{
    const numpy::Dtype &dtype = numpy::dtype_of(array.dtype);
    /* A complex type is aligned to half its size, so its strides may be no whole values. */
    if (dtype.kind == 'c' || dtype.kind == 'V') {
        const int size = numpy::item_size(array.dtype);
        for (int d = 0; d < array.ndim; d++)
            if (array.shape[d] > 1 && size && array.strides[d] % size != 0)
                return false;
    }
    const bool is_bfloat16 = dtype.kind == 'V';
    if (is_bfloat16 && reinterpret_cast<uintptr_t>(array.data) % 2 != 0)
        return false;
    if (numpy::is_swapped(dtype) || (needs & WRITABLE && array.flags & numpy::WARNS_ON_WRITE))
        return false;
    needs |= numpy::ALIGNED;
    return (array.flags & needs) == needs;
}

/* The first address of an array's values, and the one after the last. */
std::pair<intptr_t, intptr_t> extent_of(nb::handle values)
{
    const numpy::Array &array = numpy::array_of(values);
    intptr_t low = reinterpret_cast<intptr_t>(array.data),
             high = low + numpy::item_size(array.dtype);
    for (int d = 0; d < array.ndim; d++)
        (array.strides[d] < 0 ? low : high) += (array.shape[d] - 1) * array.strides[d];
    return {low, high};
}

/* How DLPack's table of functions begins, which PyTorch offers on its class of tensors. */
struct Exchange {
    uint32_t version[2];
    void *older, *allocate, *export_owned, *import_owned;
    int (*describe)(PyObject *tensor, nb::dlpack::dltensor *out);
};

/* NumPy's dtype for a dense tensor on the CPU, of a type that the library takes; or else null. */
nb::handle describe(nb::handle tensor, nb::dlpack::dltensor &found)
{
    static const Exchange *exchange;
    if (!exchange)
        exchange = static_cast<const Exchange *>(
            nb::cast<nb::capsule>(TORCH("Tensor").attr("__dlpack_c_exchange_api__")).data());
    if (!PyObject_TypeCheck(tensor.ptr(),
                            reinterpret_cast<PyTypeObject *>(TORCH("Tensor").ptr())) ||
        exchange->describe(tensor.ptr(), &found) != 0) {
        PyErr_Clear();
        return {};
    }
    const std::string_view kinds = "iuf-Vcb"; /* By DLPack's code. */
    if (found.device.device_type != nb::device::cpu::value || found.dtype.code >= kinds.size())
        return {};
    for (const auto &entry : types)
        if (entry.code[0] == kinds[found.dtype.code] &&
            8 * aclDataTypeSize(entry.type) == found.dtype.bits)
            return dtype_for(entry.type);
    return {};
}

} // namespace

Array::Array(nb::handle values, int dims, const char *label, int needs, bool may_copy) : name(label)
{
    owner = view(values);
    const numpy::Array *found = &numpy::array_of(owner);
    if (!offers(*found, needs)) {
        if (may_copy)
            found = &numpy::array_of(owner = owner.attr("copy")());
        if (!offers(*found, needs))
            fail(PyExc_ValueError, "%s is read-only, or not laid out as it must be", name);
    }
    if (dims == MATRIX_OR_COLUMN)
        dims = found->ndim == 1 ? 1 : 2;
    if (found->ndim != dims || dims > MAX_DIMS)
        fail(PyExc_ValueError, "%s has %d dimensions, not %d", name, found->ndim, dims);

    data = found->data;
    type = type_of_dtype(found->dtype);
    const int size_bits = __builtin_ctzll(aclDataTypeSize(type));
    for (int d = 0; d < MAX_DIMS; d++) {
        shape[d] = d < dims ? found->shape[d] : 1;
        strides[d] = d < dims ? found->strides[d] >> size_bits : 1;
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
    if (values.is_none() || PyObject_TypeCheck(values.ptr(), numpy::array_type()))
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

bool is_readable(nb::handle tensor)
{
    nb::dlpack::dltensor found;
    return describe(tensor, found).is_valid();
}

nb::object brief_view(nb::handle values)
{
    if (values.is_none() || PyObject_TypeCheck(values.ptr(), numpy::array_type()))
        return nb::borrow(values);
    const auto is = [&](nb::handle question) { return values.attr(question)().is(Py_True); };
    nb::dlpack::dltensor found;
    const nb::handle dtype = describe(values, found);
    if (!dtype || !found.data || found.ndim > Array::MAX_DIMS || is(NAME("is_neg")) ||
        (kind_of(dtype) == 'c' && is(NAME("is_conj"))))
        return view(values);
    int64_t strides[Array::MAX_DIMS];
    for (int d = 0; d < found.ndim; d++)
        strides[d] = found.strides[d] * (found.dtype.bits / 8);
    return numpy::over(static_cast<char *>(found.data) + found.byte_offset, dtype, found.ndim,
                       found.shape, strides, values);
}

nb::object as_tensor(nb::handle array)
{
    if (!PyObject_TypeCheck(array.ptr(), numpy::array_type()))
        return nb::borrow(array);
    const numpy::Array &found = numpy::array_of(array);
    const bool is_bfloat16 = kind_of(found.dtype) == 'V';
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
    return Py_TYPE(values.ptr()) == numpy::array_type();
}

nb::handle dtype_of(nb::handle array)
{
    return numpy::array_of(array).dtype;
}

char kind_of(nb::handle dtype)
{
    return numpy::dtype_of(dtype).kind;
}

Sizes shape_of(nb::handle array)
{
    const numpy::Array &found = numpy::array_of(array);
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
    return offers(numpy::array_of(array), contiguous ? WRITABLE | CONTIGUOUS : WRITABLE);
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
        type = type_of(kind_of(dtype), numpy::item_size(dtype));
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

nb::handle dtype_for(aclDataType type)
{
    static nb::handle made[ACL_BF16 + 1];
    const char *code = dtype_code(type);
    if (!made[type].is_valid())
        made[type] = NUMPY("dtype")(code).release();
    return made[type];
}

nb::object bytes_view(const void *data, size_t size, nb::handle owner)
{
    const auto count = static_cast<int64_t>(size);
    return numpy::over(data, dtype_for(ACL_UINT8), 1, &count, nullptr, owner);
}
