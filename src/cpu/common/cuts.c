#include "cpu/common/cuts.h"

#include "cpu/common/prefetch.h"
#include "runtime/parallel.h"

/* A range is short enough for its rows to stay in L2 if a kernel goes over it in several passes. */
enum { RANGE_BYTES = 1 << 18, LEAST_WORK = 64, MOST_WORK = 2048 };

struct sharing {
    const struct xs_rows *a;
    int64_t work; /* Of one range. */
    int prefetch;
    xs_rows_task *task;
    const void *context;
};

int64_t xs_row_at_work(const struct xs_rows *a, int64_t work)
{
    int64_t lo = 0, hi = xs_min(a->rows, work / XS_ROW_WORK);
    while (lo < hi) {
        const int64_t middle = (lo + hi + 1) / 2;
        if (xs_work_of(middle, xs_index(a->offsets, middle)) <= work)
            lo = middle;
        else
            hi = middle - 1;
    }
    return lo;
}

static void run_range(void *context, int64_t index, int worker)
{
    const struct sharing *s = context;
    const struct xs_rows *a = s->a;
    const struct xs_row_range range = {xs_row_at_work(a, index * s->work),
                                       xs_row_at_work(a, (index + 1) * s->work),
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
    xs_parallel_for(xs_threads_for(threads, (double)all * (2 + bytes / 32)), xs_ceil_div(all, work),
                    run_range, &(struct sharing){a, work, prefetch, task, context});
}
