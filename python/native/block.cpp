/* CSR-Block. A table is the tuple (dense, scattered, meta). */
#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory>

#include "operand.hpp"
#include "results.hpp"

namespace
{

using Builder = std::unique_ptr<xishu_block_builder, decltype(&xishu_block_builder_free)>;

/* Rows may be padded, but each must be contiguous. */
Array dense_rows(nb::handle array, bool is_output)
{
    Array rows = (is_output ? Array::output : Array::input)(array, 2, "data[0]");
    if (rows.strides[1] == 1 || rows.shape[0] == 0 || rows.shape[1] <= 1)
        return rows;
    return (is_output ? Array::contiguous_output : Array::contiguous_input)(array, 2, "data[0]");
}

class Table
{
  public:
    explicit Table(nb::handle arrays, bool is_output = false)
        : dtype(arrays[0].attr(NAME("dtype"))), dense(dense_rows(arrays[0], is_output)),
          scattered((is_output ? Array::contiguous_output : Array::contiguous_input)(arrays[1], 1,
                                                                                     "data[1]")
                        .with_type(dense.type)),
          meta(Array::contiguous_input(arrays[2], 1, "meta").with_type(ACL_UINT8)),
          view{dense.dense(), scattered.data, scattered.shape[0], meta.data, meta.shape[0]}
    {
        /* NumPy leaves the strides that are never used arbitrary. */
        view.dense.col_stride = 1;
        if (view.dense.rows <= 1)
            view.dense.row_stride = view.dense.cols;
    }

    operator const xishu_block_tensor *() const
    {
        return &view;
    }

    const nb::object dtype;
    const Array dense, scattered, meta;

