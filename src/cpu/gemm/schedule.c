#include "cpu/gemm/schedule.h"

#include <math.h>

/* ---- where tiles and shares lie ---- */

/* total * part / parts, without overflow. */
static int64_t portion(int64_t total, int64_t part, int64_t parts)
{
    if (part == 0 || part == parts)
        return part ? total : 0;
    __extension__ typedef __int128 wide;
    return (int64_t)((wide)total * part / parts);
}

/* Tiles are cut as evenly as whole register tiles allow, the lowest of which has two rows. */
enum { ROW_UNIT = 2 };

static int64_t edge(int64_t length, int64_t unit, int64_t part, int64_t parts)
{
    if (part == 0 || part == parts)
        return part ? length : 0;
    return portion(xs_ceil_div(length, unit), part, parts) * unit;
}

static int64_t longest(int64_t length, int64_t unit, int64_t parts)
{
    return parts == 1 ? length : xs_ceil_div(xs_ceil_div(length, unit), parts) * unit;
}

struct xs_region xs_gemm_tile(const struct xs_gemm_schedule *s, int64_t tile)
{
    const struct xs_gemm_product *product = &s->plan->product;
    const int64_t r = tile / s->grid_cols, c = tile % s->grid_cols, unit = s->plan->panel_cols;
    const int64_t i = edge(product->m, ROW_UNIT, r, s->grid_rows);
    const int64_t j = edge(product->n, unit, c, s->grid_cols);
    return (struct xs_region){i, j, edge(product->m, ROW_UNIT, r + 1, s->grid_rows) - i,
                              edge(product->n, unit, c + 1, s->grid_cols) - j};
}

static int64_t tiles_of(const struct xs_gemm_schedule *s)
{
    return s->grid_rows * s->grid_cols;
}

/* The fraction of all the arithmetic that lies before an iteration. */
static double work_before(const struct xs_gemm_schedule *s, int64_t iteration)
{
    const struct xs_gemm_product *product = &s->plan->product;
    const int64_t tile = iteration / s->steps;
    if (tile == tiles_of(s))
        return 1;
    const struct xs_region w = xs_gemm_tile(s, tile);
    const double depth =
        (double)(iteration % s->steps * XS_GEMM_STEP) / (double)xs_max(product->k, 1);
    const double area =
        (double)w.i * (double)product->n + (double)w.rows * ((double)w.j + (double)w.cols * depth);
    return area / ((double)product->m * (double)product->n);
}

/* Tiles differ a little in size, so Stream-K weighs their iterations. */
static int64_t stream_start(const struct xs_gemm_schedule *s, int64_t share)
{
    const double wanted = (double)share / (double)s->shares;
    int64_t lo = 0, hi = tiles_of(s) * s->steps;
    if (share == s->shares)
        return hi;
    while (lo < hi) {
        const int64_t middle = lo + (hi - lo) / 2;
        if (work_before(s, middle) < wanted)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

int64_t xs_gemm_share_start(const struct xs_gemm_schedule *s, int64_t share)
{
    if (s->kind == XISHU_SCHEDULE_STREAM_K)
        return stream_start(s, share);
    return share / s->splits * s->steps + portion(s->steps, share % s->splits, s->splits);
}

double xs_gemm_balance(const struct xs_gemm_schedule *s, int threads)
{
    double elapsed = 0;
    for (int64_t first = 0; first < s->shares; first += s->wave) {
        const int64_t count = xs_min(s->wave, s->shares - first);
        const int64_t workers = xs_min(s->threads, count);
        double busiest = 0, done = work_before(s, xs_gemm_share_start(s, first));
        for (int64_t w = 1; w <= workers; w++) {
            const double before = done;
            done = work_before(s, xs_gemm_share_start(s, first + portion(count, w, workers)));
            busiest = fmax(busiest, done - before);
        }
        elapsed += busiest;
    }
    return fmin(1 / (elapsed * threads), 1);
}

/* ---- choosing ---- */

static void set_grid(struct xs_gemm_schedule *s, int64_t rows, int64_t cols)
{
    s->grid_rows = rows;
    s->grid_cols = cols;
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

static void set_sliced(struct xs_gemm_schedule *s)
{
    s->kind = XISHU_SCHEDULE_SLICED_K;
    s->splits = 1;
    s->shares = s->wave = tiles_of(s);
    s->slots_per_share = 0;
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
    set_sliced(s);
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
    s->kind = XISHU_SCHEDULE_SPLIT_K;
    s->splits = xs_min(xs_max(s->threads / tiles_of(s), 2), s->steps);
    s->shares = tiles_of(s) * s->splits;
    s->wave = xs_min(xs_max(s->threads / s->splits, 1) * s->splits, s->shares);
    s->slots_per_share = 1;
    const int64_t depth = xs_ceil_div(s->steps, s->splits) * XS_GEMM_STEP;
    return (double)xs_ceil_div(s->shares, s->wave) *
           (xs_gemm_cycles(s->plan, s->tile_rows, s->tile_cols, depth) + fix_up_cycles(s, s->wave));
}

static double stream(struct xs_gemm_schedule *s)
{
    const struct xs_gemm_product *product = &s->plan->product;
    set_shared_grid(s);
    s->kind = XISHU_SCHEDULE_STREAM_K;
    s->shares = s->wave = xs_min(s->threads, tiles_of(s) * s->steps);
    s->slots_per_share = 2; /* It may start inside one tile and end inside another. */
    const double iterations = (double)xs_ceil_div(tiles_of(s) * s->steps, s->shares);
    const double iteration_cycles =
        xs_gemm_cycles(s->plan, xs_ceil_div(product->m, s->grid_rows),
                       xs_ceil_div(product->n, s->grid_cols), product->k) /
        (double)s->steps;
    return iterations * iteration_cycles + fix_up_cycles(s, 2 * s->shares);
}

void xs_gemm_schedule(const struct xs_gemm_plan *plan, struct xs_gemm_schedule *s)
{
    const struct xs_gemm_product *product = &plan->product;
    *s = (struct xs_gemm_schedule){.plan = plan,
                                   .threads = product->threads,
                                   .steps = xs_max(xs_ceil_div(product->k, XS_GEMM_STEP), 1)};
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
        set_sliced(s);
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
