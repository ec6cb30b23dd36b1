/* Repacks one task's rows into slices. */
#ifndef XS_CPU_SPMV_PACK_H
#define XS_CPU_SPMV_PACK_H

#include "cpu/spmv/plan.h"
#include "runtime/scratch.h"

struct xs_packer {
    const struct xs_spmv_plan *plan;
    const struct xs_rows *rows;
    const struct xs_sparse *matrix;
};

/* Sets the task's slices and steps, and its packing: `wanted`, unless these rows do not suit it. */
void xs_measure_slices(const struct xs_packer *p, enum xs_packing wanted,
                       struct xs_spmv_task *task);
void xs_pack_slices(const struct xs_packer *p, const struct xs_spmv_task *task);

/* Offsets from task->at.  */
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
    l.values = xs_place(&l.bytes, slots * (plan->by_position ? 4 : value_size));
    l.masks = xs_place(&l.bytes, 2 * steps);
    return l;
}

static inline struct xs_spmv_slices xs_slices_of(const struct xs_spmv_plan *plan,
                                                 const struct xs_spmv_task *task,
                                                 const struct xs_sparse *a)
{
    const int64_t size = xs_size_of(a->type);
    const struct xs_slices_layout l = xs_slices_layout(plan, task, size);
    const char *start = xs_spmv_array(plan, task->at);
    return (struct xs_spmv_slices){
        .packing = task->packing,
        .short_indices = plan->short_indices && task->packing == XS_PACK_SORTED,
        .rows = task->rows,
        .count = task->slices,
        .long_row = xs_spmv_long_row(a),
        .slices = xs_at(start, l.slices),
        .indices = xs_at(start, l.indices),
        .values = plan->by_position ? a->values : xs_at(start, l.values),
        .positions = plan->by_position ? xs_at(start, l.values) : NULL,
        .ahead = (uintptr_t)a->values + (uintptr_t)((task->entry + task->entries) * size),
        .masks = xs_at(start, l.masks),
        .ranks = xs_at(start, l.ranks)};
}

#endif
