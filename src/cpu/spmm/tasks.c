/* What a worker does: it shows the kernels a chunk of A, and sees the sums into C. */
#include "cpu/common/kernels/gather.h"
#include "cpu/spmm/product.h"
#include "runtime/settings.h"

/* The targets of rows that keep their order. */
#define FOUR(i) (i), (i) + 1, (i) + 2, (i) + 3
#define SIXTEEN(i) FOUR(i), FOUR((i) + 4), FOUR((i) + 8), FOUR((i) + 12)
#define SIXTY_FOUR(i) SIXTEEN(i), SIXTEEN((i) + 16), SIXTEEN((i) + 32), SIXTEEN((i) + 48)
#define QUARTER_K(i)                                                                               \
    SIXTY_FOUR(i), SIXTY_FOUR((i) + 64), SIXTY_FOUR((i) + 128), SIXTY_FOUR((i) + 192)
static const int32_t in_order[] = {QUARTER_K(0), QUARTER_K(256)};
_Static_assert(COUNT_OF(in_order) == XS_CHUNK_MAX_ROWS, "one for each row of a chunk");

/* ---- A's side ---- */

/* The core overlaps shorter rows by itself. */
static bool are_long(int64_t rows, int64_t entries)
{
    return entries >= 20 * rows;
}

/* The chunk's values [lo, hi) in the plan's order, as an array that starts at its first entry. */
static const void *ordered_values(const struct xs_spmm_run *p, int64_t index, int64_t lo,
                                  int64_t hi, char *scratch)
{
    const struct xs_chunk *chunk = &p->plan->chunks[index];
    if (p->plan->packed)
        return xs_at(p->plan->packed, xs_packed_at(p->plan, index) * p->value_size);
    const struct xs_gather_source values = {p->product->a.values, p->product->a.nnz, p->value_size,
                                            false};
    char *gathered = scratch + p->worker.values;
    xs_gather_values(&values, xs_indices_from(p->plan->source, chunk->entry_lo + lo), hi - lo,
                     gathered + lo * p->value_size);
    return gathered;
}

static struct xs_spmm_rows planned_rows(const struct xs_spmm_run *p, int64_t index, int64_t stripe,
                                        char *scratch)
{
    const struct xs_spmm_plan *plan = p->plan;
    const struct xs_chunk *chunk = &plan->chunks[index];
    const struct xs_row_tables tables = xs_plan_row_tables(plan, index, stripe);
    const bool sliced = plan->forms[index].sliced, reordered = plan->summary.strategy.reorder;
    struct xs_spmm_rows rows = {
        .count = chunk->rows,
        .start = tables.start,
        .col = xs_indices_from(plan->columns, chunk->entry_lo).data,
        .wide_columns = plan->columns.wide,
        .alike = are_long(chunk->rows, tables.start[chunk->rows] - tables.start[0]),
        .one_value = plan->packed && plan->summary.one_value,
        .val_start = plan->packed && plan->summary.one_value ? in_order : tables.start,
        .target = sliced || reordered ? tables.target : in_order,
    };

    if (plan->packed || !plan->summary.values_in_place) {
        rows.val = ordered_values(p, index, tables.start[0], tables.start[chunk->rows], scratch);
    } else {
        rows.val = xs_at(p->product->a.values, reordered ? 0 : chunk->entry_lo * p->value_size);
        if (sliced || reordered || plan->summary.stripes > 1)
            rows.val_start = tables.val_start;
    }
    return rows;
}

static struct xs_spmm_rows unplanned_rows(const struct xs_spmm_run *p, const struct xs_chunk *chunk,
                                          char *scratch)
{
    const struct xs_indices_kernels *kernels = xs_indices_tables[xs_isa()];
    const struct xs_indices columns = xs_indices_from(p->unplanned->columns, chunk->entry_lo);
    int32_t *start = (int32_t *)(scratch + p->worker.start);
    struct xs_spmm_rows rows = {
        .count = chunk->rows,
        .start = start,
        .col = scratch + p->worker.columns,
        .wide_columns = xs_has_wide_columns(&p->product->a),
        .val = scratch + p->worker.values,
        .val_start = start,
        .alike = are_long(chunk->rows, chunk->entries),
        .target = in_order,
    };

    /* The ends are set apart, since a piece has neither of its row's. */
    kernels->narrow(xs_indices_from(p->unplanned->offsets, chunk->row_lo), chunk->rows,
                    chunk->entry_lo, start);
    start[0] = 0;
    start[chunk->rows] = chunk->entries;

    if (p->product->narrow_values)
        xs_widen_values((const float *)p->product->a.values + chunk->entry_lo, chunk->entries,
                        (double *)rows.val);
    else
        rows.val = xs_at(p->product->a.values, chunk->entry_lo * p->value_size);

    if (xs_columns_suit(p))
        rows.col = columns.data;
    else if (rows.wide_columns)
        for (int64_t i = 0; i < chunk->entries; i++)
            xs_set_index((void *)rows.col, true, i, xs_index(columns, i));
    else
        kernels->narrow(columns, chunk->entries, 0, (int32_t *)rows.col);
    return rows;
}

