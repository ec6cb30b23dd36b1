#include "cpu/common/cutter.h"

#include "cpu/common/locality.h"
#include "runtime/threads/cancel.h"

struct weighing {
    const void *matrix;
    int64_t row_work;
};

static int64_t work_before_row(const void *weighing, int64_t row)
{
    const struct weighing *w = weighing;
    return xs_index(((const struct xs_rows *)w->matrix)->offsets, row) + w->row_work * row;
}

/* A line's values are taken to be spread evenly over its rows. */
static int64_t work_before_stored(const void *weighing, int64_t row)
{
    const struct weighing *w = weighing;
    const struct xs_sparse *a = w->matrix;
    double share = (double)row / (double)a->rows;
    if (a->format != XISHU_FORMAT_DIA && row < a->rows) {
        const int64_t line = row / a->block_rows, start = xs_index(a->outer, line);
        const double within = (double)(row % a->block_rows) / (double)a->block_rows;
        share = ((double)start + within * (double)(xs_index(a->outer, line + 1) - start)) /
                (double)xs_sparse_inner_count(a);
    }
    return (int64_t)(share * (double)a->nnz) + w->row_work * row;
}

/* ---- In turn ---- */

INLINE int64_t rows_that_fit(const struct xs_cutter *c, xs_work_before *before,
                             const struct weighing *w, int64_t rows)
{
    const int64_t last = xs_min(rows, c->row + c->most_rows);
    return xs_row_at_work(before, w, c->row, last, before(w, c->row) + c->work) - c->row;
}

bool xs_next_chunk(struct xs_cutter *c, const struct xs_rows *a, struct xs_chunk *chunk)
{
    if (c->row == a->rows)
        return false;
    const int64_t length = xs_row_length(a, c->row), end = xs_index(a->offsets, c->row + 1);
    if (length > c->longest_whole) {
        const int64_t piece =
            xs_min(xs_ceil_div(length, xs_ceil_div(length, c->longest_whole)), end - c->entry);
        *chunk = (struct xs_chunk){c->row, c->entry, 1, (int32_t)piece, c->slots++};
        c->entry += piece;
        c->row += c->entry == end;
        return true;
    }

    int64_t rows =
        xs_max(1, rows_that_fit(c, work_before_row, &(struct weighing){a, c->row_work}, a->rows));
    if (c->unit > 1 && c->row + rows < a->rows && 2 * rows >= c->unit)
        rows = xs_max(rows - rows % c->unit, c->unit / 2);
    for (int64_t i = 1; c->work > c->longest_whole && i < rows; i++)
        if (xs_row_length(a, c->row + i) > c->longest_whole)
            rows = i;
    const int64_t entries = xs_index(a->offsets, c->row + rows) - c->entry;
    *chunk = (struct xs_chunk){c->row, c->entry, (int32_t)rows, (int32_t)entries, -1};
    c->row += rows;
    c->entry += entries;
    return true;
}

bool xs_next_stored_chunk(struct xs_cutter *c, const struct xs_sparse *a, struct xs_chunk *chunk)
{
    if (c->row == a->rows)
        return false;
    const struct weighing w = {a, c->row_work};
    const int64_t unit = xs_has_blocks(a) && a->block_rows <= 64 ? a->block_rows : c->unit;
    int64_t rows = rows_that_fit(c, work_before_stored, &w, a->rows);
    if (c->row + rows < a->rows)
        rows = xs_min(xs_max(rows - rows % unit, unit), a->rows - c->row);
    for (; a->format == XISHU_FORMAT_BITMAP && c->block < xs_index(a->outer, c->row / unit);
         c->block++)
        c->entry += xs_count_bits(a->masks[c->block]);

    const int64_t work = work_before_stored(&w, c->row + rows) - work_before_stored(&w, c->row);
    *chunk =
        (struct xs_chunk){c->row, c->entry, (int32_t)rows, (int32_t)xs_min(work, INT32_MAX), -1};
    c->row += rows;
    return true;
}

/* ---- On the spot ---- */

/* A range is short enough for its rows to stay in L2 if a kernel goes over it in several passes. */
enum { RANGE_BYTES = 1 << 18, LEAST_WORK = 64, MOST_WORK = 2048 };

struct sharing {
    const struct xs_rows *a;
    int64_t work; /* Of one range. */
    int prefetch;
    xs_rows_task *task;
    const void *context;
};

int64_t xs_range_start(const struct xs_rows *a, int64_t work)
{
    return xs_row_at_work(work_before_row, &(struct weighing){a, XS_RANGE_ROW_WORK}, 0,
                          xs_min(a->rows, work / XS_RANGE_ROW_WORK), work);
}

static void run_range(void *context, int64_t index, int worker)
{
    const struct sharing *s = context;
    const struct xs_rows *a = s->a;
    const struct xs_row_range range = {xs_range_start(a, index * s->work),
                                       xs_range_start(a, (index + 1) * s->work),
                                       a->offsets,
                                       a->columns,
                                       a->source,
                                       s->prefetch};
    (void)worker;
    if (range.lo < range.hi)
        s->task(s->context, &range);
}

void xs_for_row_ranges(const struct xs_rows *a, double bytes, int threads, xs_rows_task *task,
                       const void *context)
{
    const int64_t all = xs_work_of(a->rows, a->nnz);
    const int64_t work = xs_clamp((int64_t)(RANGE_BYTES / (1 + bytes)), LEAST_WORK, MOST_WORK);
    const int prefetch = bytes < RANGE_BYTES ? xs_guess_prefetch(a, (int64_t)bytes) : 0;
    xs_cancellable_for(xs_threads_for(threads, (double)all * (2 + bytes / 32)),
                       xs_ceil_div(all, work), run_range,
                       &(struct sharing){a, work, prefetch, task, context});
}
