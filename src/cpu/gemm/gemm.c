#include "cpu/gemm/gemm.h"

#include "cpu/common/kernels/panel.h"
#include "cpu/gemm/schedule.h"
#include "cpu/gemm/tile.h"
#include "runtime/scratch.h"
#include "runtime/threads/cancel.h"

/* Scratch holds each worker's buffers, and then the slots of one wave. */
struct run {
    struct xs_gemm_plan plan;
    struct xs_gemm_schedule schedule;
    struct xs_gemm_buffers buffers;
    int64_t workers, slot_bytes;
    char *scratch;
    int64_t first_share; /* Of the wave. */
    int64_t pieces;      /* The tasks that fix up one tile. */
};

/* Returns the bytes of scratch. */
static int64_t lay_out(struct run *run)
{
    const struct xs_gemm_schedule *s = &run->schedule;
    xs_gemm_schedule(&run->plan, &run->schedule);
    run->buffers = xs_gemm_lay_out(&run->plan, s->tile_rows, s->tile_cols);
    run->workers = s->parts.slots_per_share ? s->threads : xs_min(s->threads, s->parts.shares);
    run->slot_bytes = s->tile_rows * run->buffers.sums_pitch;
    return run->workers * run->buffers.bytes +
           s->parts.wave * s->parts.slots_per_share * run->slot_bytes;
}

static struct xs_gemm_worker worker_of(const struct run *run, int worker)
{
    /* Another core has just written the plan. Its lines then cross together, not one by one. */
    for (size_t at = 0; at < sizeof *run && worker > 0; at += XS_CACHE_LINE)
        __builtin_prefetch((const char *)run + at);
    return (struct xs_gemm_worker){&run->plan, &run->buffers,
                                   run->scratch + worker * run->buffers.bytes};
}

/* A share's first tile takes its first slot, and a later one its second. */
static char *slot_of(const struct run *run, int64_t share, bool first_tile)
{
    const int64_t slot =
        (share - run->first_share) * run->schedule.parts.slots_per_share + !first_tile;
    return run->scratch + run->workers * run->buffers.bytes + slot * run->slot_bytes;
}

static void run_tile(void *context, int64_t tile, int worker_index)
{
    const struct run *run = context;
    const struct xs_gemm_worker worker = worker_of(run, worker_index);
    xs_gemm_whole_tile(&worker, xs_gemm_tile(&run->schedule, tile));
}

static void run_share(void *context, int64_t index, int worker_index)
{
    const struct run *run = context;
    const struct xs_gemm_schedule *s = &run->schedule;
    const struct xs_gemm_worker worker = worker_of(run, worker_index);
    const int64_t share = run->first_share + index;
    const int64_t start = xs_share_start(&s->parts, share),
                  end = xs_share_start(&s->parts, share + 1);
    for (int64_t at = start, steps; at < end; at += steps) {
        const struct xs_region tile = xs_gemm_tile(s, at / s->parts.steps);
        const int64_t step = at % s->parts.steps;
        steps = xs_min(end - at, s->parts.steps - step);
        if (steps == s->parts.steps)
            xs_gemm_whole_tile(&worker, tile);
        else
            xs_gemm_partial_tile(&worker, tile, step * XS_GEMM_STEP,
                                 xs_min((step + steps) * XS_GEMM_STEP, run->plan.product.k),
                                 slot_of(run, share, at == start));
    }
}

/* A share that starts a tile and leaves it unfinished gathers the rest of it, from the shares that
 * follow. Each task does some of the tile's rows. */
static void fix_up(void *context, int64_t index, int worker_index)
{
    const struct run *run = context;
    const struct xs_gemm_schedule *s = &run->schedule;
    int64_t share = run->first_share + index / run->pieces;
    const int64_t start = xs_share_start(&s->parts, share);
    int64_t end = xs_share_start(&s->parts, share + 1);
    const int64_t tile_start = end - end % s->parts.steps;
    if (tile_start == end || tile_start < start)
        return;

    struct xs_region w = xs_gemm_tile(s, tile_start / s->parts.steps);
    const int64_t piece = index % run->pieces, lo = w.rows * piece / run->pieces;
    w.i += lo;
    w.rows = w.rows * (piece + 1) / run->pieces - lo;
    const int64_t pitch = run->buffers.sums_pitch;
    const struct xs_panel_kernels *panels =
        xs_panel_tables[run->plan.isa][run->plan.product.c.type];
    char *total = slot_of(run, share, tile_start == start) + lo * pitch;
    while (end < tile_start + s->parts.steps) {
        const int64_t before = end;
        end = xs_share_start(&s->parts, ++share + 1);
        const int64_t apart = (slot_of(run, share, true) + lo * pitch - total) / run->plan.sum_size;
        for (int64_t i = 0; i < w.rows && end > before; i++)
            panels->reduce(total + i * pitch, NULL, apart, 2, w.cols);
    }
    const struct xs_gemm_worker worker = worker_of(run, worker_index);
    xs_gemm_finish(&worker, w, total);
}

static void execute(struct run *run, void *scratch)
{
    const struct xs_gemm_schedule *s = &run->schedule;
    run->scratch = scratch;
    if (s->parts.kind == XISHU_SCHEDULE_SLICED_K) {
        xs_cancellable_for(s->threads, s->parts.shares, run_tile, run);
        return;
    }
    run->pieces =
        xs_min(xs_ceil_div(s->parts.wave, s->parts.grid_rows * s->parts.grid_cols), s->tile_rows);
    for (run->first_share = 0; run->first_share < s->parts.shares;
         run->first_share += s->parts.wave) {
        const int64_t count = xs_min(s->parts.wave, s->parts.shares - run->first_share);
        xs_cancellable_for(s->threads, count, run_share, run);
        const int threads = xs_gemm_fix_up_threads(s, (double)(count * run->slot_bytes));
        xs_cancellable_for(threads, count * run->pieces, fix_up, run);
    }
}

static bool is_empty(const struct xs_gemm_product *product)
{
    return product->m == 0 || product->n == 0;
}

/* Plans the product, and does it if it is too small to need a schedule. */
static bool finish_early(const struct xs_gemm_product *product, struct xs_gemm_plan *plan)
{
    if (is_empty(product))
        return true;
    xs_gemm_plan(product, plan);
    const double cycles = xs_gemm_cycles(plan, plan->product.m, plan->product.n, plan->product.k);
    return product->schedule <= XISHU_SCHEDULE_SLICED_K && xs_threads_for(2, cycles) == 1 &&
           xs_gemm_without_buffers(plan);
}

xishu_status xs_gemm(const struct xs_gemm_product *product)
{
    struct run run;
    if (finish_early(product, &run.plan))
        return XISHU_OK;
    void *scratch = xs_scratch(lay_out(&run));
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    execute(&run, scratch);
    return XISHU_OK;
}

void xs_gemm_in(const struct xs_gemm_product *product, void *scratch)
{
    struct run run;
    if (finish_early(product, &run.plan))
        return;
    lay_out(&run);
    execute(&run, scratch);
}

int64_t xs_gemm_bytes(const struct xs_gemm_product *product)
{
    if (is_empty(product))
        return 0;
    struct run run;
    xs_gemm_plan(product, &run.plan);
    return lay_out(&run);
}
