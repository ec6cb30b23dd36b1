#include "cpu/common/lengths.h"
#include "cpu/spmm/fill.h"

_Static_assert((int)XS_CHUNK_MAX_ROWS <= (int)XS_MAX_ORDERED_ROWS, "a chunk is ordered at once");

/* Copies `count` entries that follow one another to every `stride`-th place from `to` on. */
INLINE void copy_entries_as(const struct xs_ordered_rows *a, int64_t from, int64_t count,
                            const struct xs_spmm_plan *plan, int64_t to, int64_t stride)
{
    for (int64_t p = from; p < from + count; p++, to += stride) {
        xs_set_index((void *)plan->columns.data, plan->columns.wide, to,
                     xs_index(a->rows.columns, p));
        xs_place_value(a, p, plan, to);
    }
}

/* Writes one row, or a slice of `height` rows whose lengths never rise. */
INLINE void interleave(const struct xs_ordered_rows *a, const int64_t *from, const int32_t *length,
                       const uint16_t *rows, int height, const struct xs_spmm_plan *plan,
                       int64_t to)
{
    for (int64_t active = height, done = 0; active > 0; active--) {
        const int64_t steps = length[rows[active - 1]] - done;
        for (int r = 0; steps > 0 && r < active; r++)
            copy_entries_as(a, from[rows[r]] + done, steps, plan, to + r, active);
        done += steps;
        to += steps * active;
    }
}

/* Writes the rows in this order from the plan's entry `to` on, the first `sliced` as slices. */
INLINE void write_rows_as(struct xs_ordered_rows a, const int64_t *from, const int32_t *length,
                          const uint16_t *order, int32_t rows, int32_t sliced,
                          struct xs_spmm_plan plan, int64_t to, bool usual)
{
    if (usual) {
        a.rows.columns = (struct xs_indices){a.rows.columns.data, false, 0};
        a.rows.source.wide = plan.columns.wide = plan.source.wide = false;
        a.value_size = 4;
    }
    for (int32_t i = 0; i < rows;) {
        const int height = i < sliced ? XS_SLICE_HEIGHT : 1;
        interleave(&a, from, length, order + i, height, &plan, to);
        for (int r = 0; r < height; r++)
            to += length[order[i++]];
    }
}

static void write_rows(const struct xs_ordered_rows *a, const int64_t *from, const int32_t *length,
                       const uint16_t *order, int32_t rows, int32_t sliced,
                       const struct xs_spmm_plan *plan, int64_t to)
{
    if (a->value_size == 4 && !a->rows.columns.wide && !a->rows.columns.base &&
        !a->rows.source.wide && !plan->columns.wide && !plan->source.wide)
        write_rows_as(*a, from, length, order, rows, sliced, *plan, to, true);
    else
        write_rows_as(*a, from, length, order, rows, sliced, *plan, to, false);
}

/* How many of the sorted entries [from, end) lie before the column `limit`. */
static int32_t count_before(struct xs_indices columns, int64_t from, int64_t end, int64_t limit)
{
    int64_t p = from;
    while (p < end && xs_index(columns, p) < limit)
        p++;
    return (int32_t)(p - from);
}

bool xs_fill_rows(const struct xs_ordered_rows *ordered, const struct xs_spmm_plan *plan,
                  int64_t index)
{
    const struct xs_rows *a = &ordered->rows;
    const struct xs_spmm_summary *summary = &plan->summary;
    const struct xs_chunk *chunk = &plan->chunks[index];
    const bool piece = chunk->slot >= 0;
    const int64_t base = ordered->original ? 0 : chunk->entry_lo;
    int64_t from[XS_CHUNK_MAX_ROWS], end[XS_CHUNK_MAX_ROWS], longest = 0;
    int32_t length[XS_CHUNK_MAX_ROWS], written = 0;
    uint16_t order[XS_CHUNK_MAX_ROWS];

    for (int32_t i = 0; i < chunk->rows; i++) {
        from[i] = piece ? chunk->entry_lo : xs_index(a->offsets, chunk->row_lo + i);
        end[i] =
            piece ? chunk->entry_lo + chunk->entries : xs_index(a->offsets, chunk->row_lo + i + 1);
        longest = xs_max(longest, end[i] - from[i]);
    }
    /* The sort looks at 16 bits of a length. */
    const bool slice =
        summary->strategy.slices && chunk->rows >= XS_SLICE_HEIGHT && longest <= UINT16_MAX;
    const int32_t sliced = slice ? chunk->rows - chunk->rows % XS_SLICE_HEIGHT : 0;

    for (int64_t stripe = 0; stripe < summary->stripes; stripe++) {
        const struct xs_row_tables tables = xs_plan_row_tables(plan, index, stripe);
        const int64_t limit = (stripe + 1) * summary->strategy.stripe_columns;
        for (int32_t i = 0; i < chunk->rows; i++) {
            length[i] = stripe + 1 < summary->stripes
                            ? count_before(a->columns, from[i], end[i], limit)
                            : (int32_t)(end[i] - from[i]);
            order[i] = (uint16_t)i;
        }
        if (slice)
            xs_order_by_length(length, chunk->rows, order);
        write_rows(ordered, from, length, order, chunk->rows, sliced, plan,
                   chunk->entry_lo + written);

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
            from[row] += length[row];
            written += length[row];
        }
        tables.start[chunk->rows] = written;
    }
    return slice;
}
