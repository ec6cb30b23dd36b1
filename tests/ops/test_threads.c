/* The parallel loop, concurrent callers and forks. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/limits/capacity.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"
#include "runtime/stream.h"
#include "support/acl_calls.h"
#include "support/spmm_case.h"

enum { CALLERS = 8, ROWS = 2000, WIDTH = 8 };

/* A fill of this size is queued, not run at once. */
enum { QUEUED_BYTES = 80 << 10 };

struct tally {
    int workers;
    atomic_int runs[1000], busy[300], faults;
};

static void count_run(void *context, int64_t index, int worker)
{
    struct tally *tally = context;
    tally->faults += worker >= tally->workers || tally->busy[worker]++ != 0;
    tally->runs[index]++;
    tally->busy[worker]--;
}

static void each_task_runs_once_on_a_worker_of_its_own(void **state)
{
    const int threads[] = {1, 2, 7, 300}, counts[] = {0, 1, 5, 1000};
    for (int i = 0; i < 16; i++) {
        struct tally tally = {.workers = (int)xs_min(threads[i / 4], counts[i % 4])};
        xs_parallel_for(threads[i / 4], counts[i % 4], count_run, &tally);
        assert_int_equal(tally.faults, 0);
        for (int task = 0; task < 1000; task++)
            assert_int_equal(tally.runs[task], task < counts[i % 4]);
    }
}

struct caller {
    struct spmm_case t;
    const xishu_matrix *matrix;
    int number, wrong;
    bool on_a_stream;
};

/* A holds ones and B the caller's number, so each row of C is that times the row's length. */
static void count_wrong(struct caller *caller)
{
    const struct spmm_case *t = &caller->t;
    for (int64_t i = 0; i < ROWS; i++)
        caller->wrong += element(&t->c, i, i % WIDTH) !=
                         (double)(caller->number * (t->a.offsets[i + 1] - t->a.offsets[i]));
    fill_dense(&t->c, -1);
}

static void *keep_multiplying(void *context)
{
    struct caller *caller = context;
    aclrtStream stream = NULL;
    if (caller->on_a_stream)
        caller->wrong += aclrtCreateStream(&stream) != 0;
    caller->wrong += aclsparseSetStream(caller->t.handle, stream) != 0;
    for (int round = 0; round < 10; round++) {
        caller->wrong += xishu_spmm(1, caller->matrix, &caller->t.b, 0, &caller->t.c) != XISHU_OK;
        count_wrong(caller);
        caller->wrong += call_spmm(&caller->t) || aclrtSynchronizeStream(stream);
        count_wrong(caller);
    }
    caller->wrong += stream && aclrtDestroyStream(stream);
    return NULL;
}

static struct caller make_caller(struct pattern a, int number)
{
    struct caller caller = {
        .t = open_spmm(a, WIDTH, (struct spmm_options){.b_by_column = number % 3 == 0}),
        .number = number,
        .on_a_stream = number % 2};
    for (int64_t p = 0; p < a.nnz; p++)
        put(caller.t.values, ACL_FLOAT, p, 1);
    fill_dense(&caller.t.b, number);
    return caller;
}

static xishu_matrix *matrix_of(const struct spmm_case *t)
{
    xishu_matrix *matrix;
    assert_ok(xishu_matrix_from_csr(t->a.rows, t->a.cols, t->a.nnz, t->offsets, t->columns,
                                    t->values, ACL_INT32, ACL_FLOAT, &matrix));
    return matrix;
}

