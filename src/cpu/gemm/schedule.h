/* How threads share a dense product.
 *
 * The output is a grid of tiles, and each tile takes `steps` iterations along k. Numbering all the
 * iterations, tile after tile, makes every schedule a list of ranges, called shares. A share that
 * holds only part of a tile leaves its sums in a slot, and slots are added up in the order of k. */
#ifndef XS_CPU_GEMM_SCHEDULE_H
#define XS_CPU_GEMM_SCHEDULE_H

#include "cpu/gemm/plan.h"
#include "runtime/parallel.h"

enum { XS_GEMM_STEP = 16 }; /* Values of k in an iteration. */

struct xs_gemm_schedule {
    const struct xs_gemm_plan *plan;
    xishu_schedule kind; /* Never automatic. */
    int threads;
    int64_t grid_rows, grid_cols;
    int64_t tile_rows, tile_cols; /* No tile is larger. */
    int64_t steps;
    int64_t splits; /* For split-K, the shares of one tile. */
    int64_t shares;
    int64_t wave; /* Shares that run together, and hold whole tiles between them. */
    int64_t slots_per_share;
};

/* For a plan with m, n > 0. */
void xs_gemm_schedule(const struct xs_gemm_plan *plan, struct xs_gemm_schedule *schedule);

struct xs_region xs_gemm_tile(const struct xs_gemm_schedule *schedule, int64_t tile);

/* The first iteration of a share, which is also where the one before it ends. */
int64_t xs_gemm_share_start(const struct xs_gemm_schedule *schedule, int64_t share);

static inline int xs_gemm_fix_up_threads(const struct xs_gemm_schedule *schedule, double slot_bytes)
{
    return xs_threads_for(schedule->threads, slot_bytes / 4);
}

/* The mean arithmetic of `threads` threads over the busiest one's, if each takes the shares that
 * xs_parallel_for first deals it. */
double xs_gemm_balance(const struct xs_gemm_schedule *schedule, int threads);

#endif
