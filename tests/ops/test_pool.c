/* The library's threads, and those that a host lends. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/threads/cancel.h"
#include "support/support.h"

static void add_index(void *sum, int64_t index, int worker)
{
    *(_Atomic int64_t *)sum += index;
}

static bool sums_rightly(int threads)
{
    _Atomic int64_t sum = 0;
    xs_parallel_for(threads, 100, add_index, &sum);
    return sum == 99 * 100 / 2;
}

struct meeting {
    atomic_int arrived;
    atomic_bool released;
};

static void wait_for_release(void *context, int64_t index, int worker)
{
    struct meeting *meeting = context;
    meeting->arrived++;
    while (!meeting->released)
        usleep(100);
}

static void *hold_three_helpers(void *meeting)
{
    xs_parallel_for(4, 4, wait_for_release, meeting);
    return NULL;
}

static void a_caller_does_not_wait_for_helpers_that_are_busy(void **state)
{
    struct meeting meeting = {0};
    pthread_t other;
    assert_ok(pthread_create(&other, NULL, hold_three_helpers, &meeting));
    while (meeting.arrived < 4)
        usleep(100);
    assert_true(sums_rightly(4));
    meeting.released = true;
    assert_ok(pthread_join(other, NULL));
}

static void wait_for_five(void *arrived, int64_t index, int worker)
{
    ++*(atomic_int *)arrived;
    while (*(atomic_int *)arrived < 5)
        sched_yield();
}

/* A lost wake-up would hang. The pauses lie around the moment at which helpers fall asleep. */
static void every_helper_wakes(void **state)
{
    for (int round = 0; round < 60; round++) {
        atomic_int arrived = 0;
        xs_parallel_for(5, 5, wait_for_five, &arrived);
        assert_int_equal(arrived, 5);
        usleep((unsigned)(round * round / 10));
    }
}

static void note_index(void *seen, int64_t index, int worker)
{
    ((int *)seen)[index]++; /* Not atomic: the loop must order this before its return. */
}

static void nest(void *wrong, int64_t index, int worker)
{
    int seen[20] = {0};
    xs_parallel_for(2 + (int)index % 4, 20, note_index, seen);
    for (int i = 0; i < 20; i++)
        *(atomic_int *)wrong += seen[i] != 1;
}

static void *keep_nesting(void *wrong)
{
    for (int round = 0; round < 50; round++)
        xs_parallel_for(3, 6, nest, wrong);
    return NULL;
}

static void many_callers_run_nested_loops(void **state)
{
    pthread_t callers[80];
    atomic_int wrong = 0;
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_ok(pthread_create(&callers[i], NULL, keep_nesting, &wrong));
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_ok(pthread_join(callers[i], NULL));
    assert_int_equal(wrong, 0);
}

static bool at_once(void *context)
{
    return true;
}

/* The caller's task ends once a helper has the other, which ends only if it is cancelled. */
static void outlast_the_caller(void *context, int64_t index, int worker)
{
    struct meeting *meeting = context;
    meeting->arrived++;
    while (worker == 0 ? meeting->arrived < 2 : !xs_cancelled())
        usleep(100);
}

static void a_waiting_caller_still_cancels_its_helpers(void **state)
{
    xishu_set_cancel_check(at_once, NULL);
    xs_parallel_for(2, 2, outlast_the_caller, &(struct meeting){0});
    const xishu_status status = xs_cancellation();
    xishu_set_cancel_check(NULL, NULL);
    assert_fails(status, XISHU_ERROR_CANCELLED, "cancelled");
}

struct host {
    int loops;
    bool declines;
};

/* With the last worker alone, which must take the others' tasks. */
static bool run_loop(void *context, int threads, xishu_work *work, void *loop)
{
    struct host *host = context;
    host->loops++;
    if (!host->declines)
        work(loop, threads - 1);
    return !host->declines;
}

static void a_host_runs_or_declines_each_loop_but_not_in_a_child(void **state)
{
    struct host host = {0};
    const xishu_lender lender = {.run = run_loop, .host = &host};
    xishu_lend_threads(&lender);
    assert_true(sums_rightly(3));
    assert_true(sums_rightly(200)); /* More threads than tasks. */
    host.declines = true;
    assert_true(sums_rightly(3));
    if (!getenv("THREADS_AFTER_FORK_BREAK")) {
        const pid_t child = fork();
        if (child == 0)
            _exit(!sums_rightly(3) || host.loops != 3);
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    xishu_lend_threads(NULL);
    assert_true(sums_rightly(3));
    assert_int_equal(host.loops, 3);
}

int main(void)
{
    alarm(600); /* A hang becomes a failure. */
    const struct CMUnitTest tests[] = {
        TEST(a_caller_does_not_wait_for_helpers_that_are_busy),
        TEST(every_helper_wakes),
        TEST(many_callers_run_nested_loops),
        TEST(a_waiting_caller_still_cancels_its_helpers),
        TEST(a_host_runs_or_declines_each_loop_but_not_in_a_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