static void callers_share_a_descriptor_a_plan_and_a_matrix(void **state)
{
    const struct pattern a = lopsided_pattern(ROWS, 300, 8, 5000);
    struct caller owner = make_caller(a, 0), callers[CALLERS];
    xishu_matrix *matrix = matrix_of(&owner.t);
    pthread_t threads[CALLERS];
    assert_ok(preprocess_spmm(&owner.t));
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = make_caller(a, i + 1);
        assert_ok(aclsparseDestroySpMat(callers[i].t.mat_a));
        callers[i].t.mat_a = owner.t.mat_a;
        callers[i].t.plan = owner.t.plan;
        callers[i].matrix = matrix;
    }
    for (int i = 0; i < CALLERS; i++)
        assert_ok(pthread_create(&threads[i], NULL, keep_multiplying, &callers[i]));
    for (int i = 0; i < CALLERS; i++) {
        assert_ok(pthread_join(threads[i], NULL));
        assert_int_equal(callers[i].wrong, 0);
        callers[i].t.mat_a = NULL;
        close_spmm(&callers[i].t);
    }
    close_spmm(&owner.t);
    xishu_matrix_free(matrix);
}

/* What the threads of run_together have in common. */
struct crowd {
    aclrtStream stream;
    aclrtEvent event;
    pthread_barrier_t barrier;
    atomic_int arrived, wrong;
};

static void run_together(void *(*body)(void *crowd))
{
    struct crowd crowd = {0};
    pthread_t threads[CALLERS];
    assert_ok(pthread_barrier_init(&crowd.barrier, NULL, CALLERS));
    assert_ok(aclrtCreateStream(&crowd.stream) || aclrtCreateEvent(&crowd.event));
    for (int i = 0; i < CALLERS; i++)
        assert_ok(pthread_create(&threads[i], NULL, body, &crowd));
    for (int i = 0; i < CALLERS; i++)
        assert_ok(pthread_join(threads[i], NULL));
    assert_int_equal(crowd.wrong, 0);
    assert_ok(aclrtDestroyEvent(crowd.event) || aclrtDestroyStream(crowd.stream));
    assert_ok(pthread_barrier_destroy(&crowd.barrier));
}

static void *run_every_operator(void *context)
{
    struct crowd *crowd = context;
    const int me = crowd->arrived++;
    for (int turn = me; turn < me + ACL_OPERATORS; turn++) {
        aclrtStream streams[] = {NULL, crowd->stream, NULL};
        crowd->wrong += aclrtCreateStream(&streams[2]) != 0;
        const struct acl_options options = {streams[(turn + me) % 3], .device_scalars = me % 2};
        const struct acl_outcome outcome = run_acl_operator(turn % ACL_OPERATORS, options);
        crowd->wrong += outcome.status || !outcome.right || aclrtDestroyStream(streams[2]);
        if (turn % CALLERS == 0) /* This stops the executor under the others. */
            aclFinalize();
    }
    return NULL;
}

static void threads_run_every_operator_on_their_own_streams_and_a_shared_one(void **state)
{
    run_together(run_every_operator);
}

