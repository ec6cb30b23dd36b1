/* The parallel loop, concurrent callers and forks. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "support/spmm_case.h"

enum { CALLERS = 8, ROWS = 2000, WIDTH = 8 };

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

static void memory_stays_flat(void **state)
{
    struct caller caller = make_caller(lopsided_pattern(ROWS, 300, 8, 5000), 3);
    assert_ok(call_spmm(&caller.t));
    const int64_t made = xs_allocations_made();
    for (int round = 0; round < 20; round++)
        assert_ok(call_spmm(&caller.t));
    assert_int_equal(xs_allocations_made(), made);
    close_spmm(&caller.t);
}

static void a_forked_child_multiplies_on_threads_and_streams(void **state)
{
    struct caller caller = make_caller(lopsided_pattern(ROWS, 300, 8, 5000), 3);
    xishu_matrix *matrix = matrix_of(&caller.t);
    caller.matrix = matrix;
    keep_multiplying(&caller);

    const bool emulated = getenv("EMULATED");
    if (emulated)
        print_message("The child starts no thread: that would crash qemu-user itself.\n");
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        alarm(120); /* A hang becomes a failure. */
    if (child == 0 && emulated) {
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
    assert_int_equal(xishu_get_num_threads(), xs_default_team_size());
}

static void the_hosts_openmp_setting_is_left_alone(void **state)
{
    const int before = xs_default_team_size();
    struct caller caller = make_caller(lopsided_pattern(ROWS, 300, 8, 5000), 3);
    assert_ok(xishu_set_num_threads(before + 1));
    assert_ok(call_spmm(&caller.t));
    assert_int_equal(xs_default_team_size(), before);
    close_spmm(&caller.t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_task_runs_once_on_a_worker_of_its_own),
        TEST(callers_share_a_descriptor_a_plan_and_a_matrix),
        TEST(memory_stays_flat),
        TEST(a_forked_child_multiplies_on_threads_and_streams),
        TEST(the_thread_count_is_checked),
        TEST(the_hosts_openmp_setting_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
