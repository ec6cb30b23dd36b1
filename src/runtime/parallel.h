/* The library's one parallel loop. */
#ifndef XS_RUNTIME_PARALLEL_H
#define XS_RUNTIME_PARALLEL_H

#include "runtime/compiler.h"
#include "runtime/tuning.h"

/* `worker` is below min(threads, count), and no two running tasks share one: use it to index
 * scratch. Which worker gets a task varies, so results must not depend on it. */
typedef void xs_task(void *context, int64_t index, int worker);

void xs_parallel_for_team(int threads, int64_t count, xs_task *task, void *context);

/* Runs task(context, i, worker) for every i in [0, count), and returns when all are done.
 * Every task runs in the caller's floating-point mode.
 *
 * Each worker starts on its own run of neighbouring tasks, so a repeated call finds its data in
 * the same core's cache, and then takes from the ends of the others' runs. Pass all of the job's
 * threads or 1: a lent OpenMP team ends and restarts threads whenever its size changes. */
static inline void xs_parallel_for(int threads, int64_t count, xs_task *task, void *context)
{
    if (threads > 1 && count > 1)
        xs_parallel_for_team(threads, count, task, context);
    else
        for (int64_t i = 0; i < count; i++)
            task(context, i, 0);
}

/* Runs task(context, lo, hi, worker) over [0, count), in ranges of some microseconds each. The
 * ranges follow the threads. */
typedef void xs_range_task(void *context, int64_t lo, int64_t hi, int worker);
void xs_parallel_ranges(int threads, int64_t count, double cycles_each, xs_range_task *task,
                        void *context);

/* `threads` if work of about this many cycles repays waking them, else 1. */
static inline int xs_threads_for(int threads, double cycles)
{
    return cycles >= XS_CYCLES_WORTH_THREADS ? threads : 1;
}

#endif
