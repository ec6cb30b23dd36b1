/* Changing a CSR-Block table in place: its values, and which rows it has. */
#include "block.hpp"

namespace
{

/* Either half of a gradient. */
xishu_block_entries entries_of(const Array &indices, const Array &values, const Array &of)
{
    const int64_t count = indices.with_type(ACL_INT64).shape[0];
    if (values.with_type(of.type).with_length(count).shape[1] != of.shape[1])
        fail(PyExc_ValueError, "the gradient's rows are not as wide as the table's");
    return {static_cast<int64_t *>(indices.data), values.data, count, count};
}

template <typename Work> void apply(nb::handle given, const Table &table, Work work)
{
    const auto open = [&](int i, int ndim) {
        return Array::contiguous_input(given[i], ndim, "the gradient");
    };
    const Array slots = open(0, 1), rows = open(1, 2), positions = open(2, 1), values = open(3, 1);
    const xishu_block_gradient gradient = {entries_of(slots, rows, table.dense),
                                           entries_of(positions, values, table.scattered)};
    run([&] { return work(&gradient); });
}

void update(nb::handle arrays, double alpha, nb::handle given)
{
    const Table table(arrays, Table::WRITE_VALUES);
    apply(given, table, [&](auto *gradient) { return xishu_block_update(table, alpha, gradient); });
}

void step(nb::handle arrays, nb::handle settings, nb::handle given)
{
    const Table table(arrays, Table::WRITE_VALUES);
    const Optimizer optimizer(settings, table);
    apply(given, table,
          [&](auto *gradient) { return xishu_block_step(table, gradient, optimizer); });
}

/* The slot for each index, as `work` reports it. */
template <typename Work> nb::object slots_of(nb::handle index_array, Work work)
{
    const Dense indices(index_array, "indices");
    nb::object result = empty({static_cast<int64_t>(nb::len(index_array))}, DTYPE("i8"));
    const Dense slots(result, "out", OUTPUT);
    run([&] { return work(indices, slots); });
    return result;
}

nb::object find(nb::handle arrays, nb::handle index_array)
{
    const Table table(arrays);
    return slots_of(index_array, [&](const Dense &indices, const Dense &slots) {
        return xishu_block_find(table, indices, slots);
    });
}

/* The table's dense array comes with its spare rows. */
nb::object insert(nb::handle arrays, nb::handle index_array, nb::handle row_array, bool replace)
{
    const Table table(arrays, Table::WRITE_ALL);
    const Dense rows(row_array, "rows");
    xishu_block_tensor tensor = *static_cast<const xishu_block_tensor *>(table);
    tensor.dense.rows = table.info().dense_rows;
    if (tensor.dense.rows > table.dense.shape[0])
        fail(PyExc_ValueError, "data[0] has fewer rows than meta is for");
    return slots_of(index_array, [&](const Dense &indices, const Dense &slots) {
        return xishu_block_insert(&tensor, table.dense.shape[0], indices, rows,
                                  replace ? XISHU_BLOCK_REPLACE : 0, slots);
    });
}

void remove_rows(nb::handle arrays, nb::handle index_array)
{
    const Table table(arrays, Table::WRITE_ALL);
    const Dense indices(index_array, "indices");
    run([&] { return xishu_block_remove(table, indices, nullptr); });
}

nb::object reindex(nb::handle arrays, int64_t room)
{
    const Table table(arrays);
    int64_t bytes;
    run([&] { return xishu_block_reindex_bytes(table, room, &bytes); });
    nb::object result = empty({bytes}, DTYPE("u1"), true);
    void *meta = Array::output(result, 1, "out").data;
    run([&] { return xishu_block_reindex(table, room, meta, bytes); });
    return result;
}

} // namespace

Optimizer::Optimizer(nb::handle given, const Table &table)
{
    view.rule = static_cast<xishu_step_rule>(nb::cast<int>(given[0]));
    view.rate = nb::cast<double>(given[1]);
    view.epsilon = nb::cast<double>(given[2]);
    view.seed = nb::cast<uint64_t>(given[5]);
    if (view.rule == XISHU_STEP_SGD)
        return;
    view.dense_sums = Array::contiguous_output(given[3], 2, "the optimiser's state").dense();
    view.dense_sums.col_stride = 1;
    view.scattered_sums = Array::contiguous_output(given[4], 1, "the optimiser's state")
                              .with_type(view.dense_sums.type)
                              .with_length(table.scattered.shape[0])
                              .data;
}

void bind_block_edits(nb::module_ &module)
{
    export_words(module, "STEP_RULES",
                 {{"sgd", XISHU_STEP_SGD},
                  {"adagrad", XISHU_STEP_ADAGRAD},
                  {"rowwise_adagrad", XISHU_STEP_ROWWISE_ADAGRAD}});
    module.attr("NO_SLOT") = int{XISHU_BLOCK_NO_SLOT};
    module.attr("SCATTERED") = int{XISHU_BLOCK_SCATTERED};
    module.def("block_update", update);
    module.def("block_step", step);
    module.def("block_find", find);
    module.def("block_insert", insert);
    module.def("block_remove", remove_rows);
    module.def("block_reindex", reindex);
}
