/* Copies the rows that were found, bit for bit. A team takes a row. */
#include "device/common/bits.h"

#include "device/gemm/arguments.h"
#include "device/table/columns.h"

KERNEL(XS_TABLE_ITEMS)
retrieve(ARRAY(rows), ARRAY(directory), ARRAY(dense), ARRAY(scattered), ARRAY(out),
         struct xs_table_arguments t)
{
    const int shift = (int)t.team_shift, team = 1 << shift, lane = ITEM & (team - 1);
    const int size = (int)t.value_size;
    const int64_t q = (GROUP_X * XS_TABLE_ITEMS + ITEM) >> shift;
    GLOBAL char *out = AT(char, out) + q * t.out_row_stride * size;
    struct xs_found_row row = {0, 0};
    if (q < t.queries) {
        row = AT(struct xs_found_row, rows)[q];
        const GLOBAL char *from = AT(char, dense) + row.start * size;
        for (int64_t i = lane; i < t.aligned_width * size / 16; i += team) {
            uint4 bits = SPLAT(uint4, 0U);
            if (row.count == XS_IS_DENSE)
                bits = ((const GLOBAL uint4 *)from)[i];
            ((GLOBAL uint4 *)out)[i] = bits;
        }
        for (int64_t j = t.aligned_width + lane; j < t.width; j += team) {
            if (row.count == XS_IS_DENSE)
                move_bits(out, j * t.out_col_stride, from, j, size);
            else
                clear_bits(out, j * t.out_col_stride, size);
        }
    }
    GLOBAL_BARRIER();
    for (int64_t p = row.start + lane; p < row.start + row.count; p += team) {
        const int64_t j = column_at(AT(ulong, directory), &t, p);
        if (j < t.width)
            move_bits(out, j * t.out_col_stride, AT(char, scattered), p, size);
    }
}
