/* Repacks one task's rows into slices. */
#ifndef XS_OPS_SPMV_PACK_H
#define XS_OPS_SPMV_PACK_H

#include "ops/spmv/plan.h"
#include "runtime/scratch.h"

struct xs_packer {
    const struct xs_spmv_plan *plan;
    const struct xs_rows *rows;
    const struct xs_sparse *matrix;
};

/* Orders `count` rows from longest to shortest, keeping equals in their order. */
void xs_order_by_length(struct xs_indices offsets, int32_t count, uint16_t *order);

/* Sets the task's slices and steps, and its packing: `wanted`, unless these rows do not suit it. */
void xs_measure_slices(const struct xs_packer *p, enum xs_packing wanted,
                       struct xs_spmv_task *task);
void xs_pack_slices(const struct xs_packer *p, const struct xs_spmv_task *task);

/* Offsets from task->at. What the fast loops never read comes last. */
struct xs_slices_layout {
    int64_t slices, ranks, indices, values, masks, bytes;
};

static inline struct xs_slices_layout xs_slices_layout(const struct xs_spmv_plan *plan,
                                                       const struct xs_spmv_task *task,
                                                       int64_t value_size)
{
    const bool sorted = task->packing == XS_PACK_SORTED;
    const int64_t steps = task->steps, slots = steps * plan->height;
    struct xs_slices_layout l = {0};
    l.slices = xs_place(&l.bytes, 4 * (int64_t)task->slices);
    l.ranks = xs_place(&l.bytes, sorted ? 2 * (int64_t)task->rows : 0);
    l.indices = xs_place(&l.bytes, !sorted               ? 4 * steps
                                   : plan->short_indices ? 2 * slots
                                                         : 4 * slots);
    l.values = xs_place(&l.bytes, slots * value_size);
    l.masks = xs_place(&l.bytes, 2 * steps);
    return l;
}

static inline struct xs_spmv_slices
xs_slices_of(const struct xs_spmv_plan *plan, const struct xs_spmv_task *task, int64_t value_size)
{
    const struct xs_slices_layout l = xs_slices_layout(plan, task, value_size);
    const char *start = xs_spmv_array(plan, task->at);
    return (struct xs_spmv_slices){.packing = task->packing,
                                   .short_indices =
                                       plan->short_indices && task->packing == XS_PACK_SORTED,
                                   .rows = task->rows,
                                   .count = task->slices,
                                   .slices = xs_at(start, l.slices),
                                   .indices = xs_at(start, l.indices),
                                   .values = xs_at(start, l.values),
                                   .masks = xs_at(start, l.masks),
                                   .ranks = xs_at(start, l.ranks)};
}

#endif
