#include "numpy.hpp"

namespace numpy
{

namespace
{

static_assert(sizeof(Py_intptr_t) == sizeof(int64_t));

/* Places in NumPy's table of functions; and the types below this number have one size each. */
enum { NEW_FROM_DESCR = 94, SET_BASE_OBJECT = 282, FIXED_SIZE_TYPES = 17 };

nb::object table_of_functions()
{
    const bool is_first_version = nb::str(NUMPY("__version__")).c_str()[0] == '1';
    return nb::module_::import_(is_first_version ? "numpy.core.multiarray"
                                                 : "numpy._core.multiarray")
        .attr("_ARRAY_API");
}

template <typename Function> Function *function(int place)
{
    static void **table;
    if (!table)
        table = static_cast<void **>(PyCapsule_GetPointer(table_of_functions().ptr(), nullptr));
    if (!table)
        throw nb::python_error();
    return reinterpret_cast<Function *>(table[place]);
}

nb::object make(const void *data, nb::handle dtype, size_t ndim, const int64_t *shape,
                const int64_t *strides)
{
    auto *create =
        function<PyObject *(PyTypeObject *, PyObject *, int, const int64_t *, const int64_t *,
                            const void *, int, PyObject *)>(NEW_FROM_DESCR);
    dtype_of(dtype);
    PyObject *array = create(array_type(), dtype.inc_ref().ptr(), static_cast<int>(ndim), shape,
                             strides, data, data ? WRITABLE : 0, nullptr);
    if (!array)
        throw nb::python_error();
    return nb::steal(array);
}

} // namespace

const Array &array_of(nb::handle array)
{
    if (!PyObject_TypeCheck(array.ptr(), array_type()))
        fail(PyExc_TypeError, "expected a NumPy array, not %R", array.type().ptr());
    return *reinterpret_cast<const Array *>(array.ptr());
}

const Dtype &dtype_of(nb::handle dtype)
{
    if (!PyObject_TypeCheck(dtype.ptr(), reinterpret_cast<PyTypeObject *>(NUMPY("dtype").ptr())))
        fail(PyExc_TypeError, "expected a NumPy dtype, not %R", dtype.ptr());
    return *reinterpret_cast<const Dtype *>(dtype.ptr());
}

int item_size(nb::handle dtype)
{
    static int
        known[FIXED_SIZE_TYPES]; /* The field itself moved in NumPy 2. The GIL guards these. */
    const int number = dtype_of(dtype).number;
    const bool is_fixed = number >= 0 && number < FIXED_SIZE_TYPES;
    if (is_fixed && known[number])
        return known[number];
    const int size = nb::cast<int>(dtype.attr(NAME("itemsize")));
    return is_fixed ? known[number] = size : size;
}

nb::object empty(nb::handle dtype, size_t ndim, const int64_t *shape)
{
    return make(nullptr, dtype, ndim, shape, nullptr);
}

nb::object over(const void *data, nb::handle dtype, size_t ndim, const int64_t *shape,
                const int64_t *strides, nb::handle owner)
{
    alignas(16) static uint8_t nothing; /* An empty array may be NULL, which NumPy's may not. */
    nb::object array = make(data ? data : &nothing, dtype, ndim, shape, strides);
    auto *set_base = function<int(PyObject *, PyObject *)>(SET_BASE_OBJECT);
    if (owner.is_valid() && set_base(array.ptr(), owner.inc_ref().ptr()) < 0)
        throw nb::python_error();
    return array;
}

} // namespace numpy