  private:
    xishu_block_tensor view;
};

/* A gradient is the tuple (slots, rows, positions, values). This opens either half. */
xishu_block_entries entries_of(const Array &indices, const Array &values, const Array &of)
{
    const int64_t count = indices.with_type(ACL_INT64).shape[0];
    if (values.with_type(of.type).with_length(count).shape[1] != of.shape[1])
        fail(PyExc_ValueError, "the gradient's rows are not as wide as the table's");
    return {static_cast<int64_t *>(indices.data), values.data, count, count};
}

/* The gradient that `work` writes, in as much room as `gradient` has capacity. */
template <typename Work>
nb::object new_gradient(const Table &table, xishu_block_gradient gradient, Work work)
{
    const auto room = [&](xishu_block_entries &entries, auto... width) {
        const nb::object indices = empty({entries.capacity}, DTYPE("i8")),
                         values = empty({entries.capacity, width...}, table.dtype);
        entries.indices = static_cast<int64_t *>(Array::output(indices, 1, "out").data);
        entries.values = Array::output(values, 1 + sizeof...(width), "out").data;
        return std::pair(indices, values);
    };
    const auto [slots, rows] = room(gradient.dense, table.dense.shape[1]);
    const auto [positions, values] = room(gradient.scattered);
    run([&] { return work(&gradient); });
    const nb::slice dense(gradient.dense.count), scattered(gradient.scattered.count);
    return nb::make_tuple(slots[dense], rows[dense], positions[scattered], values[scattered]);
}

xishu_block_shape table_shape(const Sizes &sizes)
{
    if (sizes.size() == 2)
        return {2, 1, sizes[0], sizes[1]};
    if (sizes.size() != 3)
        fail(PyExc_ValueError,
             "the shape has %zu dimensions; it must be [batch, rows, width] or [rows, width]",
             sizes.size());
    return {3, sizes[0], sizes[1], sizes[2]};
}

nb::dict describe(nb::handle meta_array)
{
    const Array meta = Array::contiguous_input(meta_array, 1, "meta").with_type(ACL_UINT8);
    xishu_block_info info;
    check(xishu_block_describe(meta.data, meta.shape[0], &info));
    const xishu_block_shape &shape = info.shape;
    nb::dict fields;
    fields["shape"] = shape.dimensions == 3 ? nb::make_tuple(shape.batch, shape.rows, shape.width)
                                            : nb::make_tuple(shape.rows, shape.width);
    fields["version"] = info.version;
    fields["block_size"] = info.block_size;
    fields["blocks"] = info.blocks;
    fields["dense_rows"] = info.dense_rows;
    fields["scattered_rows"] = info.scattered_rows;
    fields["scattered_values"] = info.scattered_values;
    return fields;
}

/* Runs `start`, which makes a builder and may then fail. */
template <typename Start> Builder new_builder(Start start)
{
    Builder builder(nullptr, xishu_block_builder_free);
    run([&] {
        xishu_block_builder *made = nullptr;
        const xishu_status status = start(&made);
        builder.reset(made);
        return status;
    });
    return builder;
}

nb::object build(const Builder &builder, nb::handle dtype)
{
    xishu_block_info info;
    run([&] { return xishu_block_builder_describe(builder.get(), &info); });
    nb::object arrays = nb::make_tuple(empty({info.dense_rows, info.shape.width}, dtype, true),
                                       empty({info.scattered_values}, dtype),
                                       empty({info.meta_bytes}, DTYPE("u1")));
    const Table table(arrays, OUTPUT);
    run([&] { return xishu_block_builder_write(builder.get(), table); });
    return arrays;
}

nb::object build_with(const Builder &builder, nb::handle index_array, nb::handle row_array,
                      unsigned flags)
{
    const Dense indices(index_array, "indices");
    const Array values = Array::input(row_array, 2, "rows");
    const xishu_dense rows = values.dense();
    flags |= XISHU_BLOCK_BORROW;
    run([&] { return xishu_block_builder_add(builder.get(), indices, &rows, flags); });
    return build(builder, row_array.attr("dtype"));
}

nb::object compress(nb::handle dense_array, const Sizes &sizes, int64_t block_size,
                    double threshold, bool automatic)
{
    const Dense dense(dense_array, "dense");
    const xishu_block_shape shape = table_shape(sizes);
    const xishu_block_options options = {block_size, threshold, automatic, {}};
    const Builder builder = new_builder(
        [&](auto **out) { return xishu_block_builder_from_dense(&shape, dense, &options, out); });
    return build(builder, dense_array.attr("dtype"));
}

nb::object compress_rows(nb::handle indices, nb::handle rows, const Sizes &sizes,
                         int64_t block_size)
{
    const aclDataType type = Array::input(rows, 2, "rows").type;
    const xishu_block_shape shape = table_shape(sizes);
    const xishu_block_options options = {block_size, 0, 0, {}};
    const Builder builder = new_builder(
        [&](auto **out) { return xishu_block_builder_create(&shape, type, &options, out); });
    return build_with(builder, indices, rows, 0);
}

Builder builder_over(const Table &table)
{
    return new_builder([&](auto **out) { return xishu_block_builder_from_tensor(table, out); });
}

nb::object insert_rows(nb::handle arrays, nb::handle indices, nb::handle rows, bool replace)
{
    const Table table(arrays);
    return build_with(builder_over(table), indices, rows, replace ? XISHU_BLOCK_REPLACE : 0);
}

/* The table between each two cuts of its first index, or else just the bytes of its values. */
nb::list split(nb::handle arrays, const Sizes &cuts, bool only_bytes)
{
    const Table table(arrays);
    const Builder builder = builder_over(table);
    nb::list parts;
    for (size_t i = 1; i < cuts.size(); i++) {
        xishu_block_info info;
        check(xishu_block_builder_select(builder.get(), cuts[i - 1], cuts[i]));
        run([&] { return xishu_block_builder_describe(builder.get(), &info); });
        parts.append(only_bytes ? nb::cast(info.data_bytes) : build(builder, table.dtype));
    }
    return parts;
}

void check_table(nb::handle arrays)
{
    const Table table(arrays);
    run([&] { return xishu_block_check(table); });
}

nb::object stored_rows(nb::handle arrays)
{
    check_table(arrays); /* Before a damaged header sizes the result. */
    const Table table(arrays);
    xishu_block_info info;
    check(xishu_block_describe(table.meta.data, table.meta.shape[0], &info));
    nb::object result =
        empty({info.dense_rows + info.scattered_rows, info.shape.dimensions - 1}, DTYPE("i8"));
    const Dense indices(result, "out", OUTPUT);
    run([&] { return xishu_block_stored_rows(table, indices); });
    return result;
}

void decompress(nb::handle arrays, nb::handle out_array)
{
    const Table table(arrays);
    const Dense out(out_array, "out", OUTPUT);
    run([&] { return xishu_block_decompress(table, out); });
}

nb::object decompress_backward(nb::handle arrays, nb::handle grad_array)
{
    const Table table(arrays);
    const Dense grad(grad_array, "grad");
    xishu_block_gradient all = {};
    all.dense.capacity = table.dense.shape[0];
    all.scattered.capacity = table.scattered.shape[0];
    return new_gradient(table, all, [&](xishu_block_gradient *stored) {
        return xishu_block_decompress_backward(table, grad, stored);
    });
}

void update(nb::handle arrays, double alpha, nb::handle given)
{
    const Table table(arrays, OUTPUT);
    const auto open = [&](int i, int ndim) {
        return Array::contiguous_input(given[i], ndim, "the gradient");
    };
    const Array slots = open(0, 1), rows = open(1, 2), positions = open(2, 1), values = open(3, 1);
    const xishu_block_gradient gradient = {entries_of(slots, rows, table.dense),
                                           entries_of(positions, values, table.scattered)};
    run([&] { return xishu_block_update(table, alpha, &gradient); });
}

nb::object mm(nb::handle row_array, nb::handle weight_array, nb::handle given)
{
    const Dense rows(row_array, "rows"), weights(weight_array, "weights");
    const Sizes shape = {shape_of(row_array).front(), shape_of(weight_array).back()};
    nb::object result =
        destination(shape, row_array.attr("dtype"), given, {row_array, weight_array});
    const Dense out(result, "out", OUTPUT);
    run([&] { return xishu_block_mm(rows, weights, out); });
    return result;
}

nb::object mm_backward(nb::handle row_array, nb::handle weight_array, nb::handle grad_array,
                       bool of_rows)
{
    const Dense rows(row_array, "rows"), weights(weight_array, "weights"), grad(grad_array, "grad");
    nb::object result =
        empty(shape_of(of_rows ? row_array : weight_array), row_array.attr("dtype"));
    const Dense out(result, "out", OUTPUT), none(nb::none(), "out");
    run([&] {
        return xishu_block_mm_backward(rows, weights, grad, of_rows ? out : none,
                                       of_rows ? none : out);
    });
    return result;
}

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

/* Rows at some indices, and what is done to them. Operands that its kind does not take are None. */
class Lookup
{
  public:
    Lookup(nb::handle table_arrays, nb::handle index_array, nb::handle operand_array,
           nb::handle bias_array, nb::handle offset_array, const char *name, double score_scale,
           bool has_last_offset)
        : arrays(nb::borrow(table_arrays)),
          given_operands(nb::make_tuple(index_array, operand_array, bias_array, offset_array)),
          table(arrays), kind(kind_named(name)), indices(index_array, "indices"),
          operand(operand_array, kind.operand), bias(as_row(bias_array, "bias"), "bias"),
          offsets(offset_array, "offsets"), scale(score_scale),
          rows(static_cast<int64_t>(nb::len(index_array))), width(table.dense.shape[1])
    {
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
                return xishu_block_retrieve_bag(table, indices, offsets, operand, kind.mode, out);
            return xishu_block_retrieve_attention(table, indices, offsets, operand, scale, out);
        });
        return deliver(result, given);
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
                return xishu_block_retrieve_bag_backward(table, indices, offsets, operand,
                                                         kind.mode, grad, stored, grad_operand);
            return xishu_block_retrieve_attention_backward(table, indices, offsets, operand, scale,
                                                           grad, stored, grad_operand);
        };
        if (!of_stored) {
            run([&] { return work(nullptr); });
            return nb::none();
        }
        return new_gradient(table, capacity(), work);
    }

    void update(nb::handle grad_array, double alpha) const
    {
        const Table target(arrays, OUTPUT);
        const Dense grad(grad_array, "grad");
        run([&] {
            return xishu_block_retrieve_bag_update(target, indices, offsets, operand, kind.mode,
                                                   grad, alpha);
        });
    }

    /* It checks the indices too. */
    xishu_block_gradient capacity() const
    {
        xishu_block_gradient gradient = {};
        run([&] { return xishu_block_gradient_capacity(table, indices, &gradient); });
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
};

} // namespace

void bind_block(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    const auto absent = nb::arg() = nb::none();
    module.def("block_describe", describe);
    module.def("block_check", check_table);
    module.def("block_compress", compress);
    module.def("block_compress_rows", compress_rows);
    module.def("block_insert_rows", insert_rows);
    module.def("block_split", split);
    module.def("block_stored_rows", stored_rows);
    module.def("block_decompress", decompress);
    module.def("block_decompress_backward", decompress_backward);
    module.def("block_update", update);
    module.def("block_mm", mm, given, given, optional);
    module.def("block_mm_backward", mm_backward);
    using nb::handle;
    nb::class_<Lookup>(module, "Lookup")
        .def(nb::init<handle, handle, handle, handle, handle, const char *, double, bool>(), given,
             given, absent, absent, absent, nb::arg() = "rows", nb::arg() = 1.0, nb::arg() = false)
        .def("check", [](const Lookup &lookup) { lookup.capacity(); })
        .def("forward", &Lookup::forward, absent)
        .def("backward", &Lookup::backward, given, nb::arg() = true, absent, absent)
        .def("update", &Lookup::update);
}
