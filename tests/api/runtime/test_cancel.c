/* Each long call is cancelled at each of its checks in turn. It must say so and leak nothing, and
 * the next call on the same matrix must be right. */
#include "support/block_case.h"
#include "support/samples.h"
#include "support/stacks.h"

enum { SIDE = 1500, WIDTH = 24 };

struct operands {
    xishu_matrix *a;
    xishu_dense b, c, entries;
};

typedef xishu_status call(struct operands *x);

static bool count_down(void *left)
{
    return --*(int64_t *)left < 0;
}

/* Products of matrices leave their first values in `entries`. */
static xishu_status keep(xishu_status status, xishu_matrix **made, struct operands *x)
{
    if (status != XISHU_OK) {
        assert_null(*made);
        return status;
    }
    memcpy(x->entries.data, xishu_matrix_values(*made),
           sizeof(float) * (size_t)lesser(x->entries.rows, xishu_matrix_nnz(*made)));
    xishu_matrix_free(*made);
    return status;
}

static xishu_status spmm(struct operands *x)
{
    return xishu_spmm(1, x->a, &x->b, 0, &x->c);
}

static xishu_status spmv(struct operands *x)
{
    xishu_dense b = x->b, c = x->c;
    b.cols = c.cols = 1;
    return xishu_spmv(1, x->a, &b, 0, &c);
}

static xishu_status maximum(struct operands *x)
{
    const xishu_stack b = xishu_single(x->b), c = xishu_single(x->c);
    return xishu_spmm_reduce(XISHU_REDUCE_MAX, x->a, NULL, &b, &c, NULL);
}

static xishu_status sddmm(struct operands *x)
{
    const xishu_stack b = xishu_single(x->b);
    return xishu_sddmm(x->a, &b, &b, &x->entries);
}

static xishu_status gemm(struct operands *x)
{
    xishu_dense square = x->b;
    square.rows = WIDTH;
    return xishu_gemm(1, &x->b, &square, 0, &x->c);
}

static xishu_status spgemm(struct operands *x)
{
    xishu_matrix *made = NULL;
    return keep(xishu_spgemm(x->a, x->a, NULL, &made), &made, x);
}

static xishu_status masked_spgemm(struct operands *x)
{
    xishu_matrix *made = NULL;
    return keep(xishu_spgemm(x->a, x->a, &(xishu_spgemm_options){.mask = x->a}, &made), &made, x);
}

static xishu_status convert(struct operands *x)
{
    xishu_matrix *made = NULL;
    return keep(xishu_matrix_convert(x->a, XISHU_FORMAT_CSC, NULL, &made), &made, x);
}

static xishu_status compress(struct operands *x)
{
    xishu_matrix *made = NULL;
    return keep(xishu_matrix_from_dense(&x->b, XISHU_FORMAT_CSR, NULL, &made), &made, x);
}

static struct operands blank_outputs(xishu_dense b, int64_t nnz)
{
    const struct operands x = {NULL, b, new_matrix(ACL_FLOAT, SIDE, WIDTH),
                               new_matrix(ACL_FLOAT, nnz, 1)};
    memset(x.c.data, 0, sizeof(float) * SIDE * WIDTH);
    memset(x.entries.data, 0, sizeof(float) * (size_t)nnz);
    return x;
}

static void cancel_at_each_check(call *run, const struct sample *a, xishu_format format)
{
    const xishu_dense b = random_matrix(ACL_FLOAT, SIDE, WIDTH);
    struct operands expected = blank_outputs(b, a->nnz), x = blank_outputs(b, a->nnz);
    xishu_matrix *source = coo_of(a);
    expected.a = in_format(source, format, 0, 0);
    assert_ok(run(&expected));

    int64_t allowed = 0;
    for (xishu_status status = XISHU_ERROR_CANCELLED; status != XISHU_OK;
         allowed += 1 + allowed / 3) {
        int64_t left = allowed;
        x.a = in_format(source, format, 0, 0);
        xishu_set_cancel_check(count_down, &left);
        status = run(&x);
        xishu_set_cancel_check(NULL, NULL);
        if (status != XISHU_OK) {
            assert_fails(status, XISHU_ERROR_CANCELLED, "cancelled");
            assert_ok(run(&x));
        }
        assert_memory_equal(x.c.data, expected.c.data, sizeof(float) * SIDE * WIDTH);
        assert_memory_equal(x.entries.data, expected.entries.data, sizeof(float) * (size_t)a->nnz);
        xishu_matrix_free(x.a);
    }
    assert_true(allowed > 1 || xishu_get_num_threads() > 1); /* Helpers may have done it all. */
    xishu_matrix_free(expected.a);
    xishu_matrix_free(source);
}

