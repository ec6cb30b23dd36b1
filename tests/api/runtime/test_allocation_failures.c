/* Each allocation fails in turn: a status, no leak, nothing written, and then the right answer.
 * Files, builders, semirings and the runtime have this among their own tests. */
#include "support/acl_calls.h"
#include "support/block_case.h"

struct acl_attempt {
    int number;
    struct acl_options options;
};

static bool attempt_acl_operator(void *context)
{
    const struct acl_attempt *attempt = context;
    const struct acl_outcome outcome = run_acl_operator(attempt->number, attempt->options);
    if (!outcome.right)
        fail_msg("%s gave status %d and a wrong output", outcome.name, outcome.status);
    return outcome.status == 0;
}

static void acl_operators_with_and_without_a_stream(void **state)
{
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    for (int number = 0; number < ACL_OPERATORS; number++) {
        fail_each_allocation(attempt_acl_operator, &(struct acl_attempt){.number = number});
        fail_each_allocation(attempt_acl_operator,
                             &(struct acl_attempt){number, {.stream = stream}});
    }
    assert_ok(aclrtDestroyStream(stream));
}

/* ---- Calls that write to memory of the caller's ---- */

struct writing {
    xishu_status (*call)(const void *context);
    const void *context;
    void *output;
    size_t bytes;
    const void *before, *after;
};

static bool attempt_writing(void *context)
{
    const struct writing *w = context;
    memcpy(w->output, w->before, w->bytes);
    const xishu_status status = w->call(w->context);
    assert_fails(status, status == XISHU_OK ? XISHU_OK : XISHU_ERROR_MEMORY, NULL);
    assert_int_equal(memcmp(w->output, status == XISHU_OK ? w->after : w->before, w->bytes), 0);
    return status == XISHU_OK;
}

/* The answer is what the call writes when nothing fails, which other tests check. */
static void starve(xishu_status (*call)(const void *), const void *context, void *output,
                   size_t bytes)
{
    struct writing w = {call, context, output, bytes, buffer_of(output, (int64_t)bytes, 1), NULL};
    assert_ok(call(context));
    w.after = buffer_of(output, (int64_t)bytes, 1);
    assert_int_not_equal(memcmp(w.before, w.after, bytes), 0);
    fail_each_allocation(attempt_writing, &w);
}

/* The matrix is square, and no format stores more than MAX_VALUES for it. */
enum { SIZE = 12, HEADS = 2, MAX_VALUES = 512, OUTPUT_FLOATS = 2 * MAX_VALUES * HEADS };

enum { ELEMENTS = SIZE * SIZE, HEAD_VALUES = SIZE * HEADS };

enum operation {
    SPMM,
    EXPLAIN,
    SPMV,
    SEMIRING_SPMV,
    MAX_REDUCE,
    MEAN_BACKWARD,
    SDDMM,
    SDDMM_BACKWARD,
    SDDMM_ADD,
    ROW_SUMS,
    COL_SUMS,
    SOFTMAX,
    SOFTMAX_BACKWARD,
    TO_DENSE,
    COORDS,
    ANALYSE,
    GET,
    /* These make a matrix, whose elements are then the output. */
    SQUARE,
    CONJUGATE,
    BORROW_VALUES,
    SUM_DUPLICATES,
    CONVERT,
    OPERATIONS
};

struct matrix_call {
    enum operation operation;
    xishu_format format;
    xishu_dense elements;
    const float *input;
    float *output;
};

static xishu_status derive(const struct matrix_call *call, const xishu_matrix *a,
                           xishu_matrix **out)
{
    switch (call->operation) {
    case SQUARE:
        return xishu_spgemm(a, a, NULL, out);
    case CONJUGATE:
        return xishu_matrix_conjugate(a, out);
    case BORROW_VALUES:
        return xishu_matrix_borrow_values(a, call->input, ACL_FLOAT, out);
    case SUM_DUPLICATES:
        return xishu_matrix_sum_duplicates(a, out);
    default:
        return xishu_matrix_convert(a, XISHU_FORMAT_AUTO, NULL, out);
    }
}

