/* The runtime, and Xishu's own calls on copies in device memory against the same on the CPU. The
 * cases are small, since Oclgrind runs them too. */
#include <unistd.h>

#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_zero.h"
#include "support/acl_calls.h"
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

static void each_operator_is_right_or_says_what_the_device_lacks(void **state)
{
    char ran[512] = "";
    struct acl_options options = {.device_scalars = true};
    assert_ok(aclrtCreateStream(&options.stream));
    for (int number = 0; number < ACL_OPERATORS; number++) {
        const struct acl_outcome outcome = run_acl_operator(number, options);
        assert_true(outcome.right);
        if (outcome.status == 0)
            strcat(strcat(ran, outcome.name), " ");
        else
            assert_fails(outcome.status, ACL_SPARSE_STATUS_NOT_SUPPORTED, "lacks");
    }
    assert_string_equal(ran, "SpMM SpMV SDDMM Gather Addmm InplaceAddmm Mm Mv BatchMatMul Gemm "
                             "Baddbmm InplaceBaddbmm Matmul InplaceZero ");
    assert_ok(aclrtDestroyStream(options.stream));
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

/* With no addend, whole tiles of fp32 take a shorter way than the ragged ones beside them. */
static void plain_tiles_of_both_sizes(void **state)
{
    const int64_t shapes[][3] = {{70, 64, 20}, {250, 128, 12}};
    for (int turn = 0; turn < 2; turn++) {
        const int64_t m = shapes[turn][0], n = shapes[turn][1], k = shapes[turn][2];
        const xishu_dense a = random_matrix(ACL_FLOAT, m, k), b = random_matrix(ACL_FLOAT, k, n),
                          out = new_matrix(ACL_FLOAT, m, n);
        const xishu_dense there[] = {on_device(a), on_device(b), on_device(out)};
        assert_ok(xishu_gemm(-2, &a, &b, 0, &out));
        assert_ok(xishu_gemm(-2, &there[0], &there[1], 0, &there[2]));
        assert_device_has(there[2], &out, 0);
        free_blocks();
    }
}

static void zero_skips_the_gaps(void **state)
{
    char *block = sent("abcdefghijkl", 12), text[12];
    aclTensor *t = aclCreateTensor((int64_t[]){2, 2}, 2, ACL_INT8, (int64_t[]){7, 2}, 2,
                                   ACL_FORMAT_ND, NULL, 0, block);
    aclOpExecutor *executor;
    uint64_t size;
    assert_ok(aclnnInplaceZeroGetWorkspaceSize(t, &size, &executor));
    assert_ok(aclnnInplaceZero(NULL, size, executor, NULL));
    assert_ok(aclrtMemcpy(text, 12, block, 12, ACL_MEMCPY_DEVICE_TO_HOST));
    assert_memory_equal(text, "ab\0d\0fghi\0k\0", 12);
    assert_ok(aclDestroyTensor(t));
    free_blocks();
}

static void an_unchecked_product_is_checked_on_the_device(void **state)
{
    const xishu_dense wide = random_matrix(ACL_DOUBLE, 2, 2), a = on_device(wide),
                      out = on_device(wide), narrow = random_matrix(ACL_FLOAT, 2, 2),
                      narrow_out = on_device(narrow);
    assert_fails(xishu_addmm(NULL, &a, &a, NULL, NULL, &out, XISHU_GEMM_UNCHECKED),
                 XISHU_ERROR_UNSUPPORTED, "in fp64");
    assert_fails(xishu_addmm(NULL, &narrow, &narrow, NULL, NULL, &narrow_out, XISHU_GEMM_UNCHECKED),
                 XISHU_ERROR_VALUE, "a is not memory from aclrtMalloc");
    assert_device_has(out, &wide, 0);
    free_blocks();
}

static void a_matrix_on_the_host_meets_no_device_memory(void **state)
{
    const xishu_dense here =
        matrix_as(&(xishu_dense){(float[]){1, 0, 0, 2}, ACL_FLOAT, 2, 2, 2, 1}, ACL_FLOAT, false);
    const xishu_dense b = on_device(here), c = on_device(here),
                      grad_out = random_matrix(ACL_FLOAT, 2, 1);
    const xishu_stack x = xishu_single(here), grad_here = xishu_single(new_matrix(ACL_FLOAT, 2, 2)),
                      grad_there = xishu_single(c);
    char text[XISHU_EXPLANATION_SIZE];
    xishu_matrix *a, *empty;
    assert_ok(xishu_matrix_from_dense(&here, XISHU_FORMAT_CSR, NULL, &a));
    assert_fails(xishu_spmm(1, a, &b, 0, &c), XISHU_ERROR_VALUE, "not memory from aclrtMalloc");
    assert_fails(xishu_sddmm_backward(a, &x, &x, &grad_out, &grad_here, &grad_there),
                 XISHU_ERROR_VALUE, "not memory from aclrtMalloc");
    assert_fails(xishu_sddmm_backward(a, &x, &x, &grad_out, &grad_there, &grad_here),
                 XISHU_ERROR_VALUE, "not memory from aclrtMalloc");
    assert_device_has(c, &here, 0);
    xishu_matrix_free(a);

    /* This one has no arrays that could be in the wrong place. */
    assert_ok(xishu_matrix_from_dense(&grad_here.first, XISHU_FORMAT_COO, NULL, &empty));
    assert_fails(xishu_spmm_explain(empty, &b, &c, text, sizeof text), XISHU_ERROR_UNSUPPORTED,
                 "does not explain");
    xishu_matrix_free(empty);
    free_blocks();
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

static void assert_retrieves_alike(const struct block_problem *p)
{
    const struct block_problem there = problem_on_device(*p);
    assert_int_equal(described(&there.tensor).version, 2);
    for (int i = 0; i < 2; i++) {
        const enum block_op op = i ? RELU : RETRIEVE;
        const xishu_dense out = new_result(p, op), result = on_device(out);
        assert_ok(run_forward(p, op, &out));
        assert_ok(run_forward(&there, op, &result));
        assert_device_has(result, &out, 0);
    }
    free_blocks();
}

static struct block_problem small_problem(int64_t rows, int64_t queries)
{
    const struct block_problem drawn =
        new_problem((xishu_block_shape){2, 1, rows, 8}, 4, queries, 3);
    return problem_as(&drawn, ACL_FLOAT, false);
}

static xishu_dense multiples_of(int64_t step, int64_t count)
{
    const xishu_dense ids = new_matrix(ACL_INT64, count, 1);
    for (int64_t q = 0; q < count; q++)
        ((int64_t *)ids.data)[q] = q * step;
    return ids;
}

/* Rows of each form are kept, removed and replaced, and new ones take the freed slots. */
static void edits_override_the_pages(void **state)
{
    enum { HEIGHT = 120 };
    struct block_problem p = small_problem(HEIGHT, 1);
    xishu_block_tensor *t = &p.tensor;
    const xishu_dense removed = multiples_of(3, HEIGHT / 3), added = multiples_of(5, HEIGHT / 5),
                      rows = random_matrix(ACL_FLOAT, added.rows, 8), old = t->dense;
    int64_t bytes;
    assert_ok(xishu_block_reindex_bytes(t, removed.rows + added.rows, &bytes));
    void *meta = buffer(bytes, 1);
    assert_ok(xishu_block_reindex(t, removed.rows + added.rows, meta, bytes));
    t->meta = meta;
    t->meta_bytes = bytes;
    t->dense.data = new_matrix(ACL_FLOAT, HEIGHT, 8).data;
    assert_ok(xishu_dense_copy(&old, &t->dense));
    assert_ok(xishu_block_remove(t, &removed, NULL));
    assert_ok(xishu_block_insert(t, HEIGHT, &added, &rows, 0, NULL));
    p.indices = multiples_of(1, HEIGHT);
    assert_retrieves_alike(&p);
}

/* Its bins are as full as they get, so searches pass some. Every other query misses. */
static void a_hashed_table_finds_ids_that_lie_far_apart(void **state)
{
    enum { STORED = 64, HEADER_BYTES = 192, BIN_BYTES = 64, TAG_BYTES = 40, SLOT_BYTES = 20 };
    const int64_t step = ((int64_t)1 << 55) - 55;
    const xishu_dense ids = multiples_of(2 * step, STORED),
                      rows = random_matrix(ACL_FLOAT, STORED, 8);
    struct block_problem p = small_problem(8, 1);
    xishu_block_builder *builder;
    assert_ok(xishu_block_builder_create(&(xishu_block_shape){2, 1, INT64_MAX, 8}, ACL_FLOAT, NULL,
                                         &builder));
    assert_ok(xishu_block_builder_set_version(builder, 2));
    assert_ok(xishu_block_builder_add(builder, &ids, &rows, 0));
    p.tensor = built(builder);
    p.indices = multiples_of(step, 2 * (int64_t)STORED);
    char *bins = (char *)p.tensor.meta + HEADER_BYTES;
    bool passed = false;
    for (int64_t bin = 0; bin < STORED / 4; bin++)
        passed |= bins[bin * BIN_BYTES + TAG_BYTES + SLOT_BYTES] != 0;
    assert_true(passed);
    assert_retrieves_alike(&p);

    /* Damage that sends each search around all the bins, and then slots past the end. */
    for (int64_t bin = 0; bin < STORED / 4; bin++)
        bins[bin * BIN_BYTES + TAG_BYTES + SLOT_BYTES] = 1;
    assert_retrieves_alike(&p);
    memset(bins + TAG_BYTES, 0x7F, SLOT_BYTES);
    const struct block_problem there = problem_on_device(p);
    const xishu_dense out = on_device(new_result(&p, RETRIEVE));
    assert_fails(run_forward(&there, RETRIEVE, &out), XISHU_ERROR_PARSE, "meta is damaged");
    free_blocks();
}

static void int8_tables_and_other_operators_are_refused(void **state)
{
    struct block_problem p = small_problem(40, 5), there = problem_on_device(p);
    const xishu_dense out = new_result(&p, RETRIEVE), result = on_device(out),
                      whole = on_device(new_result(&p, DECOMPRESS)),
                      codes =
                          new_matrix(ACL_INT8, p.tensor.dense.rows, 8 + XISHU_BLOCK_INT8_TRAILER);
    assert_fails(run_forward(&there, DECOMPRESS, &whole), XISHU_ERROR_UNSUPPORTED, "other than");
    assert_fails(xishu_block_remove(&there.tensor, &there.indices, NULL), XISHU_ERROR_UNSUPPORTED,
                 "other than");
    assert_ok(xishu_block_quantize(&p.tensor, &codes));
    there.tensor.dense = on_device(codes);
    assert_fails(run_forward(&there, RETRIEVE, &result), XISHU_ERROR_UNSUPPORTED, "int8 tables");
    assert_device_has(result, &out, 0);
    free_blocks();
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
        TEST(each_operator_is_right_or_says_what_the_device_lacks),
        TEST(every_schedule_with_both_tiles),
        TEST(plain_tiles_of_both_sizes),
        TEST(zero_skips_the_gaps),
        TEST(an_unchecked_product_is_checked_on_the_device),
        TEST(a_matrix_on_the_host_meets_no_device_memory),
        TEST(tables_answer_as_on_the_cpu),
        TEST(edits_override_the_pages),
        TEST(a_hashed_table_finds_ids_that_lie_far_apart),
        TEST(int8_tables_and_other_operators_are_refused),
        TEST(a_bad_index_or_a_damaged_table_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
