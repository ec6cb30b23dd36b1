/* NumPy arrays as the library sees them.
 *
 * They come through __array_struct__, which needs no NumPy headers and, unlike DLPack and the
 * buffer protocol, can carry bfloat16: that is any two-byte type of kind 'V'. */
#ifndef XISHU_PYTHON_ARRAY_HPP
#define XISHU_PYTHON_ARRAY_HPP

#include "binding.hpp"

class Array
{
  public:
    enum { MAX_DIMS = 3, MATRIX_OR_COLUMN = -1 /* For `ndim`: two or one. */ };

    void *data;
    aclDataType type;
    nb::object owner; /* Keeps `data` alive. */
    int64_t shape[MAX_DIMS],
        strides[MAX_DIMS]; /* Strides count values. Further dimensions are 1. */

    /* An array of `ndim` dimensions in native byte order. It is copied only if it is misaligned. */
    static Array input(nb::handle array, int ndim, const char *name);

    /* Likewise, and also if it is not C-contiguous. */
    static Array contiguous_input(nb::handle array, int ndim, const char *name);

    /* These never copy. */
    static Array output(nb::handle array, int ndim, const char *name);
    static Array contiguous_output(nb::handle array, int ndim, const char *name);

    /* Whether `output` would take the array. */
    static bool is_writable(nb::handle array);

    static uintptr_t address_of(nb::handle array);

    /* For the pointers whose extent the library cannot see. */
    const Array &with_length(int64_t length) const;
    const Array &with_type(aclDataType wanted) const;

    /* Of a matrix, or of a vector as one column. */
    xishu_dense dense() const;

    /* Of a [count, rows, cols] array. */
    xishu_stack stack() const;

  private:
    const char *name;

    Array(nb::handle array, int dims, const char *label, int needs, bool may_copy);
};

/* Between aclDataType and NumPy's kind and size, such as "f4". */
aclDataType type_of_dtype(nb::handle dtype);
const char *dtype_code(aclDataType type);

/* A NumPy array of bytes over `data`, which keeps `owner` alive. */
nb::object bytes_view(const void *data, size_t size, nb::handle owner);

#endif