static bool is_complete(aclrtEvent event)
{
    aclrtEventRecordedStatus status;
    return !aclrtQueryEventStatus(event, &status) && status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

/* A value passes from a stream of the thread's own, by an event, to the stream that all share. */
static bool relay(struct crowd *crowd, char *block, char value)
{
    aclrtStream own;
    aclrtEvent written;
    char copy = 0;
    return !aclrtCreateStream(&own) && !aclrtCreateEvent(&written) &&
           !aclrtMemsetAsync(block, QUEUED_BYTES, value, QUEUED_BYTES, own) &&
           !aclrtRecordEvent(written, own) &&
           !aclrtRecordEvent(crowd->event, value % 2 ? own : NULL) &&
           !aclrtStreamWaitEvent(crowd->stream, written) && !aclrtDestroyEvent(written) &&
           !aclrtMemcpyAsync(&copy, 1, block, 1, ACL_MEMCPY_DEFAULT, crowd->stream) &&
           !aclrtSynchronizeStream(crowd->stream) && copy == value && !aclrtDestroyStream(own);
}

static void *keep_relaying(void *context)
{
    struct crowd *crowd = context;
    void *block = NULL;
    crowd->wrong += aclrtMalloc(&block, QUEUED_BYTES, ACL_MEM_MALLOC_HUGE_FIRST) != 0;
    for (char round = 1; round <= 30; round++) {
        crowd->wrong += !relay(crowd, block, round);
        crowd->wrong += aclrtRecordEvent(crowd->event, crowd->stream) != 0;
        pthread_barrier_wait(&crowd->barrier);
        crowd->wrong += aclrtSynchronizeEvent(crowd->event) || !is_complete(crowd->event);
        pthread_barrier_wait(&crowd->barrier);
    }
    crowd->wrong += aclrtFree(block) != 0;
    return NULL;
}

static void threads_record_and_await_events(void **state)
{
    run_together(keep_relaying);
}

static void *fail_in_its_own_way(void *context)
{
    struct crowd *crowd = context;
    const int count = -1 - crowd->arrived++;
    char expected[32];
    snprintf(expected, sizeof expected, "count is %d;", count);
    crowd->wrong += xishu_set_num_threads(count) != XISHU_ERROR_VALUE;
    pthread_barrier_wait(&crowd->barrier);
    crowd->wrong += !strstr(xishu_last_error(), expected);
    return NULL;
}

static void each_thread_keeps_its_own_message(void **state)
{
    run_together(fail_in_its_own_way);
}

static void a_repeated_product_allocates_nothing(void **state)
{
    struct caller caller = make_caller(lopsided_pattern(ROWS, 300, 8, 5000), 3);
    assert_ok(call_spmm(&caller.t));
    const int64_t made = xs_allocations_made();
    for (int round = 0; round < 20; round++)
        assert_ok(call_spmm(&caller.t));
    assert_int_equal(xs_allocations_made(), made);
    close_spmm(&caller.t);
}

enum { CALLS_IN_A_ROUND = 10 };

static bool run_a_round(const struct spmm_case *t, const xishu_matrix *matrix, aclrtStream stream)
{
    aclrtEvent event;
    aclsparseHandle_t handle;
    xishu_matrix *transpose = NULL;
    const bool done = !call_spmm(t) && !aclrtCreateEvent(&event) &&
                      !aclrtRecordEvent(event, stream) && !aclrtSynchronizeEvent(event) &&
                      !aclrtDestroyEvent(event) && !aclsparseCreate(&handle) &&
                      !aclsparseDestroy(handle) && !xishu_matrix_transpose(matrix, &transpose) &&
                      !xishu_spmm(1, transpose, &t->b, 0, &t->c);
    xishu_matrix_free(transpose);
    return done;
}

static void memory_stays_flat_over_a_million_calls(void **state)
{
    struct spmm_case t = open_spmm(banded_pattern(2, 1), 1, (struct spmm_options){0});
    xishu_matrix *matrix = matrix_of(&t);
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseSetStream(t.handle, stream) || preprocess_spmm(&t));
    int64_t live = 0;
    for (int calls = 0; calls < 1000000; calls += CALLS_IN_A_ROUND) {
        assert_true(run_a_round(&t, matrix, stream));
        if (calls == 100000) /* By now the transpose has earned its plan. */
            live = xs_allocations_live();
    }
    assert_int_equal(xs_allocations_live(), live);
    assert_ok(aclrtDestroyStream(stream));
    close_spmm(&t);
    xishu_matrix_free(matrix);
}

/* Holds the stream until its caller has filled the queue, and a little longer. */
static xishu_status hold_until_full(const void *args)
{
    const int64_t *full = args;
    while (xs_allocations_live() < *full)
        sched_yield();
    return usleep(10000) == 0 ? XISHU_OK : XISHU_ERROR_IO;
}

static void a_caller_that_never_synchronizes_queues_only_so_much(void **state)
{
    aclrtStream stream;
    char byte;
    assert_ok(aclrtCreateStream(&stream));
    const int64_t full = xs_allocations_live() + XS_MAX_QUEUED;
    int64_t most = 0;
    assert_ok(xs_enqueue(stream,
                         &(struct xs_command){"hold", hold_until_full, &full, sizeof full, false}));
    for (int i = 0; i < 2 * XS_MAX_QUEUED; i++) {
        assert_ok(aclrtMemsetAsync(&byte, 1, 0, 1, stream));
        most = xs_max(most, xs_allocations_live());
    }
    assert_ok(aclrtDestroyStream(stream));
    assert_true(most <= full);
}