/* ---- C's side ---- */

static struct xs_spmm_panel start_panel(const struct xs_spmm_run *p, int64_t offset, int64_t n)
{
    const bool packed = p->tactics.pack_b;
    struct xs_spmm_panel panel;
    panel.n = n;
    panel.b = packed ? p->packed_b + offset * p->value_size
                     : xs_dense_at(&p->product->b, 0, p->j + offset);
    panel.ldb = packed ? p->ld : p->product->b.row_stride;
    panel.scaling = p->product->epilogue.scaling;
    panel.earlier = panel.errors = NULL;
    panel.ld_earlier = panel.prefetch = 0;
    panel.prefetch_out = false;
    return panel;
}

static void aim_at_sums(struct xs_spmm_panel *panel, void *sums, int64_t ld)
{
    panel->out = sums;
    panel->ld_out = ld;
    panel->store = XS_STORE_SUMS;
    panel->prefetch_out = false;
}

static void aim_at_c(const struct xs_spmm_run *p, struct xs_spmm_panel *panel, int64_t row,
                     int64_t j)
{
    panel->out = xs_dense_at(&p->product->c, row, j);
    panel->ld_out = p->product->c.row_stride;
    panel->store = p->store;
    panel->prefetch_out = p->tactics.prefetch_c && p->store != XS_STORE_STREAMED;
}

static void finish(const struct xs_spmm_run *p, const void *sums, int64_t ld, int64_t row,
                   int64_t rows, int64_t j, int64_t n)
{
    xs_finish(&p->product->epilogue, (struct xs_region){row, j, rows, n}, sums, ld);
}

/* ---- Chunks ---- */

/* The rows that are too few for a last slice are stored plainly. */
static void multiply_rows(const struct xs_spmm_run *p, int64_t index, struct xs_spmm_rows rows,
                          const struct xs_spmm_panel *panel)
{
    if (p->plan->summary.sliced_entries && p->plan->forms[index].sliced) {
        struct xs_spmm_rows slices = rows;
        rows.count %= XS_SLICE_HEIGHT;
        slices.count -= rows.count;
        p->slice_kernels->slices(&slices, p->product->a.cols, panel);
        rows.start += slices.count;
        rows.val_start += slices.count;
        rows.target += slices.count;
    }
    if (rows.count > 0)
        p->multiply(&rows, panel);
}

static void multiply_windows(const struct xs_spmm_run *p, int64_t index,
                             struct xs_spmm_panel *panel, char *scratch)
{
    const struct xs_chunk *chunk = &p->plan->chunks[index];
    const int32_t *col = xs_indices_from(p->plan->columns, chunk->entry_lo).data;
    const struct xs_spmm_windows windows = {
        chunk->rows, (const uint16_t *)(col + p->plan->forms[index].window_columns), col,
        ordered_values(p, index, 0, chunk->entries, scratch)};
    panel->prefetch = p->tactics.prefetch;
    if (p->tiled)
        aim_at_sums(panel, scratch + p->worker.tile, p->ld);
    else
        aim_at_c(p, panel, chunk->row_lo, p->j);
    p->kernels->windows(&windows, panel);
    if (p->tiled)
        finish(p, panel->out, p->ld, chunk->row_lo, chunk->rows, p->j, p->n);
}

static void multiply_through_tile(const struct xs_spmm_run *p, int64_t index,
                                  struct xs_spmm_rows rows, struct xs_spmm_panel *panel, char *tile)
{
    const int32_t *scattered = p->plan->summary.strategy.reorder ? rows.target : NULL;
    if (scattered)
        rows.target = in_order;
    aim_at_sums(panel, tile, p->ld);
    multiply_rows(p, index, rows, panel);
    if (!scattered)
        finish(p, tile, p->ld, p->plan->chunks[index].row_lo, rows.count, p->j, p->n);
    for (int64_t i = 0; scattered && i < rows.count; i++)
        finish(p, tile + i * p->ld * p->sum_size, 0, scattered[i], 1, p->j, p->n);
}

