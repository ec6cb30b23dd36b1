/* CSR-Block. A table is the tuple (dense, scattered, meta), and a gradient the tuple (slots, rows,
 * positions, values). */
#ifndef XISHU_PYTHON_BLOCK_HPP
#define XISHU_PYTHON_BLOCK_HPP

#include "operand.hpp"
#include "results.hpp"

class Table
{
  public:
    enum Use { READ, WRITE_VALUES, WRITE_ALL };

    explicit Table(nb::handle arrays, Use use = READ);

    operator const xishu_block_tensor *() const
    {
        return &view;
    }

    xishu_block_info info() const;

    const Array dense, scattered, meta;
    const nb::object dtype; /* Of its operands and results. */

  private:
    xishu_block_tensor view;
};

/* From the tuple (rule, rate, epsilon, dense sums, scattered sums, seed). SGD's sums are None. */
class Optimizer
{
  public:
    Optimizer(nb::handle given, const Table &table);

    operator const xishu_block_optimizer *() const
    {
        return &view;
    }

  private:
    xishu_block_optimizer view = {};
};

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

void bind_block_edits(nb::module_ &module);
void bind_block_lookups(nb::module_ &module);

#endif
