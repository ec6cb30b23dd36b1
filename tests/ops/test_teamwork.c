/* That work really runs on several threads.
 *
 * The linker sends every call of the parallel loop through this file. The loop's first task then
 * waits until a second thread has taken one, so no result here depends on scheduling. */
#include <pthread.h>
#include <time.h>

#include "runtime/parallel.h"
#include "support/block_case.h"
#include "support/stacks.h"

enum { GIVE_UP_SECONDS = 20 }; /* Only a loop that has no second thread waits so long. */

static struct {
    pthread_mutex_t lock;
    pthread_cond_t joined;
    xs_task *task;
    pthread_t first;
    bool started, shared, gave_up;
} meeting = {.lock = PTHREAD_MUTEX_INITIALIZER, .joined = PTHREAD_COND_INITIALIZER};

/* An output, whose 32-bit words start with all bits set, and what shared loops did to it. */
static struct watch {
    const uint32_t *words;
    int64_t count, written_together, shared_loops;
} watch;

static int64_t words_written(void)
{
    int64_t written = 0;
    for (int64_t i = 0; i < watch.count; i++)
        written += watch.words[i] != UINT32_MAX;
    return written;
}

static void meet_then_run(void *context, int64_t index, int worker)
{
    pthread_mutex_lock(&meeting.lock);
    if (!meeting.started) {
        const struct timespec deadline = {time(NULL) + GIVE_UP_SECONDS, 0};
        meeting.started = true;
        meeting.first = pthread_self();
        while (!meeting.shared && !meeting.gave_up)
            meeting.gave_up = pthread_cond_timedwait(&meeting.joined, &meeting.lock, &deadline);
    } else if (!pthread_equal(meeting.first, pthread_self())) {
        meeting.shared = true;
        pthread_cond_signal(&meeting.joined);
    }
    pthread_mutex_unlock(&meeting.lock);
    meeting.task(context, index, worker);
}

/* NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker chooses these names. */
void __real_xs_parallel_for_team(int threads, int64_t count, xs_task *task, void *context);
void __wrap_xs_parallel_for_team(int threads, int64_t count, xs_task *task, void *context);

void __wrap_xs_parallel_for_team(int threads, int64_t count, xs_task *task, void *context)
{
    const int64_t before = words_written();
    meeting.task = task;
    meeting.started = meeting.shared = false;
    __real_xs_parallel_for_team(threads, count, meet_then_run, context);
    watch.shared_loops += meeting.shared;
    watch.written_together += meeting.shared ? words_written() - before : 0;
}
/* NOLINTEND(*reserved-identifier,cert-dcl*) */

static void start_watching(void *output, int64_t words)
{
    watch = (struct watch){words ? memset(output, 0xFF, (size_t)words * 4) : NULL, words, 0, 0};
}

/* Checks and plans use the loop too, so it must be the output that a team wrote. A little may be
 * left to the caller, such as the rows that were split among threads. */
static void assert_teamwork(const char *call)
{
    const struct watch seen = watch;
    const int64_t written = words_written();
    watch = (struct watch){0};
    if (!seen.shared_loops || written < seen.count / 2 || seen.written_together < written * 9 / 10)
        fail_msg("%s: %" PRId64 " loops had a second thread, and wrote %" PRId64 " of %" PRId64
                 " words",
                 call, seen.shared_loops, seen.written_together, written);
}

