/* What retrieve_mm does for scattered and absent rows, which the dense kernel skips. An item takes
 * one element of the output, and meets only the weights that a stored value does. */
#include "device/gemm/epilogue.h"

#include "device/table/columns.h"

KERNEL(XS_TABLE_ITEMS)
thin_rows(ARRAY(rows), ARRAY(directory), ARRAY(scattered), ARRAY(weights), ARRAY(bias), ARRAY(out),
          struct xs_thin_arguments x)
{
    const int64_t own = GROUP_X * XS_TABLE_ITEMS + ITEM, q = own / x.n, j = own % x.n;
    if (q >= x.t.queries)
        return;
    const struct xs_found_row row = AT(struct xs_found_row, rows)[q];
    if (row.count == XS_IS_DENSE)
        return;
    float total = 0;
    for (int64_t p = row.start; p < row.start + row.count; p++) {
        const int64_t i = column_at(AT(ulong, directory), &x.t, p);
        if (i < x.t.width)
            total = load_one(AT(char, scattered), x.type, p) *
                        load_one(AT(char, weights), x.type,
                                 i * x.weights_row_stride + j * x.weights_col_stride) +
                    total;
    }
    if (x.has_bias)
        total += load_one(AT(char, bias), x.type, j * x.bias_stride);
    store_one(AT(char, out), x.type, q * x.t.out_row_stride + j * x.t.out_col_stride,
              activate(total, x.activation));
}
