#include "runtime/parallel.h"

struct range_loop {
    int64_t count, step;
    xs_range_task *task;
    void *context;
};

static void run_piece(void *context, int64_t piece, int worker)
{
    const struct range_loop *loop = context;
    const int64_t lo = piece * loop->step;
    loop->task(loop->context, lo, lo + xs_min(loop->step, loop->count - lo), worker);
}

void xs_parallel_ranges(int threads, int64_t count, double cycles_each, xs_range_task *task,
                        void *context)
{
    /* Each piece starts with nothing prefetched, so pieces are as long as balance allows. */
    const double cycles = (double)count * cycles_each, longest = 400000;
    if (xs_threads_for(threads, cycles) == 1 || count == 1) {
        if (count > 0)
            task(context, 0, count, 0);
        return;
    }
    const int64_t step =
        xs_min(xs_ceil_div(count, 4 * (int64_t)threads), 1 + (int64_t)(longest / cycles_each));
    struct range_loop loop = {count, step, task, context};
    xs_parallel_for(threads, xs_ceil_div(count, step), run_piece, &loop);
}
