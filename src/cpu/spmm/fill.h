/* The planner's steps: ordering A's rows, and writing one chunk of a plan. */
#ifndef XS_CPU_SPMM_FILL_H
#define XS_CPU_SPMM_FILL_H

#include "cpu/spmm/plan.h"

/* A's rows in the plan's order. */
struct xs_ordered_rows {
    struct xs_rows rows;
    const int32_t *original; /* Each row's number in A; NULL unless they are reordered. */
};

/* Scratch for one worker: 0 bytes unless the plan has windows. */
int64_t xs_fill_scratch_bytes(const struct xs_spmm_plan *plan);

/* The model's cycles for the parts of a chunk. */
struct xs_costs {
    double entry_in_row, row;
    double unforeseen_length, binned_row;
    double entry_in_window, column, group, window;
};

/* Returns whether it binned them. */
bool xs_fill_rows(const struct xs_ordered_rows *a, const struct xs_spmm_plan *plan, int64_t index,
                  const struct xs_costs *costs);

/* Returns how many windows it wrote: 0 if they do not fit or, unless forced, would not pay. */
int32_t xs_fill_windows(const struct xs_rows *a, const struct xs_spmm_plan *plan, int64_t index,
                        const struct xs_costs *costs, void *scratch);

/* Seeks an order that keeps rows which share columns together, and sets *misses to its part of L2
 * misses. If that is under `to_beat`, `out` is a copy of A in that order, for xs_rows_free; else it
 * is empty. All of A's dimensions fit in int32. */
xishu_status xs_reorder(const struct xs_rows *a, int64_t l2_rows, double to_beat, double *misses,
                        struct xs_ordered_rows *out);

#endif