/* Operands are column-major, so that the operators need copies of them. */
static xishu_status operate(const struct matrix_call *call, const xishu_matrix *a)
{
    const int64_t nnz = xishu_matrix_nnz(a);
    float *first = call->output, *second = first + OUTPUT_FLOATS / 2;
    const xishu_dense in = xishu_col_major(call->input, ACL_FLOAT, SIZE, HEADS),
                      out = xishu_col_major(first, ACL_FLOAT, SIZE, HEADS),
                      x = xishu_col_major(call->input, ACL_FLOAT, SIZE, 1),
                      y = xishu_col_major(first, ACL_FLOAT, SIZE, 1),
                      scores = xishu_col_major(call->input, ACL_FLOAT, nnz, HEADS),
                      new_scores = xishu_col_major(second, ACL_FLOAT, nnz, HEADS),
                      whole = xishu_col_major(first, ACL_FLOAT, SIZE, SIZE);
    const xishu_stack heads = {in, HEADS, HEAD_VALUES}, new_heads = {out, HEADS, HEAD_VALUES},
                      more_heads = {xishu_col_major(second, ACL_FLOAT, SIZE, HEADS), HEADS,
                                    HEAD_VALUES};
    assert_in_range(nnz, 1, MAX_VALUES);

    switch (call->operation) {
    case SPMM:
        return xishu_spmm(1, a, &in, 2, &out);
    case EXPLAIN:
        return xishu_spmm_explain(a, &in, &out, (char *)second, XISHU_EXPLANATION_SIZE);
    case SPMV:
        return xishu_spmv(1, a, &x, 2, &y);
    case SEMIRING_SPMV:
        return xishu_semiring_spmv(a, &x, &(xishu_vector_options){.semiring.kind = XISHU_MIN_PLUS},
                                   &y);
    case MAX_REDUCE:
        return xishu_spmm_reduce(XISHU_REDUCE_MAX, a, &scores, &heads, &new_heads, NULL);
    case MEAN_BACKWARD:
        return xishu_spmm_reduce_backward(XISHU_REDUCE_MEAN, a, &scores, &heads, NULL, &heads,
                                          &new_heads, &new_scores);
    case SDDMM:
        return xishu_sddmm(a, &heads, &heads, &new_scores);
    case SDDMM_BACKWARD:
        return xishu_sddmm_backward(a, &heads, &heads, &scores, &new_heads, &more_heads);
    case SDDMM_ADD:
        return xishu_sddmm_add(a, &in, &in, &new_scores);
    case ROW_SUMS:
        return xishu_row_sums(a, &scores, &out);
    case COL_SUMS:
        return xishu_col_sums(a, &scores, &out);
    case SOFTMAX:
        return xishu_softmax(a, &scores, &new_scores);
    case SOFTMAX_BACKWARD:
        return xishu_softmax_backward(a, &scores, &scores, &new_scores);
    case TO_DENSE:
        return xishu_matrix_to_dense(a, &whole);
    case COORDS:
        return xishu_matrix_coords(a, (int64_t *)first, (int64_t *)second);
    case ANALYSE: {
        xishu_analysis analysis;
        const xishu_status status = xishu_matrix_analyse(a, &analysis);
        if (status == XISHU_OK)
            *first = (float)analysis.estimates[analysis.advice].bytes;
        return status;
    }
    case GET:
        return xishu_matrix_get(a, 0, 0, first, NULL);
    default: {
        xishu_matrix *made;
        xishu_status status = derive(call, a, &made);
        assert_int_equal(made != NULL, status == XISHU_OK);
        if (made)
            status = xishu_matrix_to_dense(made, &whole);
        xishu_matrix_free(made);
        return status;
    }
    }
}

/* The matrix is new each time, since it would keep its plans. */
static xishu_status make_and_operate(const void *context)
{
    const struct matrix_call *call = context;
    xishu_matrix *a;
    xishu_status status = xishu_matrix_from_dense(&call->elements, call->format, NULL, &a);
    if (status == XISHU_OK)
        status = operate(call, a);
    xishu_matrix_free(a);
    return status;
}

static void operators_of_a_matrix_in_every_format(void **state)
{
    struct matrix_call call = {
        .elements = xishu_row_major(small_integers(ELEMENTS, ACL_FLOAT), ACL_FLOAT, SIZE, SIZE),
        .input = small_integers(OUTPUT_FLOATS, ACL_FLOAT),
        .output = buffer(OUTPUT_FLOATS, sizeof(float))};
    for (call.format = XISHU_FORMAT_CSR; call.format <= XISHU_FORMAT_BITMAP; call.format++)
        for (call.operation = 0; call.operation < OPERATIONS && xishu_format_name(call.format);
             call.operation++) {
            for (int i = 0; i < OUTPUT_FLOATS; i++)
                call.output[i] = 0.5F;
            starve(make_and_operate, &call, call.output, OUTPUT_FLOATS * sizeof(float));
        }
}

static xishu_status multiply_dense(const void *context)
{
    const xishu_dense *operands = context;
    return xishu_gemm(1, &operands[0], &operands[1], 2, &operands[2]);
}

static void dense_products_under_every_schedule(void **state)
{
    enum { M = 20, N = 30, K = 700 };
    for (xishu_schedule schedule = XISHU_SCHEDULE_STREAM_K;; schedule--) {
        assert_ok(xishu_set_gemm_schedule(schedule));
        const xishu_dense operands[] = {random_matrix(ACL_BF16, M, K),
                                        random_matrix(ACL_BF16, K, N),
                                        random_matrix(ACL_FLOAT, M, N)};
        starve(multiply_dense, operands, operands[2].data, sizeof(float[M][N]));
        if (schedule == XISHU_SCHEDULE_AUTO)
            break;
    }
}

static xishu_status train_bags(const void *context)
{
    const struct block_problem *p = context;
    return xishu_block_retrieve_bag_update(&p->tensor, &p->indices, &p->offsets,
                                           &p->inputs[FACTORS], XISHU_BAG_SUM, &p->inputs[QUERIES],
                                           -0.5);
}

static xishu_status train_rows(const void *context)
{
    const struct block_problem *p = context;
    struct block_gradients g = new_gradients(p, false);
    xishu_status status = xishu_block_gradient_capacity(&p->tensor, &p->indices, &g.stored);
    if (status == XISHU_OK)
        status =
            xishu_block_retrieve_backward(&p->tensor, &p->indices, &p->inputs[ROWS], &g.stored);
    return status == XISHU_OK ? xishu_block_update(&p->tensor, -0.5, &g.stored) : status;
}

static void updates_of_a_block_tensor(void **state)
{
    const struct block_problem exact = new_problem((xishu_block_shape){3, 2, 200, 20}, 5, 300, 9);
    const struct block_problem p = problem_as(&exact, ACL_BF16, true);
    const xishu_dense *rows = &p.tensor.dense;
    const size_t bytes = (size_t)(rows->rows * rows->row_stride * size_of(rows->type));
    starve(train_bags, &p, rows->data, bytes);
    starve(train_rows, &p, rows->data, bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(acl_operators_with_and_without_a_stream),
        TEST(operators_of_a_matrix_in_every_format),
        TEST(dense_products_under_every_schedule),
        TEST(updates_of_a_block_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
