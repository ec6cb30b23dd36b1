/* Stopping a long call early, when the check that its thread has set says so. */
#ifndef XS_RUNTIME_THREADS_CANCEL_H
#define XS_RUNTIME_THREADS_CANCEL_H

#include "runtime/parallel.h"
#include "xishu/core.h"

void xs_set_cancel_check(bool (*check)(void *context), void *context);

/* Whether the call that this thread works for should stop. Once true, it stays so. It takes some
 * nanoseconds, and a task that may run for over a tenth of a second should ask as it goes. */
bool xs_cancelled(void);

/* XISHU_ERROR_CANCELLED if xs_cancelled has been true. It does not ask again. */
xishu_status xs_cancellation(void);

/* xs_parallel_for and xs_parallel_ranges, which skip what is left once the call is cancelled, and
 * give xs_cancellation(). Every job ends by returning that, so a loop that writes only values need
 * not. After one that writes indices, sizes or a plan, return the status at once. */
xishu_status xs_cancellable_for(int threads, int64_t count, xs_task *task, void *context);
xishu_status xs_cancellable_ranges(int threads, int64_t count, double cycles_each,
                                   xs_range_task *task, void *context);

/* For a caller that waits: only it can ask the check on behalf of the threads still at work. */
void xs_poll_cancel_check(void);

/* For the parallel loop, whose workers follow the caller's check. Returns the one before. */
struct xs_cancel_check;
struct xs_cancel_check *xs_followed_check(void);
struct xs_cancel_check *xs_follow_check(struct xs_cancel_check *check);

#endif
