/* The operators on a sparse matrix and dense arrays: their shapes, their results and the call.
 *
 * Each takes a Pattern, perhaps its values, where None stands for its own, and arrays of one type.
 */
#include <nanobind/stl/vector.h>

#include <numeric>

#include "matrix.hpp"
#include "operand.hpp"
#include "results.hpp"

namespace
{

nb::handle reductions, activations;

xishu_activation activation_of(nb::handle word)
{
    if (word.is_none())
        return XISHU_ACTIVATION_NONE;
    const nb::handle found = PyDict_GetItem(activations.ptr(), word.ptr());
    if (!found)
        fail(PyExc_ValueError, "activation is %R", word.ptr());
    return static_cast<xishu_activation>(nb::cast<int>(found));
}

xishu_reduction reduction_of(const nb::str &word, nb::handle dtype)
{
    const nb::handle found = PyDict_GetItem(reductions.ptr(), word.ptr());
    if (!found)
        fail(PyExc_ValueError, "reduce is %R", word.ptr());
    const auto reduction = static_cast<xishu_reduction>(nb::cast<int>(found));
    if (reduction >= XISHU_REDUCE_MAX && kind_of(dtype) == 'c')
        fail(PyExc_TypeError, "complex numbers have no %U", word.ptr());
    return reduction;
}

/* The product of all the sizes but the last `kept`. */
int64_t leading_count(const Sizes &shape, int kept)
{
    return std::accumulate(shape.begin(), shape.end() - kept, int64_t{1}, std::multiplies<>());
}

/* A vector, a matrix, a batch or [rows, heads, width], as the library's stack. An output of four
 * dimensions or more must be contiguous. */
class Stacked
{
  public:
    Stacked(nb::handle given, size_t ndim, bool has_heads, bool is_output = false)
    {
        if (given.is_none())
            return;
        nb::object values = nb::borrow(given);
        if (ndim > 3) {
            const Sizes shape = shape_of(given);
            values =
                given.attr("reshape")(leading_count(shape, 2), shape[ndim - 2], shape[ndim - 1]);
        }
        Array array = (is_output ? Array::output : Array::input)(
            values, ndim < 3 ? Array::MATRIX_OR_COLUMN : 3, is_output ? "out" : "an operand");
        if (has_heads) {
            std::swap(array.shape[0], array.shape[1]);
            std::swap(array.strides[0], array.strides[1]);
        }
        stack = ndim < 3 ? xishu_single(array.dense()) : array.stack();
        owner = array.owner;
    }

    operator const xishu_stack *() const
    {
        return owner ? &stack : nullptr;
    }

    xishu_stack stack = {};

  private:
    nb::object owner;
};

/* The left side of SpMM: a matrix with its values, or a pattern and a value for each head. */
struct Left {
    Sizes heads; /* Empty, or their number. */
    nb::object matrix, by_head = nb::none();

