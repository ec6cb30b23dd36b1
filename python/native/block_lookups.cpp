/* Every lookup in a CSR-Block table, as one class. */
#include <algorithm>
#include <cstring>
#include <deque>

#include "block.hpp"

namespace
{

enum Family { ROWS, PRODUCT, BAG, ATTENTION };

const struct Kind {
    const char *name;
    Family family;
    const char *operand;
    xishu_activation activation = XISHU_ACTIVATION_NONE;
    xishu_bag_mode mode = XISHU_BAG_SUM;
} kinds[] = {{"rows", ROWS, "operand"},
             {"linear", PRODUCT, "weights"},
             {"relu", PRODUCT, "weights", XISHU_ACTIVATION_RELU},
             {"gelu", PRODUCT, "weights", XISHU_ACTIVATION_GELU},
             {"sum", BAG, "per_sample_weights"},
             {"mean", BAG, "per_sample_weights", XISHU_ACTIVATION_NONE, XISHU_BAG_MEAN},
             {"max", BAG, "per_sample_weights", XISHU_ACTIVATION_NONE, XISHU_BAG_MAX},
             {"attention", ATTENTION, "queries"}};

const Kind &kind_named(const char *name)
{
    for (const Kind &kind : kinds)
        if (strcmp(kind.name, name) == 0)
            return kind;
    fail(PyExc_ValueError, "there is no lookup called '%s'", name);
}

/* A vector, or None, as the one row that the library takes. */
nb::object as_row(nb::handle vector, const char *name)
{
    if (vector.is_none())
        return nb::none();
    Array::input(vector, 1, name);
    return vector[nb::handle(Py_None)];
}

/* Rows at some indices, and what is done to them. Operands that its kind does not take are None.
 * A negative `padding_row` stands for none. */
class Lookup
{
  public:
    Lookup(nb::handle table_arrays, nb::handle index_array, nb::handle operand_array,
           nb::handle bias_array, nb::handle offset_array, const char *name, double score_scale,
           bool has_last_offset, int64_t padding_row)
        : arrays(nb::borrow(table_arrays)),
          given_operands(nb::make_tuple(index_array, operand_array, bias_array, offset_array)),
          table(arrays), kind(kind_named(name)), indices(index_array, "indices"),
          operand(operand_array, kind.operand), bias(as_row(bias_array, "bias"), "bias"),
          offsets(offset_array, "offsets"), scale(score_scale),
          rows(static_cast<int64_t>(nb::len(index_array))), width(table.dense.shape[1])
    {
        bags = {indices, offsets, operand, kind.mode, padding_row >= 0, padding_row, {}};
        if (table.dense.type == ACL_INT8)
            width = table.info().shape.width;
        if (kind.family == BAG || kind.family == ATTENTION)
            rows = Array::input(offset_array, 1, "offsets").shape[0] - has_last_offset;
        if (rows < 0)
            fail(PyExc_ValueError, "offsets is empty, so it cannot include the last offset");
        if (kind.family == PRODUCT)
            width = Array::input(operand_array, 2, kind.operand).shape[1];
        else if (kind.family == ATTENTION)
            rows = Array::input(operand_array, 2, kind.operand).shape[0];
        else if (!operand_array.is_none())
            Array::input(operand_array, 1, kind.operand);
    }

    nb::object forward(nb::handle given) const
    {
        std::vector<nb::handle> inputs = {arrays[0], arrays[1], arrays[2]};
        for (const nb::handle x : given_operands)
            inputs.push_back(x);
        nb::object result = destination({rows, width}, table.dtype, given, inputs);
        const Dense out(result, "out", OUTPUT);
        run([&] {
            if (kind.family == ROWS)
                return xishu_block_retrieve(table, indices, out);
            if (kind.family == PRODUCT)
                return xishu_block_retrieve_mm(table, indices, operand, bias, kind.activation, out);
            if (kind.family == BAG)
                return xishu_block_pool(table, &bags, out);
            return xishu_block_retrieve_attention(table, indices, offsets, operand, scale, out);
        });
        return deliver(result, given);
    }

