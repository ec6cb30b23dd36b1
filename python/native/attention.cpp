/* Fused attention, with dot-product scores or, if `additive`, GAT's. */
#include <cmath>

#include "matrix.hpp"
#include "results.hpp"

namespace
{

/* Scores to add, [n] or [n, heads]; or else [n, width] or [n, heads, width]. None is NULL. */
class Heads
{
  public:
    Heads(nb::handle given, bool is_scores, const char *name, bool is_output = false)
    {
        if (given.is_none())
            return;
        const bool has_heads = !is_scores && shape_of(given).size() == 3;
        Array array = (is_output ? Array::output : Array::input)(
            given, has_heads ? 3 : Array::MATRIX_OR_COLUMN, name);
        if (has_heads) {
            std::swap(array.shape[0], array.shape[1]);
            std::swap(array.strides[0], array.strides[1]);
        }
        stack = has_heads ? array.stack() : xishu_single(array.dense());
        owner = array.owner;
    }

    operator const xishu_stack *() const
    {
        return owner ? &stack : nullptr;
    }

    operator const xishu_dense *() const
    {
        return owner ? &stack.first : nullptr;
    }

  private:
    nb::object owner;
    xishu_stack stack = {};
};

/* The result's shape. The library checks the sizes; it cannot see the number of dimensions. */
Sizes result_shape(nb::handle pattern, nb::handle q, nb::handle k, nb::handle v, bool additive)
{
    const Sizes qs = shape_of(q), ks = shape_of(k);
    Sizes shape = shape_of(v);
    if (shape.size() < 2 || shape.size() > 3 || qs.size() + additive != shape.size() ||
        ks.size() != qs.size())
        fail(PyExc_ValueError,
             additive ? "row_score, col_score and v must have shapes (m,), (n,) and (n, width), or "
                        "(m, heads), (n, heads) and (n, heads, width), not %R, %R and %R"
                      : "q, k and v must all be (rows, width) or all (rows, heads, width), but "
                        "have shapes %R, %R and %R",
             as_tuple(qs).ptr(), as_tuple(ks).ptr(), as_tuple(shape).ptr());
    shape[0] = Layout(pattern).rows;
    return shape;
}

/* What a call and its backward pass share. `factor` is the slope, or the scale, which may be None.
 */
struct Attention {
    Sizes shape;
    nb::object matrix, dtype;
    Heads q, k, v;
    double factor;
    xishu_dropout dropout;

    Attention(nb::handle pattern, nb::handle q_array, nb::handle k_array, nb::handle v_array,
              nb::handle seed, bool additive, nb::handle given_factor, double probability)
        : shape(result_shape(pattern, q_array, k_array, v_array, additive)),
          matrix(matrix_of(pattern)), dtype(v_array.attr(NAME("dtype"))),
          q(q_array, additive, additive ? "row_score" : "q"),
          k(k_array, additive, additive ? "col_score" : "k"), v(v_array, false, "v"),
          factor(given_factor.is_none()
                     ? 1 / std::sqrt(std::max(static_cast<double>(shape_of(q_array).back()), 1.0))
                     : nb::cast<double>(given_factor)),
          dropout{probability, seed.is_none() ? 0 : nb::cast<uint64_t>(seed.attr("item")())}
    {
    }
};

nb::object attention(nb::handle pattern, nb::handle q, nb::handle k, nb::handle v, nb::handle seed,
                     bool additive, nb::handle factor, double dropout)
{
    const Attention c(pattern, q, k, v, seed, additive, factor, dropout);
    nb::object result = empty(c.shape, c.dtype);
    const Heads out(result, false, "out", true);
    run([&, a = library_matrix(c.matrix)] {
        return additive ? xishu_graph_attention(a, c.q, c.k, c.v, c.factor, &c.dropout, out)
                        : xishu_attention(a, c.q, c.k, c.v, c.factor, &c.dropout, out);
    });
    return result;
}

/* The gradients of q, k and v. One that is not wanted is empty. */
nb::tuple attention_backward(nb::handle pattern, nb::handle q, nb::handle k, nb::handle v,
                             nb::handle seed, bool additive, nb::handle factor, double dropout,
                             nb::handle result, nb::handle grad_array, bool of_q, bool of_k,
                             bool of_v)
{
    const Attention c(pattern, q, k, v, seed, additive, factor, dropout);
    const auto like = [&](nb::handle x, bool wanted) {
        return empty(wanted ? shape_of(x) : Sizes{0}, c.dtype);
    };
    const nb::object to_q = like(q, of_q), to_k = like(k, of_k), to_v = like(v, of_v),
                     nothing = nb::none();
    const Heads out(result, false, "the result"), grad(grad_array, false, "grad"),
        grad_q(of_q ? to_q : nothing, additive, "out", true),
        grad_k(of_k ? to_k : nothing, additive, "out", true),
        grad_v(of_v ? to_v : nothing, false, "out", true);
    run([&, a = library_matrix(c.matrix)] {
        return additive ? xishu_graph_attention_backward(a, c.q, c.k, c.v, c.factor, &c.dropout,
                                                         out, grad, grad_q, grad_k, grad_v)
                        : xishu_attention_backward(a, c.q, c.k, c.v, c.factor, &c.dropout, out,
                                                   grad, grad_q, grad_k, grad_v);
    });
    return nb::make_tuple(to_q, to_k, to_v);
}

} // namespace

void bind_attention(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.def("attention", attention, given, given, given, given, optional, given, optional,
               given);
    module.def("attention_backward", attention_backward, given, given, given, given, optional,
               given, optional, given, given, given, given, given, given);
}