#define assert_writes_together(output, words, call)                                                \
    (start_watching(output, words), assert_ok(call), assert_teamwork(#call))
#define assert_fills(dense, call)                                                                  \
    assert_writes_together((dense).data, (dense).rows *(dense).cols, call)

enum { SIDE = 4000, WIDTH = 32, LONG = 200000 };

static void do_nothing(void *context, int64_t index, int worker)
{
}

static void the_loop_uses_a_second_thread(void **state)
{
    start_watching(NULL, 0);
    xs_parallel_for(2, 2, do_nothing, NULL);
    assert_teamwork("xs_parallel_for");
}

static xishu_matrix *large_matrix(xishu_format format)
{
    const struct sample sample = sample_of(banded_pattern(SIDE, 16), ACL_FLOAT);
    xishu_matrix *coo = coo_of(&sample), *a;
    assert_ok(xishu_matrix_convert(coo, format, NULL, &a));
    xishu_matrix_free(coo);
    return a;
}

static void spmm_and_spmv_of_every_format(void **state)
{
    const xishu_format formats[] = {XISHU_FORMAT_CSR,   XISHU_FORMAT_CSC, XISHU_FORMAT_COO,
                                    XISHU_FORMAT_BSR,   XISHU_FORMAT_ELL, XISHU_FORMAT_DIA,
                                    XISHU_FORMAT_BITMAP};
    const xishu_dense b = random_matrix(ACL_FLOAT, SIDE, WIDTH),
                      c = new_matrix(ACL_FLOAT, SIDE, WIDTH), x = random_matrix(ACL_FLOAT, SIDE, 1),
                      y = new_matrix(ACL_FLOAT, SIDE, 1);
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        xishu_matrix *a = large_matrix(formats[f]);
        /* Without a plan, columns this short are not worth searching for each thread's rows. */
        if (formats[f] != XISHU_FORMAT_CSC) {
            assert_fills(c, xishu_spmm(1, a, &b, 0, &c));
            assert_fills(y, xishu_spmv(1, a, &x, 0, &y));
        }
        assert_ok(xishu_matrix_prepare(a, WIDTH, XISHU_ROW_MAJOR));
        assert_ok(xishu_matrix_prepare(a, 1, XISHU_ROW_MAJOR));
        assert_fills(c, xishu_spmm(1, a, &b, 0, &c));
        assert_fills(y, xishu_spmv(1, a, &x, 0, &y));
        xishu_matrix_free(a);
    }
}

static void reductions_and_attention(void **state)
{
    xishu_matrix *a = large_matrix(XISHU_FORMAT_CSR);
    const int64_t nnz = xishu_matrix_nnz(a);
    const xishu_stack b = xishu_single(random_matrix(ACL_FLOAT, SIDE, WIDTH)),
                      c = xishu_single(new_matrix(ACL_FLOAT, SIDE, WIDTH));
    const xishu_dense values = random_matrix(ACL_FLOAT, nnz, 1),
                      out = new_matrix(ACL_FLOAT, nnz, 1), ends = random_matrix(ACL_FLOAT, SIDE, 1);
    const xishu_reduction mean = XISHU_REDUCE_MEAN;
    for (xishu_reduction kind = XISHU_REDUCE_SUM; kind <= XISHU_REDUCE_MIN; kind++)
        assert_fills(c.first, xishu_spmm_reduce(kind, a, &values, &b, &c, NULL));
    assert_fills(c.first, xishu_spmm_reduce_backward(mean, a, NULL, &b, NULL, &b, &c, NULL));
    assert_fills(out, xishu_spmm_reduce_backward(mean, a, NULL, &b, NULL, &b, NULL, &out));
    assert_fills(out, xishu_sddmm(a, &b, &b, &out));
    assert_fills(out, xishu_sddmm_add(a, &ends, &ends, &out));
    assert_fills(out, xishu_softmax(a, &values, &out));
    assert_fills(out, xishu_softmax_backward(a, &values, &values, &out));
    assert_fills(ends, xishu_row_sums(a, &values, &ends));
    xishu_matrix_free(a);
}

static void products_over_semirings(void **state)
{
    xishu_matrix *a = large_matrix(XISHU_FORMAT_CSR), *c;
    const xishu_dense x = random_matrix(ACL_FLOAT, SIDE, 1), y = new_matrix(ACL_FLOAT, SIDE, 1);
    const xishu_vector_options min_plus = {.semiring.kind = XISHU_MIN_PLUS};
    assert_fills(y, xishu_semiring_spmv(a, &x, &min_plus, &y));

    /* These make their own outputs. With a plan, the multiplication is all that is left to do. */
    xishu_spgemm_plan *plan;
    assert_writes_together(NULL, 0, xishu_spgemm_plan_create(a, a, NULL, &plan));
    assert_writes_together(NULL, 0, xishu_spgemm_planned(plan, a, a, &c));
    xishu_matrix_free(c);
    assert_writes_together(NULL, 0, xishu_spgemm(a, a, NULL, &c));
    xishu_matrix_free(c);
    assert_writes_together(NULL, 0,
                           xishu_spgemm_sampled(a, a, &(xishu_spgemm_options){.mask = a}, &c));
    xishu_matrix_free(c);
    xishu_spgemm_plan_free(plan);
    xishu_matrix_free(a);
}

static void dense_products_and_gather(void **state)
{
    const xishu_dense a = random_matrix(ACL_FLOAT, SIDE, 64), b = random_matrix(ACL_FLOAT, 64, 64),
                      c = new_matrix(ACL_FLOAT, SIDE, 64), x = random_matrix(ACL_FLOAT, 64, 1),
                      y = new_matrix(ACL_FLOAT, SIDE, 1), indices = new_matrix(ACL_INT32, LONG, 1),
                      gathered = new_matrix(ACL_FLOAT, LONG, 1);
    assert_fills(c, xishu_gemm(1, &a, &b, 0, &c));
    assert_fills(y, xishu_gemm(1, &a, &x, 0, &y));
    assert_fills(gathered, xishu_gather(&x, &indices, &gathered));
}

static void tables(void **state)
{
    enum { COLS = 128, BAG = 8 };
    const xishu_dense rows = mixed_rows(ACL_FLOAT, SIDE, COLS),
                      weights = random_matrix(ACL_FLOAT, COLS, COLS),
                      out = new_matrix(ACL_FLOAT, SIDE, COLS),
                      pooled = new_matrix(ACL_FLOAT, SIDE / BAG, COLS),
                      queries = random_matrix(ACL_FLOAT, SIDE / BAG, COLS),
                      indices = new_matrix(ACL_INT32, SIDE, 1),
                      offsets = new_matrix(ACL_INT32, SIDE / BAG, 1);
    const xishu_block_tensor table = compressed((xishu_block_shape){2, 1, SIDE, COLS}, &rows, NULL);
    for (int i = 0; i < SIDE; i++)
        set_element(&indices, i, 0, (double)random_between(0, SIDE - 1));
    for (int i = 0; i < SIDE / BAG; i++)
        set_element(&offsets, i, 0, i * BAG);
    assert_fills(out, xishu_block_decompress(&table, &out));
    assert_fills(out, xishu_block_retrieve(&table, &indices, &out));
    assert_fills(out, xishu_block_retrieve_mm(&table, &indices, &weights, NULL,
                                              XISHU_ACTIVATION_NONE, &out));
    assert_fills(
        pooled, xishu_block_retrieve_bag(&table, &indices, &offsets, NULL, XISHU_BAG_SUM, &pooled));
    assert_fills(pooled,
                 xishu_block_retrieve_attention(&table, &indices, &offsets, &queries, 1, &pooled));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_loop_uses_a_second_thread), TEST(spmm_and_spmv_of_every_format),
        TEST(reductions_and_attention),      TEST(products_over_semirings),
        TEST(dense_products_and_gather),     TEST(tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
