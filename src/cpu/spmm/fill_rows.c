#include <string.h>

#include "cpu/common/lengths.h"
#include "cpu/spmm/fill.h"

_Static_assert((int)XS_CHUNK_MAX_ROWS <= (int)XS_MAX_ORDERED_ROWS, "a chunk is ordered at once");

static void copy_entries(const struct xs_ordered_rows *a, int64_t from, int64_t count,
                         const struct xs_spmm_plan *plan, int64_t to)
{
    const struct xs_indices columns = a->rows.columns, out = plan->columns;
    const int64_t size = a->value_size;
    for (int64_t p = 0; p < count; p++)
        xs_set_index((void *)out.data, out.wide, to + p, xs_index(columns, from + p));

    if (plan->source.data || !plan->summary.values_in_place)
        for (int64_t p = 0; p < count; p++)
            xs_place_value(a, from + p, plan, to + p);
    else if (plan->packed && !plan->summary.one_value && count > 0)
        memcpy(xs_at(plan->packed, to * size),
               xs_at(a->values, xs_source_of(&a->rows, from) * size), (size_t)(count * size));
}

/* How many of the sorted entries [from, end) lie before the column `limit`. */
static int32_t count_before(struct xs_indices columns, int64_t from, int64_t end, int64_t limit)
{
    int64_t p = from;
    while (p < end && xs_index(columns, p) < limit)
        p++;
    return (int32_t)(p - from);
}

/* The processor expects a row to be as long as one of the last two. */
static bool binning_pays(const int64_t *from, const int64_t *end, int32_t rows,
                         const struct xs_costs *costs)
{
    int32_t unforeseen = 0;
    for (int32_t i = 2; i < rows; i++) {
        const int64_t length = end[i] - from[i];
        unforeseen += length != end[i - 1] - from[i - 1] && length != end[i - 2] - from[i - 2];
    }
    return unforeseen * costs->unforeseen_length > rows * costs->binned_row;
}

bool xs_fill_rows(const struct xs_ordered_rows *ordered, const struct xs_spmm_plan *plan,
                  int64_t index, const struct xs_costs *costs)
{
    const struct xs_rows *a = &ordered->rows;
    const struct xs_spmm_summary *summary = &plan->summary;
    const struct xs_chunk *chunk = &plan->chunks[index];
    const bool piece = chunk->slot >= 0;
    const int64_t base = ordered->original ? 0 : chunk->entry_lo;
    int64_t from[XS_CHUNK_MAX_ROWS], end[XS_CHUNK_MAX_ROWS];
    int32_t length[XS_CHUNK_MAX_ROWS], written = 0;
    uint16_t order[XS_CHUNK_MAX_ROWS];

    for (int32_t i = 0; i < chunk->rows; i++) {
        from[i] = piece ? chunk->entry_lo : xs_index(a->offsets, chunk->row_lo + i);
        end[i] =
            piece ? chunk->entry_lo + chunk->entries : xs_index(a->offsets, chunk->row_lo + i + 1);
    }
    const enum xs_extent bins = summary->strategy.bins;
    const bool bin = bins == XS_EVERYWHERE ||
                     (bins == XS_WHERE_CHEAPER && binning_pays(from, end, chunk->rows, costs));

    for (int64_t stripe = 0; stripe < summary->stripes; stripe++) {
        const struct xs_row_tables tables = xs_plan_row_tables(plan, index, stripe);
        const int64_t limit = (stripe + 1) * summary->strategy.stripe_columns;
        for (int32_t i = 0; i < chunk->rows; i++) {
            length[i] = stripe + 1 < summary->stripes
                            ? count_before(a->columns, from[i], end[i], limit)
                            : (int32_t)(end[i] - from[i]);
            order[i] = (uint16_t)i;
        }
        if (bin)
            xs_order_by_length(length, chunk->rows, order);

        for (int32_t i = 0; i < chunk->rows; i++) {
            const int32_t row = order[i];
            tables.start[i] = written;
            tables.target[i] = ordered->original ? ordered->original[chunk->row_lo + row] : row;
            const int64_t first = length[row] ? xs_source_of(a, from[row]) : base;
            if (tables.val_start)
                tables.val_start[i] = (int32_t)(first - base);
            if (summary->one_value && length[row])
                xs_copy_value(plan->packed, xs_packed_at(plan, index) + i, ordered->values, first,
                              ordered->value_size);
            copy_entries(ordered, from[row], length[row], plan, chunk->entry_lo + written);
            from[row] += length[row];
            written += length[row];
        }
        tables.start[chunk->rows] = written;
    }
    return bin;
}
