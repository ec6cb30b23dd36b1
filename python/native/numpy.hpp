/* The little of NumPy's binary interface that calls cannot afford to reach through Python. It is
 * the same in NumPy 1 and 2, so the extension needs none of NumPy's headers. */
#ifndef XISHU_PYTHON_NUMPY_HPP
#define XISHU_PYTHON_NUMPY_HPP

#include "binding.hpp"

namespace numpy
{

/* How a dtype and an array begin. */
struct Dtype {
    PyObject object;
    PyTypeObject *scalar_type;
    char kind, code, byte_order, flags;
    int number;
};

struct Array {
    PyObject object;
    void *data;
    int ndim;
    Py_intptr_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
};

enum {
    CONTIGUOUS = 0x1,
    BY_COLUMNS = 0x2,
    ALIGNED = 0x100,
    WRITABLE = 0x400,
    WARNS_ON_WRITE = INT32_MIN
};

inline PyTypeObject *array_type()
{
    return reinterpret_cast<PyTypeObject *>(NUMPY("ndarray").ptr());
}

/* These throw a TypeError for anything else. */
const Array &array_of(nb::handle array);
const Dtype &dtype_of(nb::handle dtype);

int item_size(nb::handle dtype);

inline bool is_swapped(const Dtype &dtype)
{
    return dtype.byte_order == (PY_LITTLE_ENDIAN ? '>' : '<');
}

/* A new array in C's order. */
nb::object empty(nb::handle dtype, size_t ndim, const int64_t *shape);

/* A writable array over `data`, which keeps `owner` alive. Strides are in bytes, or NULL for C's.
 */
nb::object over(const void *data, nb::handle dtype, size_t ndim, const int64_t *shape,
                const int64_t *strides, nb::handle owner);

} // namespace numpy

#endif
