/* The runtime, and Xishu's own calls on copies in device memory against the same on the CPU. The
 * cases are small, since Oclgrind runs them too. */
#include <unistd.h>

#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_zero.h"
#include "support/block_case.h"

static void *blocks[64];
static size_t block_count;

static void *sent(const void *from, int64_t bytes)
{
    assert_true(block_count < COUNT_OF(blocks));
    void **block = &blocks[block_count++];
    assert_ok(aclrtMalloc(block, (size_t)bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    assert_ok(aclrtMemcpy(*block, (size_t)bytes, from, (size_t)bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return *block;
}

static void free_blocks(void)
{
    while (block_count > 0)
        assert_ok(aclrtFree(blocks[--block_count]));
}

static int64_t extent(const xishu_dense *d)
{
    const int64_t last = (d->rows - 1) * d->row_stride + (d->cols - 1) * d->col_stride;
    return d->rows && d->cols ? (last + 1) * size_of(d->type) : 0;
}

static xishu_dense on_device(xishu_dense d)
{
    d.data = sent(d.data, extent(&d));
    return d;
}

static void assert_device_has(xishu_dense d, const xishu_dense *expected, double tolerance)
{
    const size_t bytes = (size_t)extent(&d);
    void *copy = buffer(1, (int64_t)bytes);
    assert_ok(aclrtMemcpy(copy, bytes, d.data, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    d.data = copy;
    for (int64_t i = 0; i < d.rows; i++)
        for (int64_t j = 0; j < d.cols; j++) {
            const double got = element(&d, i, j), want = element(expected, i, j);
            if (got != want && !(isnan(got) && isnan(want)) &&
                !(fabs(got - want) <= tolerance * (1 + fabs(want))))
                fail_msg("(%" PRId64 ", %" PRId64 ") is %g, not %g", i, j, got, want);
        }
}

static void addresses_allow_arithmetic_but_no_reading(void **state)
{
    char *block = sent("abcdefgh", 8), text[9] = "";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], block, 1), -1);
    close(ends[0]);
    close(ends[1]);
    assert_ok(aclrtMemcpy(block + 1, 7, block, 4, ACL_MEMCPY_DEVICE_TO_DEVICE));
    assert_ok(aclrtMemset(block + 6, 2, 'x', 1));
    assert_ok(aclrtMemcpy(text, 8, block, 8, ACL_MEMCPY_DEVICE_TO_HOST));
    assert_string_equal(text, "aabcdfxh");
    assert_fails(xishu_set_device("cpu"), XISHU_ERROR_VALUE, "aclrtMalloc is live");
    free_blocks();
    assert_fails(xishu_set_device("opencl:999"), XISHU_ERROR_UNSUPPORTED, "no device opencl:999");
    assert_fails(xishu_set_device("gpu"), XISHU_ERROR_VALUE, "'gpu'");
}

static void streams_overlap_unless_an_event_orders_them(void **state)
{
    char *block = sent("ab", 2), text[3] = "";
    aclrtStream held, other;
    aclrtEvent event;
    sem_t gate;
    sem_init(&gate, 0, 0);
    assert_ok(aclrtCreateStream(&held));
    assert_ok(aclrtCreateStream(&other));
    assert_ok(aclrtCreateEvent(&event));
    hold_stream(held, &gate);
    assert_ok(aclrtMemsetAsync(block, 1, 'x', 1, held));
    assert_ok(aclrtRecordEvent(event, held));
    assert_ok(aclrtMemcpyAsync(text, 1, block + 1, 1, ACL_MEMCPY_DEVICE_TO_HOST, other));
    assert_ok(aclrtSynchronizeStream(other));
    assert_ok(aclrtStreamWaitEvent(other, event));
    assert_ok(aclrtMemcpyAsync(text + 1, 1, block, 1, ACL_MEMCPY_DEVICE_TO_HOST, other));
    sem_post(&gate);
    assert_ok(aclrtSynchronizeStream(other));
    assert_string_equal(text, "bx");
    assert_ok(aclrtDestroyEvent(event));
    assert_ok(aclrtDestroyStream(held));
    assert_ok(aclrtDestroyStream(other));
    free_blocks();
}

static aclTensor *tensor_of(void *data, int rank, const int64_t *dims, const int64_t *strides)
{
    return aclCreateTensor(dims, rank, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, NULL, 0, data);
}

/* Each is several jobs, which reach the device by another way than a single one. */
static void matmul_broadcasts_and_zero_follows_it(void **state)
{
    float *out = sent((float[6]){0}, 24), want[] = {0, 40, 0, 60, 0, 100};
    aclTensor *t[] = {tensor_of(sent((float[]){1, 2}, 8), 4, (int64_t[]){2, 1, 1, 1}, NULL),
                      tensor_of(sent((float[]){30, 40, 50}, 12), 3, (int64_t[]){3, 1, 1}, NULL),
                      tensor_of(out, 4, (int64_t[]){2, 3, 1, 1}, NULL),
                      tensor_of(out, 1, (int64_t[]){3}, (int64_t[]){2})};
    aclrtStream stream;
    aclOpExecutor *executor;
    uint64_t size;
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclnnMatmulGetWorkspaceSize(t[0], t[1], t[2], 1, &size, &executor));
    assert_ok(aclnnMatmul(NULL, size, executor, stream));
    assert_ok(aclnnInplaceZeroGetWorkspaceSize(t[3], &size, &executor));
    assert_ok(aclnnInplaceZero(NULL, size, executor, stream));
    assert_ok(aclrtDestroyStream(stream));
    const xishu_dense expected = xishu_row_major(want, ACL_FLOAT, 1, 6);
    assert_device_has(xishu_row_major(out, ACL_FLOAT, 1, 6), &expected, 0);
    for (size_t i = 0; i < COUNT_OF(t); i++)
        aclDestroyTensor(t[i]);
    free_blocks();
}

static void every_schedule_with_both_tiles(void **state)
{
    const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
    const int64_t shapes[][3] = {{130, 20, 70}, {250, 124, 19}};
    for (int turn = 0; turn < 6; turn++) {
        const int64_t m = shapes[turn % 2][0], n = shapes[turn % 2][1], k = shapes[turn % 2][2];
        const xishu_dense left = random_matrix(types[turn % 3], m, k),
                          right = random_matrix(types[turn / 2], k, n);
        const xishu_dense a = matrix_as(&left, left.type, turn & 2),
                          b = matrix_as(&right, right.type, turn & 4);
        const xishu_dense bias = random_matrix(ACL_FLOAT, 1, n),
                          out = new_matrix(types[turn / 2], m, n);
        const xishu_dense there[] = {on_device(bias), on_device(a), on_device(b), on_device(out)};
        const double alpha[] = {2, 0}, beta[] = {-1, 0};
        assert_ok(xishu_set_gemm_schedule((xishu_schedule)(1 + turn / 2)));
        assert_ok(xishu_addmm(&bias, &a, &b, beta, alpha, &out, 0));
        assert_ok(xishu_addmm(&there[0], &there[1], &there[2], beta, alpha, &there[3], 0));
        assert_device_has(there[3], &out, 0);
        assert_fails(xishu_addmm(NULL, &a, &there[2], beta, alpha, &there[3], 0), XISHU_ERROR_VALUE,
                     "a is not memory from aclrtMalloc");
        free_blocks();
    }
    assert_ok(xishu_set_gemm_schedule(XISHU_SCHEDULE_AUTO));
}

static struct block_problem problem_on_device(struct block_problem p)
{
    xishu_block_tensor *t = &p.tensor;
    t->scattered = sent(t->scattered, t->scattered_values * size_of(t->dense.type));
    t->meta = sent(t->meta, t->meta_bytes);
    t->dense = on_device(t->dense);
    p.indices = on_device(p.indices);
    p.inputs[WEIGHTS] = on_device(p.inputs[WEIGHTS]);
    p.inputs[BIAS] = on_device(p.inputs[BIAS]);
    return p;
}

static void tables_answer_as_on_the_cpu(void **state)
{
    for (int turn = 0; turn < 4; turn++) {
        const struct block_problem drawn = new_problem(
            (xishu_block_shape){3 - turn % 2, 2 - turn % 2, 300, 24 + turn / 3}, 9, 70, 3);
        const struct block_problem p = problem_as(&drawn, block_types[turn], turn == 2);
        set_element(&p.inputs[WEIGHTS], 1, 1, INFINITY); /* An absent value must not meet it. */
        const struct block_problem there = problem_on_device(p);
        for (int i = 0; i < 2; i++) {
            const enum block_op op =
                i ? (enum block_op[]){GELU, LINEAR, RELU, LINEAR}[turn] : RETRIEVE;
            const xishu_dense out = new_result(&p, op), result = on_device(out);
            if (op != RETRIEVE && out.type == ACL_DOUBLE) {
                assert_fails(run_forward(&there, op, &result), XISHU_ERROR_UNSUPPORTED, "in fp64");
                continue;
            }
            assert_ok(run_forward(&p, op, &out));
            assert_ok(run_forward(&there, op, &result));
            assert_device_has(result, &out, op == GELU ? 1e-5 : 0);
        }
        free_blocks();
    }
}

static void a_bad_index_or_a_damaged_table_writes_nothing(void **state)
{
    struct block_problem p = new_problem((xishu_block_shape){2, 1, 300, 8}, 2, 40, 3);
    const xishu_dense out = new_result(&p, RETRIEVE), result = on_device(out);
    struct block_problem there = problem_on_device(p);
    assert_ok(aclrtMemset((char *)there.tensor.meta + 128, 16, 0x7F, 16));
    assert_fails(run_forward(&there, RETRIEVE, &result), XISHU_ERROR_PARSE, "meta is damaged");
    assert_fails(xishu_block_check(&there.tensor), XISHU_ERROR_UNSUPPORTED, "device memory");
    set_element(&p.indices, 33, 0, 300);
    there = problem_on_device(p);
    assert_fails(run_forward(&there, RETRIEVE, &result), XISHU_ERROR_INDEX, "indices[33] is 300");
    assert_device_has(result, &out, 0);
    free_blocks();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(addresses_allow_arithmetic_but_no_reading),
        TEST(streams_overlap_unless_an_event_orders_them),
        TEST(matmul_broadcasts_and_zero_follows_it),
        TEST(every_schedule_with_both_tiles),
        TEST(tables_answer_as_on_the_cpu),
        TEST(a_bad_index_or_a_damaged_table_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
