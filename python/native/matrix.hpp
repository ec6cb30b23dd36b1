/* _core.Matrix, the owner of one xishu_matrix, and the way to it from a Pattern of _sparse.py. */
#ifndef XISHU_PYTHON_MATRIX_HPP
#define XISHU_PYTHON_MATRIX_HPP

#include <map>
#include <memory>

#include "array.hpp"

struct Matrix {
    std::unique_ptr<xishu_matrix, void (*)(xishu_matrix *)> handle{nullptr, xishu_matrix_free};
    nb::object lender;                  /* Keeps alive whatever arrays the matrix has borrowed. */
    std::map<int, nb::object> variants; /* What is made from it once: see matrix.cpp. */

    operator const xishu_matrix *() const
    {
        return handle.get();
    }
};

/* Runs `work`, which makes a matrix in the place that it is given. */
template <typename Work> Matrix make_matrix(Work work, nb::handle lender = {})
{
    Matrix result = {{nullptr, xishu_matrix_free}, nb::borrow(lender), {}};
    run([&] {
        xishu_matrix *made = nullptr;
        const xishu_status status = work(&made);
        result.handle.reset(made);
        return status;
    });
    return result;
}

/* The numbers of a Pattern. `slots` counts the entries and the format's padding. */
struct Layout {
    int64_t rows, cols, nnz, slots;
    bool transposed;

    explicit Layout(nb::handle pattern);
};

/* The _core.Matrix of a pattern, with its plans if it keeps any. It has `values`, or for None the
 * pattern's own; and they are converted to `dtype`, unless that is None, or the matrix is
 * `for_sum`: a plain product, in which the library can widen them as it reads them. */
nb::object matrix_of(nb::handle pattern, nb::handle values = Py_None, nb::handle dtype = Py_None,
                     bool for_sum = false);

/* For one product: a checked Pattern over another library's arrays, whose values are its own. BSR's
 * have three dimensions, and DIA's two. In place of a Storage it has the _core.Matrix itself. */
nb::object borrow_pattern(int format, nb::handle shape, nb::handle outer_array,
                          nb::handle inner_array, nb::handle value_array);

inline const xishu_matrix *library_matrix(nb::handle matrix)
{
    return *nb::inst_ptr<Matrix>(matrix);
}

/* From a value for each entry to one for each slot, unless they are that already; and back. */
nb::object pad(nb::handle pattern, nb::handle values);
nb::object unpad(nb::handle pattern, nb::handle values);

#endif
