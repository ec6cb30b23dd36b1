/* NumPy arrays, and tensors through NumPy's views of them, as the library sees them.
 *
 * They are read as numpy.hpp says, which unlike DLPack and the buffer protocol can carry bfloat16:
 * that is any two-byte type of kind 'V'. */
#ifndef XISHU_PYTHON_ARRAY_HPP
#define XISHU_PYTHON_ARRAY_HPP

#include <vector>

#include "binding.hpp"

using Sizes = std::vector<int64_t>;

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

    /* For the pointers whose extent the library cannot see. */
    const Array &with_length(int64_t length) const;
    const Array &with_type(aclDataType wanted) const;

    /* Of a matrix, or of a vector as one column. */
    xishu_dense dense() const;

    /* Of a [count, rows, cols] array. */
    xishu_stack stack() const;

  private:
    const char *name;

    Array(nb::handle values, int dims, const char *label, int needs, bool may_copy);
};

/* An array as it is, and a tensor as an array over the same memory. */
nb::object view(nb::handle values);

/* The same in a third of the time, for the length of one call: nothing keeps a tensor from being
 * resized afterwards. */
nb::object brief_view(nb::handle values);

/* Whether a dense tensor is on the CPU, and of a type that the library takes. */
bool is_readable(nb::handle tensor);

/* The reverse, for a new array. NumPy has no sparse ones, so those are tensors already. */
nb::object as_tensor(nb::handle array);

bool is_array(nb::handle values);
nb::handle dtype_of(nb::handle array);
char kind_of(nb::handle dtype);
Sizes shape_of(nb::handle array);
nb::tuple as_tuple(const Sizes &sizes);

/* Whether Array::output, or contiguous_output, would take the array. */
bool is_writable(nb::handle array, bool contiguous);

bool may_overlap(nb::handle first, nb::handle second);

/* Between aclDataType and NumPy's kind and size, such as "f4". */
aclDataType type_of_dtype(nb::handle dtype);
const char *dtype_code(aclDataType type);
nb::handle dtype_for(aclDataType type);

/* A NumPy array of bytes over `data`, which keeps `owner` alive. */
nb::object bytes_view(const void *data, size_t size, nb::handle owner);

#endif