    /* Each layer is (weight, bias, the kind of product), with the tensors of a Linear. */
    nb::object mlp(const nb::list &given) const
    {
        nb::list views;
        std::deque<Dense> operands; /* Which never moves them. */
        std::vector<xishu_block_layer> layers;
        int64_t outputs = width;
        for (const nb::handle layer : given) {
            const nb::object matrix = brief_view(layer[0]).attr(NAME("T")),
                             row = as_row(brief_view(layer[1]), "bias");
            views.append(nb::make_tuple(matrix, row));
            outputs = Array::input(matrix, 2, "weights").shape[1];
            const Dense &weights = operands.emplace_back(matrix, "weights");
            layers.push_back({weights, operands.emplace_back(row, "bias"),
                              kind_named(nb::str(layer[2]).c_str()).activation});
        }
        nb::object result = empty({rows, outputs}, table.dtype);
        const Dense out(result, "out", OUTPUT);
        run([&] {
            return xishu_block_pool_mlp(table, &bags, layers.data(),
                                        static_cast<int64_t>(layers.size()), out);
        });
        return result;
    }

    nb::object backward(nb::handle grad_array, bool of_stored, nb::handle grad_operand_array,
                        nb::handle grad_bias_array) const
    {
        const Dense grad(grad_array, "grad"), grad_operand(grad_operand_array, "out", OUTPUT),
            grad_bias(as_row(grad_bias_array, "out"), "out", OUTPUT);
        const auto work = [&](xishu_block_gradient *stored) {
            if (kind.family == ROWS)
                return xishu_block_retrieve_backward(table, indices, grad, stored);
            if (kind.family == PRODUCT)
                return xishu_block_retrieve_mm_backward(table, indices, operand, bias,
                                                        kind.activation, grad, stored, grad_operand,
                                                        grad_bias);
            if (kind.family == BAG)
                return xishu_block_pool_backward(table, &bags, grad, stored, grad_operand);
            return xishu_block_retrieve_attention_backward(table, indices, offsets, operand, scale,
                                                           grad, stored, grad_operand);
        };
        if (!of_stored) {
            run([&] { return work(nullptr); });
            return nb::none();
        }
        return new_gradient(table, capacity(), work);
    }

    void step(nb::handle grad_array, nb::handle settings) const
    {
        const Table target(arrays, Table::WRITE_VALUES);
        const Optimizer optimizer(settings, target);
        const Dense grad(grad_array, "grad");
        run([&] { return xishu_block_pool_step(target, &bags, grad, optimizer); });
    }

    /* It checks the indices too, up to the last offset. */
    xishu_block_gradient capacity() const
    {
        const nb::handle offset_array = given_operands[3];
        xishu_dense used = *static_cast<const xishu_dense *>(indices);
        if (!offset_array.is_none() && static_cast<int64_t>(nb::len(offset_array)) > rows)
            used.rows =
                std::clamp(nb::cast<int64_t>(offset_array.attr("item")(-1)), int64_t{0}, used.rows);
        xishu_block_gradient gradient = {};
        run([&] { return xishu_block_gradient_capacity(table, &used, &gradient); });
        return gradient;
    }

  private:
    const nb::object arrays;
    const nb::tuple given_operands;
    const Table table;
    const Kind &kind;
    const Dense indices, operand, bias, offsets;
    const double scale;
    int64_t rows, width;
    xishu_block_bags bags;
};

} // namespace

void bind_block_lookups(nb::module_ &module)
{
    using nb::handle;
    const auto given = nb::arg();
    const auto absent = nb::arg() = nb::none();
    nb::class_<Lookup>(module, "Lookup")
        .def(
            nb::init<handle, handle, handle, handle, handle, const char *, double, bool, int64_t>(),
            given, given, absent, absent, absent, nb::arg() = "rows", nb::arg() = 1.0,
            nb::arg() = false, nb::arg() = -1)
        .def("check", [](const Lookup &lookup) { lookup.capacity(); })
        .def("forward", &Lookup::forward, absent)
        .def("mlp", &Lookup::mlp)
        .def("backward", &Lookup::backward, given, nb::arg() = true, absent, absent)
        .def("step", &Lookup::step);
}
