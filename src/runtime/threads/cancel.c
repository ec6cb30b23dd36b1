#include "runtime/threads/cancel.h"

#include <stdatomic.h>

#include "runtime/error.h"
#include "runtime/scratch.h"

struct xs_cancel_check {
    bool (*check)(void *context);
    void *context;
    atomic_bool fired, obeyed; /* A call that nobody told to stop has still done all its work. */
};

static _Thread_local struct {
    struct xs_cancel_check own, *followed;
} this_thread;

void xs_set_cancel_check(bool (*check)(void *context), void *context)
{
    this_thread.own = (struct xs_cancel_check){check, context, false, false};
    this_thread.followed = check ? &this_thread.own : NULL;
}

struct xs_cancel_check *xs_followed_check(void)
{
    return this_thread.followed;
}

struct xs_cancel_check *xs_follow_check(struct xs_cancel_check *check)
{
    struct xs_cancel_check *before = this_thread.followed;
    this_thread.followed = check;
    return before;
}

/* The check may call the library, as a signal handler of Python's can. */
static bool ask(struct xs_cancel_check *own)
{
    const struct xs_scratch in_use = xs_scratch_set_aside();
    this_thread.followed = NULL;
    const bool cancelled = own->check(own->context);
    this_thread.followed = own;
    xs_scratch_take_back(in_use);
    return cancelled;
}

void xs_poll_cancel_check(void)
{
    struct xs_cancel_check *followed = this_thread.followed;
    if (followed == &this_thread.own && !followed->fired && ask(followed))
        followed->fired = true;
}

bool xs_cancelled(void)
{
    struct xs_cancel_check *followed = this_thread.followed;
    if (!followed)
        return false;
    xs_poll_cancel_check();
    if (LIKELY(!followed->fired))
        return false;
    followed->obeyed = true;
    return true;
}

xishu_status xs_cancellation(void)
{
    return this_thread.followed && this_thread.followed->obeyed
               ? XS_FAIL(XISHU_ERROR_CANCELLED, "the call was cancelled")
               : XISHU_OK;
}

struct guarded_task {
    xs_task *task;
    void *context;
};

static void run_unless_cancelled(void *context, int64_t index, int worker)
{
    const struct guarded_task *guarded = context;
    if (!xs_cancelled())
        guarded->task(guarded->context, index, worker);
}

xishu_status xs_cancellable_for(int threads, int64_t count, xs_task *task, void *context)
{
    xs_parallel_for(threads, count, run_unless_cancelled, &(struct guarded_task){task, context});
    return xs_cancellation();
}

struct guarded_range {
    xs_range_task *task;
    void *context;
    int64_t step;
};

static void run_until_cancelled(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct guarded_range *guarded = context;
    for (; lo < hi && !xs_cancelled(); lo += guarded->step)
        guarded->task(guarded->context, lo, xs_min(lo + guarded->step, hi), worker);
}

xishu_status xs_cancellable_ranges(int threads, int64_t count, double cycles_each,
                                   xs_range_task *task, void *context)
{
    const double cycles_between_checks = 4e6;
    const int64_t step = 1 + (int64_t)(cycles_between_checks / (cycles_each + 0.01));
    xs_parallel_ranges(threads, count, cycles_each, run_until_cancelled,
                       &(struct guarded_range){task, context, step});
    return xs_cancellation();
}
