#include "cpu/gemm/schedule.h"

#include <math.h>

/* The lowest register tile has two rows. */
enum { ROW_UNIT = 2 };

static int64_t longest(int64_t length, int64_t unit, int64_t parts)
{
    return parts == 1 ? length : xs_ceil_div(xs_ceil_div(length, unit), parts) * unit;
}

static void set_grid(struct xs_gemm_schedule *s, int64_t rows, int64_t cols)
{
    s->parts.grid_rows = rows;
    s->parts.grid_cols = cols;
    s->tile_rows = longest(s->plan->product.m, ROW_UNIT, rows);
    s->tile_cols = longest(s->plan->product.n, s->plan->panel_cols, cols);
}

/* The fewest rows of tiles that keep a tile of the grid's width within `bytes`. */
static int64_t fewest_grid_rows(const struct xs_gemm_schedule *s, int64_t cols, int64_t bytes)
{
    const struct xs_gemm_plan *plan = s->plan;
    const int64_t row_bytes = xs_round_up(
        longest(plan->product.n, plan->panel_cols, cols) * plan->sum_size, XS_CACHE_LINE);
    return xs_ceil_div(plan->product.m, bytes / row_bytes & -ROW_UNIT);
}

/* Each of these completes a schedule, and gives its time in cycles. */

static double slice(struct xs_gemm_schedule *s)
{
    const struct xs_gemm_plan *plan = s->plan;
    const int64_t most_rows = xs_ceil_div(plan->product.m, ROW_UNIT);
    const int64_t fewest_cols = xs_ceil_div(plan->product.n, plan->nc);
    const int64_t most_cols =
        xs_min(xs_ceil_div(plan->product.n, plan->panel_cols), fewest_cols + s->threads - 1);
    struct xs_gemm_schedule trial = *s;
    double best = INFINITY;
    for (int64_t cols = fewest_cols; cols <= most_cols; cols++) {
        /* As many rows as fill the last round of threads, then one round more. */
        const int64_t fewest = fewest_grid_rows(s, cols, XS_GEMM_MAX_TILE_BYTES);
        const int64_t least_rounds = xs_ceil_div(fewest * cols, s->threads);
        for (int64_t rounds = least_rounds; rounds <= least_rounds + (s->threads > 1); rounds++) {
            set_grid(&trial, xs_min(rounds * s->threads / cols, most_rows), cols);
            double cycles = (double)rounds *
                            xs_gemm_cycles(plan, trial.tile_rows, trial.tile_cols, plan->product.k);
            /* Tiles side by side pass the lines on their border between cores. */
            cycles += cols > 1 ? (double)(rounds * trial.tile_rows * 30) : 0;
            if (cycles < best) {
                best = cycles;
                *s = trial;
            }
        }
    }
    xs_share_sliced_k(&s->parts);
    return best;
}

/* Slots pass between cores, so their tiles are smaller. */
static void set_shared_grid(struct xs_gemm_schedule *s)
{
    const int64_t cols = xs_ceil_div(s->plan->product.n, s->plan->nc);
    set_grid(s, fewest_grid_rows(s, cols, XS_GEMM_MAX_TILE_BYTES / 4), cols);
}

/* Adding up `slots` that other cores wrote, perhaps in another parallel region. */
static double fix_up_cycles(const struct xs_gemm_schedule *s, int64_t slots)
{
    const double bytes = (double)(s->tile_rows * s->tile_cols * s->plan->sum_size * slots);
    const int threads = xs_gemm_fix_up_threads(s, bytes);
    return (threads > 1 ? 3000 : 300) + bytes / threads / 2;
}

static double split(struct xs_gemm_schedule *s)
{
    set_shared_grid(s);
    xs_share_split_k(&s->parts, s->threads);
    const int64_t depth = xs_ceil_div(s->parts.steps, s->parts.splits) * XS_GEMM_STEP;
    return (double)xs_ceil_div(s->parts.shares, s->parts.wave) *
           (xs_gemm_cycles(s->plan, s->tile_rows, s->tile_cols, depth) +
            fix_up_cycles(s, s->parts.wave));
}

static double stream(struct xs_gemm_schedule *s)
{
    const struct xs_gemm_product *product = &s->plan->product;
    set_shared_grid(s);
    xs_share_stream_k(&s->parts, s->threads);
    const double iterations =
        (double)xs_ceil_div(xs_tiles_of(&s->parts) * s->parts.steps, s->parts.shares);
    const double iteration_cycles =
        xs_gemm_cycles(s->plan, xs_ceil_div(product->m, s->parts.grid_rows),
                       xs_ceil_div(product->n, s->parts.grid_cols), product->k) /
        (double)s->parts.steps;
    return iterations * iteration_cycles + fix_up_cycles(s, 2 * s->parts.shares);
}

void xs_gemm_schedule(const struct xs_gemm_plan *plan, struct xs_gemm_schedule *s)
{
    const struct xs_gemm_product *product = &plan->product;
    *s = (struct xs_gemm_schedule){
        .plan = plan,
        .threads = product->threads,
        .parts = {product->m, product->n, product->k, ROW_UNIT, plan->panel_cols, XS_GEMM_STEP,
                  .steps = xs_max(xs_ceil_div(product->k, XS_GEMM_STEP), 1)}};
    if (product->schedule == XISHU_SCHEDULE_SPLIT_K) {
        split(s);
        return;
    }
    if (product->schedule == XISHU_SCHEDULE_STREAM_K) {
        stream(s);
        return;
    }
    s->threads =
        xs_threads_for(s->threads, xs_gemm_cycles(plan, product->m, product->n, product->k));
    if (s->threads == 1 && product->n <= plan->nc &&
        product->m <= XS_GEMM_MAX_TILE_BYTES / XS_GEMM_MAX_LINE_BYTES) {
        set_grid(s, 1, 1); /* What slice() would find, without its divisions. */
        xs_share_sliced_k(&s->parts);
        return;
    }
    double best = slice(s);
    if (product->schedule == XISHU_SCHEDULE_SLICED_K || s->threads == 1)
        return;

    /* Whole tiles can move to a faster core while the product runs, which is worth a little. */
    best *= 0.97;
    double (*const others[])(struct xs_gemm_schedule *) = {split, stream};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct xs_gemm_schedule trial = *s;
        const double cycles = others[i](&trial);
        if (cycles < best) {
            best = cycles;
            *s = trial;
        }
    }
}
