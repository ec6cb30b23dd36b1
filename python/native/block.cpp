/* CSR-Block. A table is the tuple (dense, scattered, meta), and results are given. */
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "operand.hpp"

namespace
{

using Counts = std::pair<int64_t, int64_t>; /* Of dense rows, and of scattered values. */
using Shape = std::vector<int64_t>;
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
        : dense(dense_rows(arrays[0], is_output)),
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

    const Array dense, scattered, meta;

  private:
    xishu_block_tensor view;
};

/* The tuple (slots, rows, positions, values), or None. */
class Gradient
{
  public:
    Gradient(const Table &table, nb::handle arrays, bool is_output = true)
    {
        if (arrays.is_none())
            return;
        view.dense = entries(arrays[0], arrays[1], table.dense, 2, is_output);
        view.scattered = entries(arrays[2], arrays[3], table.scattered, 1, is_output);
    }

    operator xishu_block_gradient *()
    {
        return owners.empty() ? nullptr : &view;
    }

    Counts counts() const
    {
        return {view.dense.count, view.scattered.count};
    }

  private:
    std::vector<nb::object> owners;
    xishu_block_gradient view = {};

    xishu_block_entries entries(nb::handle index_array, nb::handle value_array, const Array &of,
                                int ndim, bool is_output)
    {
        const auto open = is_output ? Array::contiguous_output : Array::contiguous_input;
        const Array indices = open(index_array, 1, "the gradient's indices").with_type(ACL_INT64);
        const int64_t count = indices.shape[0];
        const Array values =
            open(value_array, ndim, "the gradient").with_type(of.type).with_length(count);
        if (values.shape[1] != of.shape[1])
            fail(PyExc_ValueError, "the gradient's rows are not as wide as the table's");
        owners.insert(owners.end(), {indices.owner, values.owner});
        return {static_cast<int64_t *>(indices.data), values.data, count, count};
    }
};

xishu_block_shape shape_of(const Shape &sizes)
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

/* `start` makes a builder and gives it its rows. `allocate` makes a table of the sizes given. */
template <typename Start> nb::object build(nb::handle allocate, Start start)
{
    Builder builder(nullptr, xishu_block_builder_free);
    xishu_block_info info;
    run([&] {
        xishu_block_builder *made = nullptr;
        const xishu_status status = start(&made);
        builder.reset(made);
        return status == XISHU_OK ? xishu_block_builder_describe(made, &info) : status;
    });
    nb::object arrays =
        allocate(info.dense_rows, info.shape.width, info.scattered_values, info.meta_bytes);
    const Table table(arrays, OUTPUT);
    run([&] { return xishu_block_builder_write(builder.get(), table); });
    return arrays;
}

nb::object compress(nb::handle dense_array, const Shape &sizes, int64_t block_size,
                    double threshold, bool automatic, nb::handle allocate)
{
    const Dense dense(dense_array, "dense");
    const xishu_block_shape shape = shape_of(sizes);
    const xishu_block_options options = {block_size, threshold, automatic, {}};
    return build(allocate, [&](xishu_block_builder **out) {
        return xishu_block_builder_from_dense(&shape, dense, &options, out);
    });
}

nb::object compress_rows(nb::handle index_array, nb::handle row_array, const Shape &sizes,
                         int64_t block_size, nb::handle allocate)
{
    const Dense indices(index_array, "indices");
    const Array values = Array::input(row_array, 2, "rows");
    const xishu_dense rows = values.dense();
    const xishu_block_shape shape = shape_of(sizes);
    const xishu_block_options options = {block_size, 0, 0, {}};
    return build(allocate, [&](xishu_block_builder **out) {
        const xishu_status status = xishu_block_builder_create(&shape, rows.type, &options, out);
        return status == XISHU_OK
                   ? xishu_block_builder_add(*out, indices, &rows, XISHU_BLOCK_BORROW)
                   : status;
    });
}

nb::object insert_rows(nb::handle arrays, nb::handle index_array, nb::handle row_array,
                       bool replace, nb::handle allocate)
{
    const Table table(arrays);
    const Dense indices(index_array, "indices"), rows(row_array, "rows");
    const unsigned flags = XISHU_BLOCK_BORROW | (replace ? XISHU_BLOCK_REPLACE : 0);
    return build(allocate, [&](xishu_block_builder **out) {
        const xishu_status status = xishu_block_builder_from_tensor(table, out);
        return status == XISHU_OK ? xishu_block_builder_add(*out, indices, rows, flags) : status;
    });
}

void check_table(nb::handle arrays)
{
    const Table table(arrays);
    run([&] { return xishu_block_check(table); });
}

