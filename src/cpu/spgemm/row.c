#include "cpu/spgemm/row.h"

#include <string.h>

#include "cpu/spgemm/match.h"
#include "runtime/tuning.h"

/* The width up to which dense sums stay in cache, wherever a row's terms fall. */
static int64_t cached_width(void)
{
    return xs_cpu()->l3_bytes / 32;
}

struct xs_accumulator_shape xs_shape_for_rows(const struct xs_csr *b, int64_t longest,
                                              int64_t terms)
{
    /* Dense arrays must repay their clearing, and must not dwarf the operands. */
    if (b->cols > 32 * terms + 4096 || b->cols > 2 * xs_csr_nnz(b) + cached_width())
        return (struct xs_accumulator_shape){.longest = longest, .hashed = longest};
    const int64_t hashed = b->cols > cached_width() ? b->cols / XS_COLUMNS_PER_TERM + 2 : 0;
    return (struct xs_accumulator_shape){
        .width = b->cols, .longest = longest, .hashed = xs_min(hashed, longest), .sums = b->cols};
}

static void find_span(struct xs_row_product *row)
{
    const struct xs_csr *b = row->b;
    int64_t first = b->cols - 1, last = 0;
    for (int64_t p = 0; p < row->a.count; p++) {
        const int64_t *range = b->offsets + row->a.columns[p];
        if (range[0] < range[1]) {
            first = xs_min(first, b->columns[range[0]]);
            last = xs_max(last, b->columns[range[1] - 1]);
        }
    }
    row->lo_stretch = first / XS_STRETCH_BITS;
    row->hi_stretch = last / XS_STRETCH_BITS + 1;
}

void xs_choose_method(const struct xs_accumulator *acc, struct xs_row_product *row)
{
    const bool wide = acc->shape.hashed > 0;
    const enum xs_method sparse = row->a.count <= XS_MERGED_ROWS ? XS_MERGED : XS_HASHED;
    if (row->excluded.count == row->b->cols)
        row->a.count = 0;
    row->terms = xs_count_terms(row->a, row->b);
    row->method = XS_MERGED;
    if (row->terms == 0)
        row->a.count = 0;
    if (row->a.count <= 1)
        return;
    if (!acc->shape.width) {
        row->method = sparse;
        return;
    }

    row->lo_stretch = 0;
    row->hi_stretch = xs_stretches_for(row->b->cols);
    if (wide || (row->terms > XS_SORTED_TERMS && row->a.count < row->hi_stretch))
        find_span(row);
    const int64_t span =
        xs_min((row->hi_stretch - row->lo_stretch) * XS_STRETCH_BITS, row->b->cols);
    const bool scattered = wide && span > cached_width() && row->terms * XS_COLUMNS_PER_TERM < span;
    row->method = scattered ? sparse : XS_DENSE;
}

/* ---- Columns ---- */

static int64_t merge_two(struct xs_row x, struct xs_row y, int32_t *out)
{
    int64_t p = 0, q = 0, count = 0;
    while (p < x.count && q < y.count) {
        const int32_t left = x.columns[p], right = y.columns[q];
        out[count++] = left < right ? left : right;
        p += left <= right;
        q += right <= left;
    }
    memcpy(out + count, x.columns + p, (size_t)(x.count - p) * sizeof *out);
    count += x.count - p;
    memcpy(out + count, y.columns + q, (size_t)(y.count - q) * sizeof *out);
    return count + y.count - q;
}

static struct xs_row list_merged(struct xs_accumulator *acc, const struct xs_row_product *row)
{
    if (row->a.count == 0)
        return (struct xs_row){0, acc->columns, NULL};
    const struct xs_row first = xs_csr_row(row->b, row->a.columns[0]);
    if (row->a.count == 1)
        return first;
    return (struct xs_row){merge_two(first, xs_csr_row(row->b, row->a.columns[1]), acc->columns),
                           acc->columns, NULL};
}

static int64_t list_hashed(struct xs_accumulator *acc, const struct xs_row_product *row,
                           int32_t *list)
{
    int64_t count = 0;
    xs_start_table(acc, xs_min(row->terms, row->b->cols));
    struct xs_hash_entry *table = acc->table;
    const int bits = acc->table_bits;
    for (int64_t p = 0; p < row->a.count; p++) {
        const struct xs_row from = xs_csr_row(row->b, row->a.columns[p]);
        for (int64_t q = 0; q < from.count; q++) {
            struct xs_hash_entry *entry = xs_probe(table, bits, from.columns[q]);
            const bool fresh = entry->column < 0;
            list[count] = entry->column = from.columns[q];
            count += fresh;
        }
    }
    return count;
}