static void a_forked_child_multiplies_on_threads_and_streams(void **state)
{
    struct caller caller = make_caller(lopsided_pattern(ROWS, 300, 8, 5000), 3);
    xishu_matrix *matrix = matrix_of(&caller.t);
    caller.matrix = matrix;
    keep_multiplying(&caller);

    const char *fragile_tool = getenv("THREADS_AFTER_FORK_BREAK");
    if (fragile_tool)
        print_message("The child starts no thread: that would break %s itself.\n", fragile_tool);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        alarm(120); /* A hang becomes a failure. */
    if (child == 0 && fragile_tool) {
        caller.wrong += xishu_set_num_threads(1) != XISHU_OK;
        caller.on_a_stream = false;
    }
    keep_multiplying(&caller);
    if (child == 0)
        _exit(caller.wrong != 0);

    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(caller.wrong, 0);
    close_spmm(&caller.t);
    xishu_matrix_free(matrix);
}

static void the_thread_count_is_checked(void **state)
{
    assert_ok(xishu_set_num_threads(5));
    assert_fails(xishu_set_num_threads(-1), XISHU_ERROR_VALUE, "count is -1");
    assert_fails(xishu_set_num_threads(1025), XISHU_ERROR_VALUE, "count is 1025");
    assert_int_equal(xishu_get_num_threads(), 5);
    assert_ok(xishu_set_num_threads(0));
    assert_int_equal(xishu_get_num_threads(), xs_default_threads(xs_cpu_quota("")));
}

static int read_count(void *count)
{
    return *(int *)count;
}

static void the_default_count_keeps_to_the_quota_unless_one_was_chosen(void **state)
{
    const int setting = xs_default_threads(INT_MAX);
    assert_int_equal(xs_default_threads(setting + 1), setting);
    const char *variable = getenv("OMP_NUM_THREADS");
    assert_int_equal(xs_default_threads(1), variable && *variable ? setting : 1);

    int count = 0;
    const xishu_lender lender = {.count = read_count, .host = &count};
    xishu_lend_threads(&lender);
    assert_int_equal(xs_default_threads(INT_MAX), setting);
    count = setting + 1000;
    assert_int_equal(xs_default_threads(1), count);
    xishu_lend_threads(NULL);
}

static void the_quota_also_lowers_a_count_of_physical_cores(void **state)
{
    enum { CPUS = 64, QUOTA = 2 };
    assert_int_equal(xs_team_within_quota(64, CPUS, QUOTA), QUOTA);
    assert_int_equal(xs_team_within_quota(32, CPUS, QUOTA), QUOTA);
    assert_int_equal(xs_team_within_quota(48, CPUS, QUOTA), QUOTA); /* Cores of both kinds. */
    assert_int_equal(xs_team_within_quota(32, CPUS, INT_MAX), 32);
    assert_int_equal(xs_team_within_quota(8, CPUS, QUOTA), 8);
    assert_int_equal(xs_team_within_quota(65, CPUS, QUOTA), 65);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_task_runs_once_on_a_worker_of_its_own),
        TEST(callers_share_a_descriptor_a_plan_and_a_matrix),
        TEST(threads_run_every_operator_on_their_own_streams_and_a_shared_one),
        TEST(threads_record_and_await_events),
        TEST(each_thread_keeps_its_own_message),
        TEST(a_repeated_product_allocates_nothing),
        TEST(memory_stays_flat_over_a_million_calls),
        TEST(a_caller_that_never_synchronizes_queues_only_so_much),
        TEST(a_forked_child_multiplies_on_threads_and_streams),
        TEST(the_thread_count_is_checked),
        TEST(the_default_count_keeps_to_the_quota_unless_one_was_chosen),
        TEST(the_quota_also_lowers_a_count_of_physical_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
