/* Building CSR-Block tables, and whatever concerns the whole of one. */
#include "block.hpp"

#include <nanobind/stl/vector.h>

#include <memory>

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

Array flat(nb::handle array, bool is_output, const char *name)
{
    return (is_output ? Array::contiguous_output : Array::contiguous_input)(array, 1, name);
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
    fields["free_slots"] = info.free_slots;
    fields["room"] = info.room;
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

nb::object build(const Builder &builder, nb::handle dtype, bool is_int8 = false)
{
    xishu_block_info info;
    run([&] { return xishu_block_builder_describe(builder.get(), &info); });
    const int64_t columns = info.shape.width + (is_int8 ? XISHU_BLOCK_INT8_TRAILER : 0);
    nb::object arrays = nb::make_tuple(
        empty({info.dense_rows, columns}, is_int8 ? DTYPE("i1") : dtype, true),
        empty({info.scattered_values}, dtype), empty({info.meta_bytes}, DTYPE("u1"), true));
    const Table table(arrays, Table::WRITE_ALL);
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
        parts.append(only_bytes ? nb::cast(info.data_bytes)
                                : build(builder, table.dtype, table.dense.type == ACL_INT8));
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
    const xishu_block_info info = table.info();
    nb::object result =
        empty({info.dense_rows - info.free_slots + info.scattered_rows, info.shape.dimensions - 1},
              DTYPE("i8"));
    const Dense indices(result, "out", OUTPUT);
    run([&] { return xishu_block_stored_rows(table, indices); });
    return result;
}

nb::object quantize(nb::handle arrays)
{
    const Table table(arrays);
    nb::object result = empty(
        {table.dense.shape[0], table.dense.shape[1] + XISHU_BLOCK_INT8_TRAILER}, DTYPE("i1"), true);
    const Dense out(result, "out", OUTPUT);
    run([&] { return xishu_block_quantize(table, out); });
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

} // namespace

Table::Table(nb::handle arrays, Use use)
    : dense(dense_rows(arrays[0], use != READ)),
      scattered(flat(arrays[1], use != READ, "data[1]")
                    .with_type(dense.type == ACL_INT8 ? ACL_FLOAT : dense.type)),
      meta(flat(arrays[2], use == WRITE_ALL, "meta").with_type(ACL_UINT8)),
      dtype(arrays[dense.type == ACL_INT8 ? 1 : 0].attr(NAME("dtype"))), view{dense.dense(),
                                                                              scattered.data,
                                                                              scattered.shape[0],
                                                                              meta.data,
                                                                              meta.shape[0]}
{
    /* NumPy leaves the strides that are never used arbitrary. */
    view.dense.col_stride = 1;
    if (view.dense.rows <= 1)
        view.dense.row_stride = view.dense.cols;
}

xishu_block_info Table::info() const
{
    xishu_block_info found;
    check(xishu_block_describe(meta.data, meta.shape[0], &found));
    return found;
}

void bind_block(nb::module_ &module)
{
    const auto given = nb::arg();
    const auto optional = nb::arg().none();
    module.def("block_describe", describe);
    module.def("block_check", check_table);
    module.def("block_compress", compress);
    module.def("block_compress_rows", compress_rows);
    module.def("block_insert_rows", insert_rows);
    module.def("block_split", split);
    module.def("block_stored_rows", stored_rows);
    module.def("block_decompress", decompress);
    module.def("block_decompress_backward", decompress_backward);
    module.def("block_quantize", quantize);
    module.attr("BLOCK_INT8_TRAILER") = int{XISHU_BLOCK_INT8_TRAILER};
    module.def("block_mm", mm, given, given, optional);
    module.def("block_mm_backward", mm_backward);
    bind_block_edits(module);
    bind_block_lookups(module);
}