/* `out` may be the list itself. */
static struct xs_row without_excluded(struct xs_row list, struct xs_row excluded, int32_t *out)
{
    int64_t count = 0;
    if (excluded.count == 0)
        return list;
    for (int64_t i = 0; i < list.count; i++) {
        out[count] = list.columns[i];
        count += xs_find_column(excluded, list.columns[i]) < 0;
    }
    return (struct xs_row){count, out, NULL};
}

/* In acc->spare_columns, as they were met. */
static struct xs_row list_unsorted(struct xs_accumulator *acc, const struct xs_row_product *row)
{
    int32_t *list = acc->spare_columns;
    const int64_t count =
        row->method == XS_HASHED
            ? list_hashed(acc, row, list)
            : acc->sets->stamp(acc->stamps, xs_take_stamps(acc, 1) + 1, &row->a, row->b, list);
    return without_excluded((struct xs_row){count, list, NULL}, row->excluded, list);
}

static struct xs_bitmap mark_columns(struct xs_accumulator *acc, const struct xs_row_product *row)
{
    const struct xs_bitmap bitmap = xs_take_bitmap(acc, row->lo_stretch, row->hi_stretch);
    acc->sets->mark(bitmap.words, &row->a, row->b, row->bitmaps);
    for (int64_t p = 0; p < row->excluded.count; p++) {
        const uint32_t column = (uint32_t)row->excluded.columns[p];
        bitmap.words[column / 64] &= ~((uint64_t)1 << column % 64);
    }
    return bitmap;
}

static bool suits_bitmap(const struct xs_row_product *row, int64_t terms_per_stretch)
{
    return row->method == XS_DENSE && row->terms > XS_SORTED_TERMS &&
           row->terms >= terms_per_stretch * (row->hi_stretch - row->lo_stretch);
}

int64_t xs_count_columns(struct xs_accumulator *acc, const struct xs_row_product *row)
{
    if (row->method == XS_MERGED)
        return without_excluded(list_merged(acc, row), row->excluded, acc->columns).count;
    /* With nothing to sort, a bitmap wins only by taking whole rows of B, or of the mask. */
    if ((row->bitmaps->spans || row->excluded.count) && suits_bitmap(row, 8)) {
        const struct xs_bitmap bitmap = mark_columns(acc, row);
        return acc->sets->count_bits(&bitmap);
    }
    if (row->method == XS_DENSE && row->excluded.count == 0)
        return acc->sets->stamp(acc->stamps, xs_take_stamps(acc, 1) + 1, &row->a, row->b, NULL);
    return list_unsorted(acc, row).count;
}

struct xs_row xs_list_columns(struct xs_accumulator *acc, const struct xs_row_product *row)
{
    int64_t count;
    if (row->method == XS_MERGED)
        return without_excluded(list_merged(acc, row), row->excluded, acc->columns);
    if (suits_bitmap(row, 1)) {
        const struct xs_bitmap bitmap = mark_columns(acc, row);
        count = acc->sets->list_bits(&bitmap, acc->columns, acc->spare_columns);
    } else {
        count = list_unsorted(acc, row).count;
        acc->sets->sort(acc->spare_columns, count, acc->columns);
    }
    return (struct xs_row){count, acc->columns, NULL};
}

/* ---- Sums ---- */

void xs_sum_columns(struct xs_accumulator *acc, const struct xs_row_product *row,
                    struct xs_row columns, void *sums)
{
    const struct xs_semiring_kernels *kernels = acc->algebra->kernels;
    const struct xs_custom *ring = &acc->algebra->custom;
    if (columns.count == 0)
        return;
    if (row->method == XS_DENSE && row->excluded.count == 0) {
        void *dense = xs_take_sums(acc);
        kernels->scatter(ring, dense, NULL, &row->a, row->b);
        kernels->collect(ring, dense, columns.columns, columns.count, sums);
        return;
    }

    kernels->clear(ring, sums, columns.count);
    if (row->a.count == 1 && columns.count == row->terms)
        kernels->add_scaled(ring, sums, row->a.values, xs_csr_row(row->b, row->a.columns[0]).values,
                            columns.count);
    else
        xs_add_matches(
            acc, row->method,
            &(struct xs_match){.a = row->a, .wanted = columns, .b = row->b, .sums = sums});
}
