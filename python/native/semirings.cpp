/* SpGEMM and the vector products over a semiring, which is a name, or for a custom one a tuple:
 * the addresses of add and multiply, and an array that holds the identity. */
#include "matrix.hpp"
#include "results.hpp"

namespace
{

/* Valid while `description` lives. */
xishu_semiring semiring_of(nb::handle description)
{
    xishu_semiring semiring = {};
    if (nb::isinstance<nb::str>(description)) {
        check(xishu_semiring_from_name(nb::str(description).c_str(), &semiring));
        return semiring;
    }
    const Array identity = Array::contiguous_output(description[2], 1, "identity").with_length(1);
    return {XISHU_CUSTOM_SEMIRING, identity.type,
            reinterpret_cast<xishu_binary_op *>(nb::cast<uintptr_t>(description[0])),
            reinterpret_cast<xishu_binary_op *>(nb::cast<uintptr_t>(description[1])),
            identity.data};
}

template <auto *product>
Matrix spgemm(const Matrix &a, const Matrix &b, nb::handle semiring, const Matrix *mask,
              int64_t top_k, uint64_t flags, double threshold)
{
    const xishu_spgemm_options options = {
        semiring_of(semiring), mask ? mask->handle.get() : nullptr, top_k, flags, threshold, {}};
    /* A sampled product shares its mask's pattern. */
    const bool is_sampled = product == xishu_spgemm_sampled;
    return make_matrix([&](xishu_matrix **out) { return product(a, b, &options, out); },
                       is_sampled && mask ? mask->lender : nb::object());
}

struct VectorOptions {
    xishu_vector_options options;
    nb::object owner;

    VectorOptions(const Matrix &a, nb::handle semiring, nb::handle mask_array, uint64_t flags)
        : options{semiring_of(semiring), nullptr, flags, {}}
    {
        if (mask_array.is_none())
            return;
        const Array mask = Array::contiguous_input(mask_array, 1, "mask");
        mask.with_type(ACL_BOOL).with_length(xishu_matrix_rows(a));
        options.mask = static_cast<const uint8_t *>(mask.data);
        owner = mask.owner;
    }
};

Matrix spmspv(const Matrix &a, const Matrix &x, nb::handle semiring, nb::handle mask,
              uint64_t flags)
{
    const VectorOptions given(a, semiring, mask, flags);
    return make_matrix([&](xishu_matrix **out) { return xishu_spmspv(a, x, &given.options, out); });
}

void spmv(const Matrix &a, nb::handle x_array, nb::handle semiring, nb::handle mask, uint64_t flags,
          nb::handle out)
{
    const VectorOptions given(a, semiring, mask, flags);
    const Array values = Array::input(x_array, 1, "x");
    const xishu_dense x = values.dense(), y = Array::output(out, 1, "out").dense();
    run([&] { return xishu_semiring_spmv(a, &x, &given.options, &y); });
}

/* The same as an operator of the fast path, for an `out` that can be written as it is. Without one,
 * the rows that a mask leaves out are identity(semiring, dtype). */
nb::object plain_spmv(nb::handle pattern, nb::handle values, nb::handle x, nb::handle mask,
                      nb::handle semiring, uint64_t flags, nb::handle identity, nb::handle out)
{
    const nb::handle dtype = dtype_of(x);
    const nb::object matrix = matrix_of(pattern, values, dtype);
    nb::object y =
        destination({Layout(pattern).rows}, result_type(dtype, semiring), out, {x, values, mask});
    if (!out.is_none() && !y.is(out))
        fail(PyExc_ValueError, "out cannot be written in place");
    if (out.is_none() && !mask.is_none())
        y[nb::ellipsis()] = identity(semiring, dtype);
    spmv(*nb::inst_ptr<Matrix>(matrix), x, semiring, mask, flags, y);
    return y;
}

} // namespace

nb::object result_type(nb::handle dtype, nb::handle description)
{
    const xishu_semiring semiring =
        description.is_none() ? xishu_semiring{} : semiring_of(description);
    const aclDataType operands = type_of_dtype(dtype);
    aclDataType type;
    check(xishu_semiring_result_type(&semiring, operands, &type));
    return type == operands ? nb::borrow(dtype) : nb::borrow(dtype_for(type));
}

void bind_semirings(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.attr("COMPLEMENT_MASK") = static_cast<int>(XISHU_COMPLEMENT_MASK);
    module.attr("APPLY_THRESHOLD") = static_cast<int>(XISHU_APPLY_THRESHOLD);
    module.attr("KEEP_SMALLEST") = static_cast<int>(XISHU_KEEP_SMALLEST);
    module.def("result_type", result_type, given, nb::arg("semiring") = nb::none());
    module.def("spgemm", spgemm<xishu_spgemm>, given, given, given, optional, given, given, given);
    module.def("spgemm_sampled", spgemm<xishu_spgemm_sampled>);
    module.def("spmspv", spmspv, given, given, given, optional, given);
    module.def("plain_spmv", plain_spmv, given, optional, given, optional, given, given, given,
               nb::arg("out") = nb::none());
    module.def("semiring_spmv", spmv, given, given, given, optional, given, given);
}
