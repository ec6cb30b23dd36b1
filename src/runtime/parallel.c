#include "runtime/parallel.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "runtime/float_mode.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"
#include "runtime/threads/pool.h"

/* Workers past this many start by taking from others, which keeps the loop's frame small. */
enum { MAX_RUNS = 256 };

/* The steps that remain of one worker's run: the first in the low half, the end in the high. */
struct run {
    alignas(XS_CACHE_LINE) _Atomic uint64_t steps;
};

struct loop {
    xs_task *task;
    void *context;
    int64_t count, tasks_per_step;
    int workers, runs;
    pthread_t caller;
    xs_float_mode float_mode;      /* The caller's, */
    struct xs_cancel_check *check; /* as is this. */
    struct run run[MAX_RUNS];
};

/* The owner takes from the front and others from the back. -1 if the run is used up. */
static int64_t take_step(struct run *run, bool owner)
{
    uint64_t steps = atomic_load_explicit(&run->steps, memory_order_relaxed);
    for (;;) {
        const uint32_t lo = (uint32_t)steps, hi = (uint32_t)(steps >> 32);
        if (lo >= hi)
            return -1;
        const uint64_t rest = owner ? steps + 1 : steps - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak_explicit(&run->steps, &steps, rest, memory_order_relaxed,
                                                  memory_order_relaxed))
            return owner ? lo : hi - 1;
    }
}

static void run_steps(struct loop *loop, int worker)
{
    for (int offset = 0; offset < loop->runs; offset++) {
        const int victim = (worker + offset) % loop->runs;
        for (int64_t step; (step = take_step(&loop->run[victim], victim == worker)) >= 0;) {
            const int64_t lo = step * loop->tasks_per_step;
            const int64_t hi = xs_min(lo + loop->tasks_per_step, loop->count);
            for (int64_t i = lo; i < hi; i++)
                loop->task(loop->context, i, worker);
        }
    }
}

static void work(void *context, int worker)
{
    struct loop *loop = context;
    if (worker >= loop->workers)
        return;
    if (pthread_equal(loop->caller, pthread_self())) {
        run_steps(loop, worker);
        return;
    }
    xs_float_mode own_mode; /* A lent thread goes back to the host's work. */
    xs_get_float_mode(&own_mode);
    xs_set_float_mode(&loop->float_mode);
    struct xs_cancel_check *own_check = xs_follow_check(loop->check);
    run_steps(loop, worker);
    xs_follow_check(own_check);
    xs_set_float_mode(&own_mode);
}

void xs_parallel_for_team(int threads, int64_t count, xs_task *task, void *context)
{
    struct loop loop;
    loop.task = task;
    loop.context = context;
    loop.count = count;
    loop.tasks_per_step = xs_ceil_div(count, INT32_MAX);
    loop.workers = (int)xs_min(threads, count);
    loop.runs = (int)xs_min(loop.workers, MAX_RUNS);
    loop.caller = pthread_self();
    loop.check = xs_followed_check();
    xs_get_float_mode(&loop.float_mode);

    const uint64_t steps = (uint64_t)xs_ceil_div(count, loop.tasks_per_step);
    for (int r = 0; r < loop.runs; r++) {
        const uint64_t lo = steps * r / loop.runs, hi = steps * (r + 1) / loop.runs;
        atomic_init(&loop.run[r].steps, lo | hi << 32);
    }
    const xishu_lender *lender = xs_lender_of_loops();
    if (lender && lender->run(lender->host, threads, work, &loop))
        run_steps(&loop, 0); /* Nothing is left, unless only surplus workers came. */
    else
        xs_pool_run(loop.workers, work, &loop);
}