template <auto *write> void read_all(nb::handle arrays, nb::handle out_array)
{
    const Table table(arrays);
    const Dense out(out_array, "out", OUTPUT);
    run([&] { return write(table, out); });
}

Counts gradient_capacity(nb::handle arrays, nb::handle index_array)
{
    const Table table(arrays);
    const Dense indices(index_array, "indices");
    xishu_block_gradient gradient = {};
    run([&] { return xishu_block_gradient_capacity(table, indices, &gradient); });
    return {gradient.dense.capacity, gradient.scattered.capacity};
}

void update(nb::handle arrays, double alpha, nb::handle gradient_arrays)
{
    const Table table(arrays, OUTPUT);
    Gradient gradient(table, gradient_arrays, false);
    run([&] { return xishu_block_update(table, alpha, gradient); });
}

void mm(nb::handle row_array, nb::handle weight_array, nb::handle out_array)
{
    const Dense rows(row_array, "rows"), weights(weight_array, "weights"),
        out(out_array, "out", OUTPUT);
    run([&] { return xishu_block_mm(rows, weights, out); });
}

void mm_backward(nb::handle row_array, nb::handle weight_array, nb::handle grad_array,
                 nb::handle grad_row_array, nb::handle grad_weight_array)
{
    const Dense rows(row_array, "rows"), weights(weight_array, "weights"), grad(grad_array, "grad");
    const Dense grad_rows(grad_row_array, "out", OUTPUT),
        grad_weights(grad_weight_array, "out", OUTPUT);
    run([&] { return xishu_block_mm_backward(rows, weights, grad, grad_rows, grad_weights); });
}

/* Runs work(table, indices, out). */
template <typename Work>
void forward(nb::handle arrays, nb::handle index_array, nb::handle out_array, Work work)
{
    const Table table(arrays);
    const Dense indices(index_array, "indices"), out(out_array, "out", OUTPUT);
    run([&] { return work(table, indices, out); });
}

/* Runs work(table, indices, grad, stored). */
template <typename Work>
Counts backward(nb::handle arrays, nb::handle index_array, nb::handle grad_array,
                nb::handle stored_arrays, Work work)
{
    const Table table(arrays);
    const Dense indices(index_array, "indices"), grad(grad_array, "grad");
    Gradient stored(table, stored_arrays);
    run([&] { return work(table, indices, grad, stored); });
    return stored.counts();
}

Counts decompress_backward(nb::handle arrays, nb::handle grad, nb::handle stored)
{
    return backward(arrays, nb::none(), grad, stored, [](auto &t, auto &, auto &g, auto &s) {
        return xishu_block_decompress_backward(t, g, s);
    });
}

void retrieve(nb::handle arrays, nb::handle indices, nb::handle out)
{
    forward(arrays, indices, out, xishu_block_retrieve);
}

Counts retrieve_backward(nb::handle arrays, nb::handle indices, nb::handle grad, nb::handle stored)
{
    return backward(arrays, indices, grad, stored, xishu_block_retrieve_backward);
}

/* A vector, or None, as the one row that the library takes. */
nb::object as_row(nb::handle vector)
{
    return vector.is_none() ? nb::none() : nb::object(vector[nb::handle(Py_None)]);
}

void retrieve_mm(nb::handle arrays, nb::handle indices, nb::handle weight_array,
                 nb::handle bias_array, int activation, nb::handle out)
{
    const Dense weights(weight_array, "weights"), bias(as_row(bias_array), "bias");
    const auto kind = static_cast<xishu_activation>(activation);
    forward(arrays, indices, out, [&](auto &t, auto &i, auto &o) {
        return xishu_block_retrieve_mm(t, i, weights, bias, kind, o);
    });
}

Counts retrieve_mm_backward(nb::handle arrays, nb::handle indices, nb::handle weight_array,
                            nb::handle bias_array, int activation, nb::handle grad,
                            nb::handle stored, nb::handle grad_weight_array,
                            nb::handle grad_bias_array)
{
    const Dense weights(weight_array, "weights"), bias(as_row(bias_array), "bias");
    const Dense grad_weights(grad_weight_array, "out", OUTPUT),
        grad_bias(as_row(grad_bias_array), "out", OUTPUT);
    const auto kind = static_cast<xishu_activation>(activation);
    return backward(arrays, indices, grad, stored, [&](auto &t, auto &i, auto &g, auto &s) {
        return xishu_block_retrieve_mm_backward(t, i, weights, bias, kind, g, s, grad_weights,
                                                grad_bias);
    });
}

/* The library would take either number of offsets for these bags. */
Dense bag_offsets(nb::handle offsets, bool has_last, nb::handle result)
{
    Array::input(offsets, 1, "offsets")
        .with_length(static_cast<int64_t>(nb::len(result)) + has_last);
    return {offsets, "offsets"};
}

