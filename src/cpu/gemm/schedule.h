/* How threads share a dense product: the partition that costs this processor least. */
#ifndef XS_CPU_GEMM_SCHEDULE_H
#define XS_CPU_GEMM_SCHEDULE_H

#include "cpu/gemm/plan.h"
#include "runtime/parallel.h"
#include "runtime/partition.h"

enum { XS_GEMM_STEP = 16 }; /* Values of k in an iteration. */

struct xs_gemm_schedule {
    const struct xs_gemm_plan *plan;
    int threads;
    int64_t tile_rows, tile_cols; /* No tile is larger. */
    struct xs_partition parts;
};

/* For a plan with m, n > 0. */
void xs_gemm_schedule(const struct xs_gemm_plan *plan, struct xs_gemm_schedule *schedule);

static inline struct xs_region xs_gemm_tile(const struct xs_gemm_schedule *schedule, int64_t number)
{
    const struct xs_tile tile = xs_tile_of(&schedule->parts, number);
    return (struct xs_region){tile.i, tile.j, tile.rows, tile.cols};
}

static inline int xs_gemm_fix_up_threads(const struct xs_gemm_schedule *schedule, double slot_bytes)
{
    return xs_threads_for(schedule->threads, slot_bytes / 4);
}

#endif
