/* Work runs in its caller's floating-point mode, on any thread. */
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "runtime/half.h"
#include "runtime/parallel.h"
#include "runtime/stream.h"
#include "support/spmm_case.h"

enum { THREADS = 3 };
enum mode { DEFAULT, UPWARD, TOWARD_ZERO, FLUSHING, MODES };

static void flush_subnormals(bool flush)
{
#if defined(__x86_64__)
    const unsigned inputs_and_results = 0x8040;
    _mm_setcsr(flush ? _mm_getcsr() | inputs_and_results : _mm_getcsr() & ~inputs_and_results);
#elif defined(__aarch64__)
    const uint64_t flush_to_zero = 1 << 24;
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    control = flush ? control | flush_to_zero : control & ~flush_to_zero;
    __asm__ volatile("msr fpcr, %0" : : "r"(control));
#endif
}

static void enter(enum mode mode)
{
    fesetround(mode == UPWARD ? FE_UPWARD : mode == TOWARD_ZERO ? FE_TOWARDZERO : FE_TONEAREST);
    flush_subnormals(mode == FLUSHING);
}

/* By what arithmetic does. */
static enum mode current_mode(void)
{
    volatile float one = 1, small = 0x1p-30F, subnormal = 0x1p-140F;
    if (xs_float_bits(subnormal * one) == 0)
        return FLUSHING;
    return one + small > 1 ? UPWARD : one - small < 1 ? TOWARD_ZERO : DEFAULT;
}

struct census {
    enum mode expected;
    atomic_int wrong;
};

static void count_thread(void *context)
{
    struct census *census = context;
    census->wrong += current_mode() != census->expected;
}

static void count_task(void *context, int64_t index, int worker)
{
    count_thread(context);
    usleep(200); /* So that every worker gets some. */
}

static void expect_a_loop_in(enum mode mode)
{
    struct census census = {mode, 0};
    enter(mode);
    xs_parallel_for(THREADS, 60, count_task, &census);
    const enum mode after = current_mode();
    enter(DEFAULT);
    assert_int_equal(census.wrong, 0);
    assert_int_equal(after, mode);
}

static void tasks_run_in_the_callers_mode(void **state)
{
    for (int turn = 0; turn <= MODES; turn++)
        expect_a_loop_in(turn % MODES);
}

struct loan {
    xishu_work *work;
    void *loop;
    enum mode afterwards;
};

static void *work_while_flushing(void *context)
{
    struct loan *loan = context;
    enter(FLUSHING);
    loan->work(loan->loop, 0);
    loan->afterwards = current_mode();
    return NULL;
}

static bool run_on_another_thread(void *host, int threads, xishu_work *work, void *loop)
{
    pthread_t thread;
    *(struct loan *)host = (struct loan){work, loop, DEFAULT};
    return !pthread_create(&thread, NULL, work_while_flushing, host) && !pthread_join(thread, NULL);
}

static void lent_threads_get_their_own_mode_back(void **state)
{
    struct loan loan = {0};
    const xishu_lender lender = {.run = run_on_another_thread, .host = &loan};
    xishu_lend_threads(&lender);
    expect_a_loop_in(UPWARD);
    xishu_lend_threads(NULL);
    assert_int_equal(loan.afterwards, FLUSHING);
}

static xishu_status check_mode(const void *args)
{
    usleep(1000); /* The caller moves on meanwhile. */
    return current_mode() == *(const enum mode *)args ? XISHU_OK : XISHU_ERROR_VALUE;
}

static void a_queued_job_keeps_the_mode_of_its_call(void **state)
{
    struct xs_stream *stream;
    assert_ok(xs_stream_create(&stream, false));
    for (int turn = MODES - 1; turn >= 0; turn--) {
        const enum mode mode = turn;
        enter(mode);
        assert_ok(xs_enqueue(stream,
                             &(struct xs_command){"mode", check_mode, &mode, sizeof mode, false}));
    }
    assert_ok(xs_stream_destroy(stream));
}

static void *product_in(enum mode mode, const struct spmm_case *t, int threads, aclrtStream stream)
{
    assert_ok(xishu_set_num_threads(threads));
    assert_ok(aclsparseSetStream(t->handle, stream));
    enter(mode);
    const aclsparseStatus_t status = call_spmm(t);
    enter(DEFAULT);
    assert_ok(status || aclrtSynchronizeStream(stream));
    return buffer_of(t->c.data, (int64_t)dense_bytes(&t->c), 1);
}

static void a_product_has_the_same_bits_wherever_it_runs(void **state)
{
    struct spmm_case t =
        open_spmm(lopsided_pattern(2000, 300, 8, 5000), 16, (struct spmm_options){0});
    for (int64_t p = 0; p < t.a.nnz; p++)
        put(t.values, ACL_FLOAT, p, random_real());
    for (int64_t i = 0; i < t.b.rows * t.b.cols; i++)
        set_element(&t.b, i / t.b.cols, i % t.b.cols, random_real() * (i % 2 ? 1 : 0x1p-130));
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream) || preprocess_spmm(&t));

    const size_t bytes = dense_bytes(&t.c);
    const void *usual = product_in(DEFAULT, &t, THREADS, stream);
    for (enum mode mode = UPWARD; mode < MODES; mode++) {
        const void *alone = product_in(mode, &t, 1, NULL);
        assert_true(memcmp(alone, usual, bytes) != 0);
        assert_true(memcmp(alone, product_in(mode, &t, THREADS, NULL), bytes) == 0);
        assert_true(memcmp(alone, product_in(mode, &t, THREADS, stream), bytes) == 0);
    }
    assert_ok(aclrtDestroyStream(stream));
    close_spmm(&t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tasks_run_in_the_callers_mode),
        TEST(lent_threads_get_their_own_mode_back),
        TEST(a_queued_job_keeps_the_mode_of_its_call),
        TEST(a_product_has_the_same_bits_wherever_it_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