void retrieve_bag(nb::handle arrays, nb::handle indices, nb::handle weight_array,
                  nb::handle offset_array, int mode, bool has_last_offset, nb::handle out)
{
    const Dense weights(weight_array, "per_sample_weights"),
        offsets = bag_offsets(offset_array, has_last_offset, out);
    const auto kind = static_cast<xishu_bag_mode>(mode);
    forward(arrays, indices, out, [&](auto &t, auto &i, auto &o) {
        return xishu_block_retrieve_bag(t, i, offsets, weights, kind, o);
    });
}

Counts retrieve_bag_backward(nb::handle arrays, nb::handle indices, nb::handle weight_array,
                             nb::handle offset_array, int mode, bool has_last_offset,
                             nb::handle grad, nb::handle stored, nb::handle grad_weight_array)
{
    const Dense weights(weight_array, "per_sample_weights"),
        offsets = bag_offsets(offset_array, has_last_offset, grad);
    const Dense grad_weights(grad_weight_array, "out", OUTPUT);
    const auto kind = static_cast<xishu_bag_mode>(mode);
    return backward(arrays, indices, grad, stored, [&](auto &t, auto &i, auto &g, auto &s) {
        return xishu_block_retrieve_bag_backward(t, i, offsets, weights, kind, g, s, grad_weights);
    });
}

void retrieve_bag_update(nb::handle arrays, nb::handle index_array, nb::handle weight_array,
                         nb::handle offset_array, int mode, nb::handle grad_array, double alpha)
{
    const Table table(arrays, OUTPUT);
    const Dense indices(index_array, "indices"), weights(weight_array, "per_sample_weights");
    const Dense offsets(offset_array, "offsets"), grad(grad_array, "grad");
    const auto kind = static_cast<xishu_bag_mode>(mode);
    run([&] {
        return xishu_block_retrieve_bag_update(table, indices, offsets, weights, kind, grad, alpha);
    });
}

void retrieve_attention(nb::handle arrays, nb::handle indices, nb::handle query_array,
                        nb::handle offset_array, double scale, nb::handle out)
{
    const Dense queries(query_array, "queries"), offsets(offset_array, "offsets");
    forward(arrays, indices, out, [&](auto &t, auto &i, auto &o) {
        return xishu_block_retrieve_attention(t, i, offsets, queries, scale, o);
    });
}

Counts retrieve_attention_backward(nb::handle arrays, nb::handle indices, nb::handle query_array,
                                   nb::handle offset_array, double scale, nb::handle grad,
                                   nb::handle stored, nb::handle grad_query_array)
{
    const Dense queries(query_array, "queries"), offsets(offset_array, "offsets");
    const Dense grad_queries(grad_query_array, "out", OUTPUT);
    return backward(arrays, indices, grad, stored, [&](auto &t, auto &i, auto &g, auto &s) {
        return xishu_block_retrieve_attention_backward(t, i, offsets, queries, scale, g, s,
                                                       grad_queries);
    });
}

} // namespace

void bind_block(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.def("block_describe", describe);
    module.def("block_check", check_table);
    module.def("block_compress", compress);
    module.def("block_compress_rows", compress_rows);
    module.def("block_insert_rows", insert_rows);
    module.def("block_stored_rows", read_all<xishu_block_stored_rows>);
    module.def("block_decompress", read_all<xishu_block_decompress>);
    module.def("block_decompress_backward", decompress_backward);
    module.def("block_gradient_capacity", gradient_capacity);
    module.def("block_update", update);
    module.def("block_mm", mm);
    module.def("block_mm_backward", mm_backward, given, given, given, optional, optional);
    module.def("block_retrieve", retrieve);
    module.def("block_retrieve_backward", retrieve_backward, given, given, given, optional);
    module.def("block_retrieve_mm", retrieve_mm, given, given, given, optional, given, given);
    module.def("block_retrieve_mm_backward", retrieve_mm_backward, given, given, given, optional,
               given, given, optional, optional, optional);
    module.def("block_retrieve_bag", retrieve_bag, given, given, optional, given, given, given,
               given);
    module.def("block_retrieve_bag_backward", retrieve_bag_backward, given, given, optional, given,
               given, given, given, optional, optional);
    module.def("block_retrieve_bag_update", retrieve_bag_update, given, given, optional, given,
               given, given, given);
    module.def("block_retrieve_attention", retrieve_attention);
    module.def("block_retrieve_attention_backward", retrieve_attention_backward, given, given,
               given, given, given, given, optional, optional);
}
