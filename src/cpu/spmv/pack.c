#include "cpu/spmv/pack.h"

#include "cpu/common/lengths.h"
#include "formats/analyser/merge.h"
#include "formats/values.h"

static int32_t length_of(struct xs_indices offsets, int64_t row)
{
    return (int32_t)(xs_index(offsets, row + 1) - xs_index(offsets, row));
}

static void order_by_length(struct xs_indices offsets, int32_t count, uint16_t *order)
{
    _Static_assert(XS_SPMV_TASK_ENTRIES <= UINT16_MAX &&
                       (int)XS_SPMV_TASK_ROWS <= (int)XS_MAX_ORDERED_ROWS,
                   "a task is ordered at once");
    int32_t length[XS_SPMV_TASK_ROWS] = {0};
    for (int32_t i = 0; i < count; i++)
        length[i] = length_of(offsets, i);
    xs_order_by_length(length, count, order);
}

/* One walk serves to measure and then, with `out`, to write. */
struct walk {
    const struct xs_packer *p;
    const struct xs_spmv_task *task;
    const struct xs_spmv_slices *out;
    int32_t slices, steps;
};

static void end_slice(struct walk *w, int32_t steps, int32_t word)
{
    if (w->out)
        ((int32_t *)w->out->slices)[w->slices] = word;
    w->slices++;
    w->steps += steps;
}

INLINE void place_value(const struct xs_spmv_slices *out, int64_t slot,
                        const struct xs_sparse *matrix, int64_t position)
{
    if (out->positions)
        ((int32_t *)out->positions)[slot] = (int32_t)position;
    else
        xs_copy_value(out->values, slot, matrix->values, position, xs_size_of(matrix->type));
}

/* Writes a row's entries to every `stride`-th slot from `slot` on. */
static void place_row(const struct walk *w, int64_t entry, int64_t length, int64_t slot, int stride)
{
    const struct xs_rows a = *w->p->rows;
    const struct xs_spmv_slices out = *w->out;
    const int64_t height = w->p->plan->height;
    const int shift = __builtin_ctzll((uint64_t)height);
    for (const int64_t end = entry + length; entry < end; entry++, slot += stride) {
        if (out.short_indices)
            ((uint16_t *)out.indices)[slot] = (uint16_t)xs_index(a.columns, entry);
        else
            ((int32_t *)out.indices)[slot] = (int32_t)xs_index(a.columns, entry);
        place_value(&out, slot, w->p->matrix, xs_source_of(&a, entry));
        ((uint16_t *)out.masks)[slot >> shift] |= (uint16_t)(1 << (slot & (height - 1)));
    }
}

static void walk_sorted(struct walk *w)
{
    const int height = w->p->plan->height;
    const int32_t rows = w->task->is_piece ? 1 : w->task->rows;
    int64_t own[2];
    uint16_t order[XS_SPMV_TASK_ROWS];
    const struct xs_indices offsets = xs_spmv_task_offsets(w->task, w->p->rows->offsets, own);
    order_by_length(offsets, rows, order);

    for (int32_t first = 0, count; first < rows; first += count) {
        const int32_t longest = length_of(offsets, order[first]);
        count = (int32_t)xs_min(height, rows - first);

        /* A long row goes by itself. So does one whose own chain of additions, at about 4 cycles
         * an entry, takes less than the steps that the others would spend on padding. */
        const int32_t second = count > 1 ? length_of(offsets, order[first + 1]) : 0;
        const bool lengthwise =
            longest >= xs_spmv_long_row(w->p->matrix) ||
            (longest > 0 && 4 * (int64_t)longest < (int64_t)(longest - second) * height);
        count = lengthwise ? 1 : count;
        for (int32_t i = 0; w->out && i < count; i++) {
            const int32_t row = order[first + i];
            ((uint16_t *)w->out->ranks)[row] = (uint16_t)(first + i);
            place_row(w, xs_index(offsets, row), length_of(offsets, row),
                      (int64_t)w->steps * height + i, lengthwise ? 1 : height);
        }
        end_slice(w, lengthwise ? (int32_t)xs_ceil_div(longest, height) : longest,
                  lengthwise ? longest | XS_SLICE_LENGTHWISE : longest);
    }
}

static void place_step(const struct walk *w, const struct xs_merge *m, int64_t step, int64_t column,
                       unsigned lanes)
{
    ((int32_t *)w->out->indices)[step] = (int32_t)column;
    ((uint16_t *)w->out->masks)[step] = (uint16_t)lanes;
    for (; lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        place_value(w->out, step * w->p->plan->height + lane, w->p->matrix,
                    xs_source_of(m->a, m->cursor[lane] - 1));
    }
}

static void walk_merged(struct walk *w)
{
    const int height = w->p->plan->height;
    for (int32_t first = 0; first < w->task->rows; first += height) {
        struct xs_merge m;
        xs_merge_start(&m, w->p->rows, w->task->packing, w->task->row + first,
                       (int)xs_min(height, w->task->rows - first));
        int32_t steps = 0;
        bool overhangs = false;
        int64_t column;
        for (unsigned lanes; (lanes = xs_merge_step(&m, &column)); steps++) {
            overhangs |= m.slope && (column < 0 || column + height > w->p->rows->cols);
            if (w->out)
                place_step(w, &m, w->steps + steps, column, lanes);
        }
        end_slice(w, steps, overhangs ? steps | XS_SLICE_OVERHANGS : steps);
    }
}

static struct walk walk(const struct xs_packer *p, const struct xs_spmv_task *task,
                        const struct xs_spmv_slices *out)
{
    struct walk w = {p, task, out, 0, 0};
    if (task->packing == XS_PACK_SORTED)
        walk_sorted(&w);
    else
        walk_merged(&w);
    return w;
}

static bool has_long_row(const struct xs_packer *p, const struct xs_spmv_task *task)
{
    for (int64_t row = task->row; row < task->row + task->rows; row++)
        if (xs_row_length(p->rows, row) >= xs_spmv_long_row(p->matrix))
            return true;
    return false;
}

void xs_measure_slices(const struct xs_packer *p, enum xs_packing wanted, struct xs_spmv_task *task)
{
    task->packing = has_long_row(p, task) || task->is_piece ? XS_PACK_SORTED : wanted;
    struct walk w = walk(p, task, NULL);
    if (task->packing != XS_PACK_SORTED &&
        (int64_t)w.steps * p->plan->height > xs_most_packed_values(task->entries)) {
        task->packing = XS_PACK_SORTED;
        w = walk(p, task, NULL);
    }
    task->slices = w.slices;
    task->steps = w.steps;
}

void xs_pack_slices(const struct xs_packer *p, const struct xs_spmv_task *task)
{
    const int64_t size = xs_size_of(p->matrix->type);
    const struct xs_spmv_slices out = xs_slices_of(p->plan, task, p->matrix);
    memset(xs_spmv_array(p->plan, task->at), 0,
           (size_t)xs_slices_layout(p->plan, task, size).bytes);
    walk(p, task, &out);
}
