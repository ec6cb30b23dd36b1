/* The planner's steps: ordering A's rows, and writing one chunk of a plan. */
#ifndef XS_CPU_SPMM_FILL_H
#define XS_CPU_SPMM_FILL_H

#include "cpu/spmm/plan.h"
#include "formats/values.h"

/* A's rows in the plan's order, and its values where they are. */
struct xs_ordered_rows {
    struct xs_rows rows;
    const void *values;
    int64_t value_size;
    const int32_t *original; /* Each row's number in A; NULL unless they are reordered. */
};

/* Notes that the plan's value `to` is that of A's entry `from`. */
INLINE void xs_place_value(const struct xs_ordered_rows *a, int64_t from,
                           const struct xs_spmm_plan *plan, int64_t to)
{
    const int64_t source = xs_source_of(&a->rows, from);
    if (plan->source.data)
        xs_set_index((void *)plan->source.data, plan->source.wide, to, source);
    if (plan->packed && !plan->summary.one_value)
        xs_copy_value(plan->packed, to, a->values, source, a->value_size);
}

/* The model's cycles for the parts of a chunk. */
struct xs_costs {
    double entry_in_row, row;
    double entry_in_window, column, run, unforeseen_run, window;
};

/* Returns whether it wrote them as slices. */
bool xs_fill_rows(const struct xs_ordered_rows *a, const struct xs_spmm_plan *plan, int64_t index);

/* Returns the columns that it wrote: 0 if windows do not fit or, unless forced, would not pay. */
int32_t xs_fill_windows(const struct xs_ordered_rows *a, const struct xs_spmm_plan *plan,
                        int64_t index, const struct xs_costs *costs);

/* In parts of the reads of B that miss L2. */
struct xs_reordering_goal {
    struct xs_cache_room room;
    double to_go_on; /* After the first rounds. */
    double to_beat;  /* In the end. It is no more. */
};

/* Seeks an order that keeps rows which share columns together, and sets *misses to the best that it
 * saw. If that beats the goal, `out` is a copy of A in that order, for xs_rows_free; else it is
 * empty. All of A's dimensions fit in int32. */
xishu_status xs_reorder(const struct xs_rows *a, const struct xs_reordering_goal *goal, int threads,
                        double *misses, struct xs_ordered_rows *out);

#endif
