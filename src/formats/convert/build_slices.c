/* Sliced ELL. */
#include "formats/convert/builders.h"
#include "formats/values.h"

static int64_t longest_row(const struct xs_sparse *csr, int64_t first, int64_t height)
{
    int64_t longest = 0;
    for (int64_t i = first; i < xs_min(first + height, csr->rows); i++)
        longest = xs_max(longest, xs_index(csr->outer, i + 1) - xs_index(csr->outer, i));
    return longest;
}

struct xs_census xs_count_slots(const struct xs_sparse *csr, int64_t slice_rows)
{
    int64_t steps = 0;
    for (int64_t first = 0; first < csr->rows; first += slice_rows)
        steps += longest_row(csr, first, slice_rows);
    return (struct xs_census){0, (double)steps * (double)slice_rows};
}

void xs_fill_slices(const struct xs_sparse *csr, const struct xs_sparse *out)
{
    const int64_t size = xs_size_of(csr->type), height = out->block_rows;
    const int64_t slices = xs_sparse_lines(out);
    const bool wide = out->inner.wide;
    void *columns = (void *)out->inner.data;
    int64_t start = 0;
    for (int64_t slice = 0; slice < slices; slice++) {
        const int64_t first = slice * height, slots = longest_row(csr, first, height) * height;
        xs_set_index((void *)out->outer.data, out->outer.wide, slice, start);
        memset(xs_at(columns, start * xs_index_size(wide)), 0xFF,
               (size_t)(slots * xs_index_size(wide)));
        memset(xs_at(out->values, start * size), 0, (size_t)(slots * size));
        for (int64_t i = first; i < xs_min(first + height, csr->rows); i++)
            for (int64_t p = xs_index(csr->outer, i), slot = start + i - first;
                 p < xs_index(csr->outer, i + 1); p++, slot += height) {
                xs_set_index(columns, wide, slot, xs_index(csr->inner, p));
                xs_copy_value(out->values, slot, csr->values, p, size);
            }
        start += slots;
    }
    xs_set_index((void *)out->outer.data, out->outer.wide, slices, start);
}