static void every_operator_stops_cleanly(void **state)
{
    call *const calls[] = {spmm,   spmv,          maximum, sddmm,   gemm,
                           spgemm, masked_spgemm, convert, compress};
    const struct sample a = shuffled(sample_of(pruned_pattern(SIDE, SIDE, 0.008), ACL_FLOAT));
    for (int threads = 1; threads <= 3; threads += 2) {
        assert_ok(xishu_set_num_threads(threads));
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            cancel_at_each_check(calls[i], &a, XISHU_FORMAT_CSR);
            cancel_at_each_check(calls[i], &a, XISHU_FORMAT_CSC);
        }
    }
}

static void lookups_in_a_table_stop_cleanly(void **state)
{
    const struct block_problem p = new_problem((xishu_block_shape){2, 1, 300, 40}, 16, 200, 20);
    assert_ok(xishu_set_num_threads(1));
    for (enum block_op op = 0; op < OPS; op++) {
        const xishu_dense expected = new_result(&p, op), out = new_result(&p, op);
        assert_ok(run_forward(&p, op, &expected));
        int64_t allowed = 0;
        for (xishu_status status = XISHU_ERROR_CANCELLED; status != XISHU_OK; allowed++) {
            int64_t left = allowed;
            xishu_set_cancel_check(count_down, &left);
            status = run_forward(&p, op, &out);
            xishu_set_cancel_check(NULL, NULL);
            assert_int_equal(status, left < 0 ? XISHU_ERROR_CANCELLED : XISHU_OK);
        }
        assert_true(allowed > 1);
        assert_same_matrix(&out, &expected);
    }
}

static void a_sort_of_a_vast_shape_stops_cleanly(void **state)
{
    struct sample a = sample_of(banded_pattern(150000, 0), ACL_FLOAT);
    const int64_t nnz = a.nnz;
    a.rows = a.cols = (int64_t)1 << 40;
    for (int64_t p = 0; p < nnz; p++)
        a.row[p] = random_between(0, 1 << 20) << 19;
    xishu_matrix *m = coo_of(&a), *sorted = NULL;
    int64_t allowed = 0;
    for (xishu_status status = XISHU_ERROR_CANCELLED; status != XISHU_OK;
         allowed += 1 + allowed / 2) {
        int64_t left = allowed;
        xishu_set_cancel_check(count_down, &left);
        status = xishu_matrix_sort(m, &sorted);
        xishu_set_cancel_check(NULL, NULL);
        assert_int_equal(status, sorted ? XISHU_OK : XISHU_ERROR_CANCELLED);
    }
    assert_true(allowed > 4);
    assert_ok(xishu_matrix_coords(sorted, a.row, a.col));
    for (int64_t p = 1; p < nnz; p++)
        assert_true(a.row[p - 1] < a.row[p] ||
                    (a.row[p - 1] == a.row[p] && a.col[p - 1] < a.col[p]));
    xishu_matrix_free(sorted);
    xishu_matrix_free(m);
}

static bool square_a_matrix(void *operands)
{
    assert_ok(spgemm(operands));
    return false;
}

static void a_check_may_call_the_library(void **state)
{
    const struct sample a = sample_of(banded_pattern(SIDE, 2), ACL_FLOAT);
    const xishu_dense b = random_matrix(ACL_FLOAT, SIDE, WIDTH);
    struct operands inner = blank_outputs(b, a.nnz), outer = blank_outputs(b, a.nnz);
    inner.a = outer.a = coo_of(&a);
    xishu_set_cancel_check(square_a_matrix, &inner);
    const xishu_status status = spgemm(&outer);
    xishu_set_cancel_check(NULL, NULL);
    assert_ok(status);
    assert_same_matrix(&outer.entries, &inner.entries);
    xishu_matrix_free(outer.a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_operator_stops_cleanly),
        TEST(lookups_in_a_table_stop_cleanly),
        TEST(a_sort_of_a_vast_shape_stops_cleanly),
        TEST(a_check_may_call_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
