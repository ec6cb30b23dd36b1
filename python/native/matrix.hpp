/* _core.Matrix, the owner of one xishu_matrix. */
#ifndef XISHU_PYTHON_MATRIX_HPP
#define XISHU_PYTHON_MATRIX_HPP

#include <memory>

#include "array.hpp"

struct Matrix {
    std::unique_ptr<xishu_matrix, void (*)(xishu_matrix *)> handle{nullptr, xishu_matrix_free};
    nb::object lender; /* Keeps alive whatever arrays the matrix has borrowed. */

    operator const xishu_matrix *() const
    {
        return handle.get();
    }
};

/* Runs `work`, which makes a matrix in the place that it is given. */
template <typename Work> Matrix make_matrix(Work work, nb::handle lender = {})
{
    xishu_matrix *made = nullptr;
    run([&] { return work(&made); });
    return {{made, xishu_matrix_free}, nb::borrow(lender)};
}

#endif