    Left(nb::handle pattern, nb::handle values, nb::handle dtype, bool for_sum = false)
    {
        const Sizes shape = values.is_none() ? Sizes{} : shape_of(values);
        if (shape.size() == 2) {
            heads = {shape[1]};
            by_head = pad(pattern, values);
        }
        matrix = heads.empty() ? matrix_of(pattern, values, dtype, for_sum) : matrix_of(pattern);
    }
};

xishu_dense transposed(const xishu_dense &d)
{
    return {d.data, d.type, d.cols, d.rows, d.col_stride, d.row_stride};
}

/* c = a * b */
void multiply(nb::handle matrix, const xishu_dense &b, const xishu_dense &c)
{
    const xishu_matrix *a = library_matrix(matrix);
    const bool is_vector = b.cols == 1 && b.type != ACL_INT8;
    run([&] { return (is_vector ? xishu_spmv : xishu_spmm)(1, a, &b, 0, &c); });
}

Sizes spmm_shape(Py_ssize_t rows, Py_ssize_t cols, const Sizes &heads, Sizes b)
{
    if (!heads.empty() && (b.size() != 3 || b[0] != cols || b[1] != heads[0]))
        fail(PyExc_ValueError,
             "A is %zd x %zd with %zd heads, so B must have shape (%zd, %zd, width), not %R", rows,
             cols, heads[0], cols, heads[0], as_tuple(b).ptr());
    const size_t side = heads.empty() && b.size() > 1 ? b.size() - 2 : 0;
    if (b.empty() || b[side] != cols)
        fail(PyExc_ValueError, "shapes do not match: A is %zd x %zd and B has shape %R", rows, cols,
             as_tuple(b).ptr());
    b[side] = rows;
    return b;
}

/* With the type of the winners in place of `out`, it gives them too. */
template <bool with_winners>
nb::object spmm(nb::handle pattern, nb::handle values, nb::handle b_array, const nb::str &reduce,
                nb::handle last)
{
    const nb::handle dtype = dtype_of(b_array);
    const nb::handle out = with_winners ? Py_None : last;
    const xishu_reduction reduction = reduction_of(reduce, dtype);
    const Layout layout(pattern);
    Sizes given = shape_of(b_array);
    const bool is_plain = reduction == XISHU_REDUCE_SUM && given.size() <= 2;
    const Left a(pattern, values, dtype, is_plain);
    const Sizes shape = spmm_shape(layout.rows, layout.cols, a.heads, std::move(given));
    nb::object result =
        destination(shape, result_type(dtype), out, {b_array, values}, shape.size() > 3);
    const nb::object won = with_winners ? empty(shape, last) : nb::none();

    const bool has_heads = !a.heads.empty();
    const size_t ndim = shape.size();
    const Stacked b(b_array, ndim, has_heads), c(result, ndim, has_heads, OUTPUT),
        winners(won, ndim, has_heads, OUTPUT);
    const Dense by_head(a.by_head, "values");
    const xishu_matrix *matrix = library_matrix(a.matrix);
    if (is_plain)
        multiply(a.matrix, b.stack.first, c.stack.first);
    else
        run([&] { return xishu_spmm_reduce(reduction, matrix, by_head, b, c, winners); });
    return with_winners ? nb::make_tuple(result, won) : deliver(result, out);
}

/* A view of the bias that has the result's shape, or 1 where the library can repeat it. */
nb::object spread(nb::handle bias, const Sizes &shape)
{
    if (bias.is_none())
        return nb::none();
    Sizes given = shape_of(bias);
    const auto fits = [](int64_t size, int64_t whole) { return size == whole || size == 1; };
    if (given.size() > shape.size() ||
        !std::equal(given.rbegin(), given.rend(), shape.rbegin(), fits))
        fail(PyExc_ValueError, "bias has shape %R, which does not broadcast to the result's %R",
             as_tuple(given).ptr(), as_tuple(shape).ptr());
    if (shape.size() > 3 && given.size() > 2)
        return NUMPY("broadcast_to")(bias, as_tuple(shape));
    given.insert(given.begin(), shape.size() - given.size(), 1);
    return bias.attr(NAME("reshape"))(as_tuple(given));
}

nb::object spmm_fused(nb::handle pattern, nb::handle values, nb::handle b_array,
                      nb::handle bias_array, const nb::str &reduce, nb::handle word, nb::handle out)
{
    const nb::object dtype = b_array.attr(NAME("dtype"));
    const xishu_reduction reduction = reduction_of(reduce, dtype);
    const xishu_activation activation = activation_of(word);
    const Layout layout(pattern);
    const Left a(pattern, values, dtype);
    const Sizes shape = spmm_shape(layout.rows, layout.cols, a.heads, shape_of(b_array));
    const nb::object result =
        destination(shape, dtype, out, {b_array, values, bias_array}, shape.size() > 3);

    const bool has_heads = !a.heads.empty();
    const size_t ndim = shape.size();
    const Stacked b(b_array, ndim, has_heads), c(result, ndim, has_heads, OUTPUT),
        bias(spread(bias_array, shape), ndim, has_heads);
    const Dense by_head(a.by_head, "values");
    run([&, matrix = library_matrix(a.matrix)] {
        return xishu_spmm_fused(reduction, matrix, by_head, b, bias, activation, c, nullptr);
    });
    return deliver(result, out);
}

/* The gradients of the values, [nnz, heads or batch], and of b. One not wanted is empty. */
nb::tuple spmm_backward(nb::handle pattern, nb::handle values, nb::handle b_array,
                        nb::handle grad_array, nb::handle won, const nb::str &reduce,
                        bool of_values, bool of_b)
{
    const nb::object dtype = b_array.attr("dtype"), nothing = nb::none();
    const xishu_reduction reduction = reduction_of(reduce, dtype);
    const Left a(pattern, values, dtype);
    const Sizes shape = shape_of(b_array);
    const bool has_heads = !a.heads.empty();
    const size_t ndim = shape.size();
    const Stacked b(b_array, ndim, has_heads), grad(grad_array, ndim, has_heads),
        winners(won, ndim, has_heads);
    const nb::object to_values =
        empty(of_values ? Sizes{Layout(pattern).slots, b.stack.count} : Sizes{0}, dtype);
    const nb::object to_b = empty(of_b ? shape : Sizes{0}, dtype);

    const Dense by_head(a.by_head, "values"),
        grad_values(of_values ? to_values : nothing, "out", OUTPUT);
    const Stacked grad_b(of_b ? to_b : nothing, ndim, has_heads, OUTPUT);
    const xishu_matrix *matrix = library_matrix(a.matrix);
    run([&] {
        return xishu_spmm_reduce_backward(reduction, matrix, by_head, b, winners, grad, grad_b,
                                          grad_values);
    });
    return nb::make_tuple(of_values ? unpad(pattern, to_values) : to_values, to_b);
}

nb::object linear_fused(nb::handle pattern, nb::handle values, nb::handle x, nb::handle bias,
                        nb::handle word, nb::handle out)
{
    const xishu_activation activation = activation_of(word);
    const Layout a(pattern);
    Sizes shape = shape_of(x);
    if (shape.empty() || shape.back() != a.cols)
        fail(PyExc_ValueError,
             "shapes do not match: the dense operand has shape %R, and must end in %zd",
             as_tuple(shape).ptr(), a.cols);
    if (!bias.is_none() && shape_of(bias) != Sizes{a.rows})
        fail(PyExc_ValueError, "bias has shape %R, not (%zd,)", as_tuple(shape_of(bias)).ptr(),
             a.rows);
    shape.back() = a.rows;
    const nb::handle dtype = dtype_of(x);
    const nb::object matrix = matrix_of(pattern, values, dtype, true);
    nb::object y = destination(shape, dtype, out, {x, values, bias}, shape.size() > 2);

    const auto by_token = [&](nb::handle v, int64_t width) {
        return shape.size() == 2 ? nb::borrow(v)
                                 : v.attr(NAME("reshape"))(leading_count(shape, 1), width);
    };
    const Array b = Array::input(by_token(x, a.cols), 2, "x"),
                c = Array::output(by_token(y, a.rows), 2, "out");
    const xishu_stack features = xishu_single(transposed(b.dense())),
                      outputs = xishu_single(transposed(c.dense()));
    const Stacked column(bias, 1, false);
    run([&, weights = library_matrix(matrix)] {
        return xishu_spmm_fused(XISHU_REDUCE_SUM, weights, nullptr, &features, column, activation,
                                &outputs, nullptr);
    });
    return deliver(y, out);
}

nb::object linear(nb::handle pattern, nb::handle values, nb::handle x, nb::handle bias,
                  nb::handle out)
{
    return linear_fused(pattern, values, x, bias, Py_None, out);
}

/* Runs `work` on the pattern's matrix and a new value for each slot and head. */
template <typename Work>
nb::object entry_values(nb::handle pattern, Sizes shape, nb::handle like, Work work)
{
    shape[0] = Layout(pattern).slots;
    const nb::object matrix = matrix_of(pattern), values = empty(shape, dtype_of(like));
    const Dense out(values, "out", OUTPUT);
    run([&, a = library_matrix(matrix)] { return work(a, out); });
    return unpad(pattern, values);
}

nb::object sddmm(nb::handle pattern, nb::handle x_array, nb::handle y_array)
{
    const Layout a(pattern);
    const Sizes xs = shape_of(x_array), ys = shape_of(y_array);
    const bool has_heads = xs.size() == 3;
    if (xs.size() < 2 || xs.size() > 3 || xs[0] != a.rows ||
        ys != (has_heads ? Sizes{a.cols, xs[1], xs[2]} : Sizes{xs[1], a.cols}))
        fail(PyExc_ValueError,
             "A is %zd x %zd, so X and Y must have shapes (%zd, k) and (k, %zd), or (%zd, heads, "
             "k) and (%zd, heads, k), not %R and %R",
             a.rows, a.cols, a.rows, a.cols, a.rows, a.cols, as_tuple(xs).ptr(),
             as_tuple(ys).ptr());
    Stacked x(x_array, xs.size(), has_heads), y(y_array, xs.size(), has_heads);
    if (!has_heads)
        y.stack.first = transposed(y.stack.first);
    return entry_values(pattern, {xs.begin(), xs.end() - 1}, x_array,
                        [&](auto *matrix, auto &out) { return xishu_sddmm(matrix, x, y, out); });
}

nb::object sddmm_add(nb::handle pattern, nb::handle x_array, nb::handle y_array)
{
    const Layout a(pattern);
    const Sizes xs = shape_of(x_array), ys = shape_of(y_array);
    if (xs.empty() || xs.size() > 2 || xs[0] != a.rows ||
        ys != (xs.size() == 2 ? Sizes{a.cols, xs[1]} : Sizes{a.cols}))
        fail(PyExc_ValueError,
             "A is %zd x %zd, so X and Y must have shapes (%zd,) and (%zd,), or (%zd, heads) and "
             "(%zd, heads), not %R and %R",
             a.rows, a.cols, a.rows, a.cols, a.rows, a.cols, as_tuple(xs).ptr(),
             as_tuple(ys).ptr());
    const Dense x(x_array, "X"), y(y_array, "Y");
    return entry_values(pattern, xs, x_array, [&](auto *matrix, auto &out) {
        return xishu_sddmm_add(matrix, x, y, out);
    });
}

nb::object row_sums(nb::handle pattern, nb::handle values)
{
    Sizes shape = shape_of(values);
    shape.at(0) = Layout(pattern).rows;
    nb::object matrix = matrix_of(pattern), sums = empty(shape, values.attr("dtype"));
    const Dense x(pad(pattern, values), "values"), out(sums, "out", OUTPUT);
    run([&, a = library_matrix(matrix)] { return xishu_row_sums(a, x, out); });
    return sums;
}

nb::object softmax(nb::handle pattern, nb::handle values)
{
    const Array array = Array::input(pad(pattern, values), Array::MATRIX_OR_COLUMN, "values");
    if (array.type == ACL_COMPLEX64 || array.type == ACL_COMPLEX128)
        fail(PyExc_TypeError, "softmax takes real values, but A is complex");
    const xishu_dense x = array.dense();
    return entry_values(pattern, shape_of(values), values,
                        [&](auto *matrix, auto &out) { return xishu_softmax(matrix, &x, out); });
}

nb::object softmax_backward(nb::handle pattern, nb::handle result, nb::handle grad)
{
    const Dense x(pad(pattern, result), "the result"), y(pad(pattern, grad), "grad");
    return entry_values(pattern, shape_of(result), result, [&](auto *matrix, auto &out) {
        return xishu_softmax_backward(matrix, x, y, out);
    });
}

} // namespace

