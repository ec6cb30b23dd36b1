/* Finds each query's row, as docs/csr-block-format.md says. Nothing in the index is trusted. */
#include "device/common/bits.h"

#include "device/gemm/arguments.h"
#include "device/table/arguments.h"

enum { BIN_ENTRIES = 5 };
#define REMOVED 0xFFFFFFFF

struct bin {
    ulong tags[BIN_ENTRIES];
    uint slots[BIN_ENTRIES], passed;
};

/* Each of these returns the faults that it met. An absent row leaves *row alone. */

FUNCTION int take_slot(const struct xs_table_arguments *t, ulong slot, struct xs_found_row *row)
{
    if (slot >= (ulong)t->dense_rows)
        return XS_META_IS_DAMAGED;
    row->start = (int64_t)slot * t->dense_row_stride;
    row->count = XS_IS_DENSE;
    return 0;
}

FUNCTION int search_pages(const GLOBAL ulong *directory, const struct xs_table_arguments *t,
                          ulong id, struct xs_found_row *row)
{
    const ulong key = id / 64, bucket = (key - t->first_key) >> t->shift, bit = (ulong)1 << id % 64;
    if (key < (ulong)t->first_key || bucket >= (ulong)t->buckets)
        return 0;
    ulong lo = directory[bucket], hi = directory[bucket + 1];
    if (lo > hi || hi > (ulong)t->pages)
        return XS_META_IS_DAMAGED;
    while (hi - lo > 1) {
        const ulong middle = lo + (hi - lo) / 2;
        if (directory[t->keys + middle] <= key)
            lo = middle;
        else
            hi = middle;
    }
    if (lo == hi || directory[t->keys + lo] != key)
        return 0;

    const GLOBAL ulong *record = directory + t->records + 4 * lo;
    if (record[0] & bit)
        return take_slot(t, record[2] + popcount(record[0] & (bit - 1)), row);
    if (record[1] & bit) {
        const ulong number = record[3] + popcount(record[1] & (bit - 1));
        if (number >= (ulong)t->scattered_rows)
            return XS_META_IS_DAMAGED;
        lo = directory[t->offsets + number];
        hi = directory[t->offsets + number + 1];
        if (lo >= hi || hi > (ulong)t->scattered_values || hi - lo > (ulong)t->width)
            return XS_META_IS_DAMAGED;
        row->start = (int64_t)lo;
        row->count = (int64_t)(hi - lo);
    }
    return 0;
}

/* An entry in the bins overrides the pages. */
FUNCTION int find(const GLOBAL ulong *directory, const struct xs_table_arguments *t, ulong id,
                  struct xs_found_row *row)
{
    const GLOBAL struct bin *bins = (const GLOBAL struct bin *)(directory + t->bins);
    const ulong golden = 0x9E3779B97F4A7C15, once = id * golden, count = (ulong)t->bin_count;
    ulong at = ((once ^ once >> 32) * golden >> 32) * count >> 32;
    for (ulong tried = 0; tried < count; tried++) {
        const GLOBAL struct bin *bin = bins + at;
        for (int e = 0; e < BIN_ENTRIES; e++)
            if (bin->tags[e] == id + 1)
                return bin->slots[e] == REMOVED ? 0 : take_slot(t, bin->slots[e], row);
        if (bin->passed == 0)
            break;
        at = at + 1 < count ? at + 1 : 0;
    }
    return search_pages(directory, t, id, row);
}

KERNEL(XS_TABLE_ITEMS)
locate(ARRAY(indices), ARRAY(directory), ARRAY(rows), ARRAY(fault), struct xs_table_arguments t)
{
    const int64_t q = GROUP_X * XS_TABLE_ITEMS + ITEM, at = q * t.index_row_stride;
    if (q >= t.queries)
        return;
    const ulong batch = t.index_cols == 2 ? index_at(AT(char, indices), t.index_is_wide, at) : 0;
    const ulong row =
        index_at(AT(char, indices), t.index_is_wide, at + (t.index_cols - 1) * t.index_col_stride);
    struct xs_found_row found = {0, 0};
    const int faults = batch < (ulong)t.batch && row < (ulong)t.rows
                           ? find(AT(ulong, directory), &t, batch * t.rows + row, &found)
                           : XS_INDEX_IS_OUTSIDE;
    AT(struct xs_found_row, rows)[q] = found;
    if (faults)
        atomic_or(AT(int, fault), faults);
}
