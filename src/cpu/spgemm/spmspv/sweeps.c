#include "cpu/spgemm/spmspv/sweeps.h"

#include <string.h>

#include "cpu/spgemm/semiring/operand.h"
#include "runtime/parallel.h"

enum { PIECES = 128 };

struct pulling {
    const struct xs_algebra *algebra;
    const struct xs_csr *a;
    struct xs_pull vector;
    int64_t tasks;
};

static void pull_task(void *context, int64_t task, int worker)
{
    const struct pulling *p = context;
    (void)worker;
    p->algebra->kernels->pull(&p->algebra->custom, p->a, xs_csr_share(p->a, task, p->tasks),
                              xs_csr_share(p->a, task + 1, p->tasks), &p->vector);
}

void xs_pull_rows(const struct xs_spmspv_job *job, const struct xs_csr *a, struct xs_pull vector)
{
    const int threads = xs_threads_for(job->threads, 2.0 * (double)(xs_csr_nnz(a) + a->rows));
    vector.mask = job->mask;
    vector.complement = (job->flags & XISHU_COMPLEMENT_MASK) != 0;
    struct pulling p = {&job->algebra, a, vector, threads > 1 ? 8 * threads : 1};
    xs_parallel_for(threads, p.tasks, pull_task, &p);
}

int64_t xs_push_bands(int64_t terms, int64_t x_entries, int64_t rows, int threads)
{
    const int64_t by_terms =
        terms / xs_max(XS_TERMS_PER_BAND, XS_TERMS_PER_BAND_AND_COLUMN * x_entries);
    return xs_clamp(xs_min(by_terms, rows / XS_ROWS_PER_BAND), 1, threads);
}

struct pushing {
    const struct xs_push *push;
    int64_t bands;
};

static int64_t first_row_of(const struct pushing *p, int64_t band)
{
    const int64_t rows = p->push->columns->cols;
    return xs_min(xs_round_up(rows * band / p->bands, XS_CACHE_LINE), rows);
}

/* Where a column of A reaches `row`. In a mesh, most lie wholly on one side. */
static int64_t entries_above(struct xs_row column, int64_t row)
{
    if (column.count == 0 || column.columns[0] >= row)
        return 0;
    if (column.columns[column.count - 1] < row)
        return column.count;
    return xs_columns_below(column.columns, column.count, (int32_t)row);
}

/* The kernel sees the columns' pieces in the rows [lo, hi) as the even rows of another matrix. */
static void push_pieces(const struct xs_push *push, int64_t lo, int64_t hi)
{
    int64_t bounds[2 * PIECES];
    int32_t evens[PIECES];
    struct xs_csr pieces = *push->columns;
    pieces.offsets = bounds;
    for (int64_t first = 0; first < push->x.count; first += PIECES) {
        const struct xs_row x = {xs_min(PIECES, push->x.count - first), evens,
                                 xs_at(push->x.values, first * pieces.value_size)};
        for (int64_t i = 0; i < x.count; i++) {
            const int64_t j = push->x.columns[first + i], start = push->columns->offsets[j];
            const struct xs_row column = xs_csr_row(push->columns, j);
            evens[i] = (int32_t)(2 * i);
            bounds[2 * i] = start + entries_above(column, lo);
            bounds[2 * i + 1] = start + entries_above(column, hi);
        }
        push->algebra->kernels->scatter(&push->algebra->custom, push->sums, push->found, &x,
                                        &pieces);
    }
}

static void push_band(void *context, int64_t band, int worker)
{
    const struct pushing *p = context;
    const struct xs_push *push = p->push;
    const struct xs_algebra *algebra = push->algebra;
    const int64_t lo = first_row_of(p, band), hi = first_row_of(p, band + 1);
    (void)worker;
    memset(push->found + lo, 0, (size_t)(hi - lo));
    xs_clear_sums(algebra, xs_at(push->sums, lo * algebra->sum_size), hi - lo);
    if (p->bands == 1)
        algebra->kernels->scatter(&algebra->custom, push->sums, push->found, &push->x,
                                  push->columns);
    else
        push_pieces(push, lo, hi);
}

void xs_push_columns(const struct xs_push *push, int threads)
{
    struct pushing p = {push,
                        xs_push_bands(push->terms, push->x.count, push->columns->cols, threads)};
    xs_parallel_for(threads, p.bands, push_band, &p);
}
