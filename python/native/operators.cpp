/* The products with a dense operand, and the operators on entry values. Results are given. */
#include <nanobind/stl/complex.h>

#include "matrix.hpp"
#include "operand.hpp"

namespace
{

/* c = a * b + beta * c */
void multiply(const Matrix &a, nb::handle b_array, double beta, nb::handle c_array)
{
    const Array b_values = Array::input(b_array, Array::MATRIX_OR_COLUMN, "B");
    const xishu_dense b = b_values.dense();
    const Dense c(c_array, "out", OUTPUT);
    const bool is_vector = b.cols == 1 && b.type != ACL_INT8;
    run([&] { return (is_vector ? xishu_spmv : xishu_spmm)(1, a, &b, beta, c); });
}

void spmm_reduce(int reduction, const Matrix &a, nb::handle values_array, nb::handle b_array,
                 nb::handle c_array, nb::handle winners_array)
{
    const Dense values(values_array, "values");
    const Stack b(b_array, "B"), c(c_array, "out", OUTPUT), winners(winners_array, "out", OUTPUT);
    const auto kind = static_cast<xishu_reduction>(reduction);
    run([&] { return xishu_spmm_reduce(kind, a, values, b, c, winners); });
}

void spmm_reduce_backward(int reduction, const Matrix &a, nb::handle values_array,
                          nb::handle b_array, nb::handle winners_array, nb::handle grad_array,
                          nb::handle grad_b_array, nb::handle grad_values_array)
{
    const Dense values(values_array, "values"), grad_values(grad_values_array, "out", OUTPUT);
    const Stack b(b_array, "B"), winners(winners_array, "winners"), grad(grad_array, "grad");
    const Stack grad_b(grad_b_array, "out", OUTPUT);
    const auto kind = static_cast<xishu_reduction>(reduction);
    run([&] {
        return xishu_spmm_reduce_backward(kind, a, values, b, winners, grad, grad_b, grad_values);
    });
}

void sddmm(const Matrix &a, nb::handle x_array, nb::handle y_array, nb::handle out_array)
{
    const Stack x(x_array, "X"), y(y_array, "Y");
    const Dense out(out_array, "out", OUTPUT);
    run([&] { return xishu_sddmm(a, x, y, out); });
}

template <auto *compute> void unary(const Matrix &a, nb::handle x_array, nb::handle out_array)
{
    const Dense x(x_array, "values"), out(out_array, "out", OUTPUT);
    run([&] { return compute(a, x, out); });
}

template <auto *compute>
void binary(const Matrix &a, nb::handle x_array, nb::handle y_array, nb::handle out_array)
{
    const Dense x(x_array, "X"), y(y_array, "Y"), out(out_array, "out", OUTPUT);
    run([&] { return compute(a, x, y, out); });
}

void addmm(nb::handle addend_array, nb::handle a_array, nb::handle b_array,
           std::complex<double> beta, std::complex<double> alpha, nb::handle out_array)
{
    const Dense addend(addend_array, "input"), a(a_array, "mat1"), b(b_array, "mat2");
    const Dense out(out_array, "out", OUTPUT);
    const double scalars[2][2] = {{beta.real(), beta.imag()}, {alpha.real(), alpha.imag()}};
    run([&] { return xishu_addmm(addend, a, b, scalars[0], scalars[1], out, 0); });
}

} // namespace

void bind_operators(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.def("multiply", multiply);
    module.def("spmm_reduce", spmm_reduce, given, given, optional, given, given, optional);
    module.def("spmm_reduce_backward", spmm_reduce_backward, given, given, optional, given,
               optional, given, optional, optional);
    module.def("sddmm", sddmm);
    module.def("sddmm_add", binary<xishu_sddmm_add>);
    module.def("row_sums", unary<xishu_row_sums>);
    module.def("softmax", unary<xishu_softmax>);
    module.def("softmax_backward", binary<xishu_softmax_backward>);
    module.def("addmm", addmm, optional, given, given, given, given, given);
    module.def("get_gemm_schedule", [] { return static_cast<int>(xishu_get_gemm_schedule()); });
    module.def("set_gemm_schedule", [](int schedule) {
        check(xishu_set_gemm_schedule(static_cast<xishu_schedule>(schedule)));
    });
}