void bind_operators(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    const auto out = nb::arg("out") = nb::none();
    reductions = export_words(module, "REDUCTIONS",
                              {{"sum", XISHU_REDUCE_SUM},
                               {"mean", XISHU_REDUCE_MEAN},
                               {"max", XISHU_REDUCE_MAX},
                               {"min", XISHU_REDUCE_MIN}});
    activations = export_words(module, "ACTIVATIONS",
                               {{"relu", XISHU_ACTIVATION_RELU}, {"gelu", XISHU_ACTIVATION_GELU}});
    module.def("spmm_shape", spmm_shape);
    module.def("spmm", spmm<false>, given, optional, given, given, out);
    module.def("spmm_winners", spmm<true>, given, optional, given, given, given);
    module.def("spmm_backward", spmm_backward, given, optional, given, given, optional, given,
               given, given);
    module.def("linear", linear, given, optional, given, optional, out);
    module.def("spmm_fused", spmm_fused, given, optional, given, optional, given, optional, out);
    module.def("linear_fused", linear_fused, given, optional, given, optional, optional, out);
    module.def("sddmm", sddmm);
    module.def("sddmm_add", sddmm_add);
    module.def("row_sums", row_sums);
    module.def("softmax", softmax);
    module.def("softmax_backward", softmax_backward);
}