void xs_multiply_chunk(void *context, int64_t index, int worker)
{
    const struct xs_spmm_run *p = context;
    const struct xs_chunk *chunk = &p->plan->chunks[index];
    char *scratch = p->worker_scratch + worker * p->worker.bytes;
    struct xs_spmm_panel panel = start_panel(p, 0, p->n);

    if (p->plan->summary.windowed_entries && p->plan->forms[index].window_columns) {
        multiply_windows(p, index, &panel, scratch);
        return;
    }
    struct xs_spmm_rows rows =
        p->unplanned ? unplanned_rows(p, chunk, scratch) : planned_rows(p, index, 0, scratch);
    if (!p->unplanned ||
        (xs_columns_suit(p) &&
         chunk->entry_lo + chunk->entries + XS_PREFETCH_REACH <= p->unplanned->nnz))
        panel.prefetch = p->tactics.prefetch;

    if (chunk->slot >= 0) {
        const int64_t offset = chunk->slot * p->ld * p->sum_size;
        aim_at_sums(&panel, p->partial_sums + offset, p->ld);
        panel.errors = p->partial_errors ? p->partial_errors + offset : NULL;
        rows.target = in_order;
        p->multiply(&rows, &panel);
    } else if (p->tiled) {
        multiply_through_tile(p, index, rows, &panel, scratch + p->worker.tile);
    } else {
        aim_at_c(p, &panel, p->plan->summary.strategy.reorder ? 0 : chunk->row_lo, p->j);
        multiply_rows(p, index, rows, &panel);
    }
}

/* ---- Stripes ---- */

/* Copies the stripe's rows of B to where they fill L1 without conflicts, and points the panel
 * there. The kernel adds each entry's whole column number, so the base lies before the copy. */
static void pack_stripe(const struct xs_spmm_run *p, int64_t stripe, const xishu_dense *b,
                        struct xs_spmm_panel *panel, char *copy)
{
    const int64_t height = p->plan->summary.strategy.stripe_columns, first = stripe * height;
    const xishu_dense part = xs_dense_part(b, first, 0, xs_min(height, b->rows - first), b->cols);
    p->panels->pack(&part, copy, p->stripe_width);
    panel->b =
        (const void *)((uintptr_t)copy - (uintptr_t)(first * p->stripe_width * p->value_size));
    panel->ldb = p->stripe_width;
}

void xs_multiply_stripes(void *context, int64_t task, int worker)
{
    const struct xs_spmm_run *p = context;
    const struct xs_spmm_plan *plan = p->plan;
    const int64_t tiles = xs_ceil_div(p->n, p->stripe_width), group = task / tiles,
                  offset = task % tiles * p->stripe_width;
    const int64_t chunks = plan->summary.counts.chunks, lo = group * chunks / p->groups,
                  hi = (group + 1) * chunks / p->groups;
    const int64_t first_row = plan->chunks[lo].row_lo, j = p->j + offset, ld = p->stripe_width;
    char *scratch = p->worker_scratch + worker * p->worker.bytes, *tile = scratch + p->worker.tile;
    struct xs_spmm_panel panel = start_panel(p, offset, xs_min(ld, p->n - offset));
    xishu_dense b = xs_dense_part(&p->product->b, 0, j, p->product->b.rows, panel.n);
    if (p->tactics.pack_b)
        b = (xishu_dense){(void *)panel.b, b.type, b.rows, b.cols, panel.ldb, 1};

    panel.ld_earlier = ld;
    for (int64_t stripe = 0; stripe < plan->summary.stripes; stripe++) {
        const bool to_c = stripe == plan->summary.stripes - 1 && !p->tiled;
        if (b.row_stride != ld || b.col_stride != 1)
            pack_stripe(p, stripe, &b, &panel, scratch + p->worker.stripe);
        for (int64_t index = lo; index < hi; index++) {
            const struct xs_spmm_rows rows = planned_rows(p, index, stripe, scratch);
            void *sums = tile + (plan->chunks[index].row_lo - first_row) * ld * p->sum_size;
            panel.earlier = stripe > 0 ? sums : NULL;
            if (to_c)
                aim_at_c(p, &panel, plan->chunks[index].row_lo, j);
            else
                aim_at_sums(&panel, sums, ld);
            multiply_rows(p, index, rows, &panel);
        }
    }
    if (p->tiled)
        finish(p, tile, ld, first_row,
               plan->chunks[hi - 1].row_lo + plan->chunks[hi - 1].rows - first_row, j, panel.n);
}
