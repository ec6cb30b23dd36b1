/* An SpMM job's addend and activation, on every path that a product can take. */
#include "core/matrix.h"
#include "core/submit.h"
#include "cpu/spmm/plan.h"
#include "formats/number.h"
#include "support/spmm_case.h"

enum addend { NO_ADDEND, C_ITSELF, WHOLE, FOR_EACH_COLUMN, FOR_EACH_ROW, ONE_NUMBER, ADDENDS };

struct product {
    struct pattern a;
    double alpha, beta;
    struct xs_job job;
};

static int unforce(void **state)
{
    xs_force_spmm(NULL, NULL);
    return tear_down(state);
}

static bool coin(void)
{
    return random_between(0, 1);
}

/* Heads side by side or one after the other, by rows or by columns, or with gaps. */
static xishu_stack any_stack(aclDataType type, int64_t count, int64_t rows, int64_t cols)
{
    void *data = small_integers(2 * count * rows * cols, type);
    switch (random_between(0, 4)) {
    case 0:
        return xs_stack_transposed(xishu_batch(data, type, count, cols, rows));
    case 1:
        return (xishu_stack){{data, type, rows, cols, 2 * cols, 2}, count, 2 * rows * cols};
    case 2:
        return xishu_heads(data, type, rows, count, cols);
    default:
        return xishu_batch(data, type, count, rows, cols);
    }
}

static void scale_by(struct product *p, double alpha, double beta)
{
    struct xs_spmm_job *j = &p->job.spmm;
    const aclDataType sum = xs_types[j->values.type].sum;
    assert_ok(xs_store_number((struct xs_number){p->alpha = alpha, 0}, &j->scaling.alpha, sum));
    assert_ok(xs_store_number((struct xs_number){p->beta = beta, 0}, &j->scaling.beta, sum));
}

/* The matrix must be freed. The rest is chosen at random. */
static xishu_matrix *open_product(struct product *p, struct pattern a, int64_t n, aclDataType type)
{
    static const char *const names[] = {"a", "b", "c", "values", "winners", "addend"};
    xishu_matrix *matrix;
    assert_ok(xishu_matrix_from_csr(a.rows, a.cols, a.nnz, a.offsets, a.columns,
                                    small_integers(a.nnz, type), ACL_INT64, type, &matrix));
    const int64_t heads = random_between(1, 2);
    const enum addend addend = (enum addend)random_between(0, ADDENDS - 1);
    struct xs_spmm_job *j = &p->job.spmm;
    p->a = a;
    xs_begin_job(&p->job, XS_SPMM, names);
    *j = (struct xs_spmm_job){.a = xs_matrix_operand(matrix),
                              .b = any_stack(type, heads, a.cols, n),
                              .c = any_stack(xs_types[type].result, heads, a.rows, n),
                              .has_addend = addend != NO_ADDEND,
                              .threads = (int)random_between(1, 3)};
    j->values = xs_values_of(&j->a);
    j->addend = j->c;
    if (addend > C_ITSELF)
        j->addend =
            any_stack(coin() ? xs_types[type].sum : xs_types[type].result, coin() ? heads : 1,
                      addend == WHOLE || addend == FOR_EACH_ROW ? a.rows : 1,
                      addend == WHOLE || addend == FOR_EACH_COLUMN ? n : 1);
    if (xs_types[type].kind == XS_REAL)
        j->activation = (xishu_activation)random_between(0, XISHU_ACTIVATION_GELU);
    scale_by(p, coin() ? 1 : 2, (double)random_between(-1, 3));
    return matrix;
}

static double expected(const struct product *p, const xishu_dense *values, int64_t head, int64_t i,
                       int64_t col)
{
    const struct xs_spmm_job *j = &p->job.spmm;
    const xishu_stack *addends = j->has_addend ? &j->addend : &j->c;
    const xishu_dense b = xs_stack_member(&j->b, head),
                      addend = xs_stack_member(addends, head % addends->count);
    const int64_t lo = p->a.offsets[i], hi = p->a.offsets[i + 1];
    double x = 0;
    for (int64_t e = lo; e < hi; e++) {
        const double term =
            element(values, e, head % values->cols) * element(&b, p->a.columns[e], col);
        x = j->reduction == XISHU_REDUCE_MAX && e > lo ? fmax(x, term) : x + term;
    }
    x *= p->alpha;
    if (p->beta != 0)
        x += p->beta * element(&addend, i % addend.rows, col % addend.cols);
    if (j->activation == XISHU_ACTIVATION_GELU)
        return x * erfc(-x / M_SQRT2) / 2;
    return j->activation == XISHU_ACTIVATION_RELU ? fmax(x, 0) : x;
}

/* Sums are exact, so any second rounding of a half type shows. `values` are in the pattern's order.
 */
static void verify(const struct product *p, const xishu_dense *values)
{
    const struct xs_spmm_job *j = &p->job.spmm;
    const int64_t rows = j->c.first.rows, n = j->c.first.cols, count = j->c.count * rows * n;
    const aclDataType type = j->c.first.type;
    double *want = buffer(count, sizeof *want);
    for (int64_t e = 0; e < count; e++)
        want[e] = rounded(expected(p, values, e / n / rows, e / n % rows, e % n), type);
    assert_ok(xs_run(&p->job));
    for (int64_t e = 0; e < count; e++) {
        const xishu_dense c = xs_stack_member(&j->c, e / n / rows);
        const double got = element(&c, e / n % rows, e % n);
        const double slack = j->activation != XISHU_ACTIVATION_GELU
                                 ? 0
                                 : 1e-5 + fabs(want[e]) * (xs_size_of(type) == 2 ? 1e-2 : 1e-6);
        if (got != want[e] && !(fabs(got - want[e]) <= slack))
            fail_msg("%s, %s, %" PRId64 " x %" PRId64 ": element %" PRId64 " is %g, not %g",
                     xishu_get_isa(), xs_type_name(type), rows, n, e, got, want[e]);
    }
}

static int64_t any_width(void)
{
    static const int64_t widths[] = {1, 3, 16, 37, 80};
    return widths[random_between(0, COUNT_OF(widths) - 1)];
}

/* Else every strategy could be passing on plain rows. */
static void assert_planned(const struct product *p, const char *phrase)
{
    char text[XISHU_EXPLANATION_SIZE];
    size_t length;
    assert_ok(xs_explain(&p->job, text, sizeof text, &length));
    if (!strstr(text, phrase))
        fail_msg("'%s' is not in:\n%s", phrase, text);
}

static void every_strategy_and_split_rows(void **state)
{
    static const struct xs_strategy strategies[] = {{.slices = false},
                                                    {.slices = true},
                                                    {.windows = XS_EVERYWHERE},
                                                    {.reorder = true},
                                                    {.stripe_columns = 7}};
    static const char *const phrases[] = {"100% in plain rows", "100% in slices",
                                          "100% of the entries in windows", "changed",
                                          "stripes of"};
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 150; trial++) {
            struct product p;
            xishu_matrix *a = open_product(
                &p, trial % 7 ? pruned_pattern(41, 50, 0.7) : lopsided_pattern(19, 50, 5, 9000),
                any_width(), spmm_types[trial / 5 % SPMM_TYPES]);
            p.job.spmm.compensated = p.job.spmm.a.type == ACL_FLOAT && trial % 3 == 0;
            xs_force_spmm(&strategies[trial % 5],
                          coin() ? NULL : &(struct xs_tactics){32, coin(), coin(), 0, coin()});
            if (trial % 11)
                xs_keep_plans_with(a, &p.job.spmm.a, &p.job);
            for (int call = 0; call < 3; call++) {
                p.job.plans.at_once = call > 0;
                for (int64_t head = 0; head < p.job.spmm.c.count; head++) {
                    const xishu_dense c = xs_stack_member(&p.job.spmm.c, head);
                    fill_dense(&c, p.beta == 0 && c.type != ACL_INT32 ? NAN : call - 2.0);
                }
                verify(&p, &p.job.spmm.values);
            }
            if (trial % 7 && trial % 11 && !p.job.spmm.compensated)
                assert_planned(&p, phrases[trial % 5]);
            xishu_matrix_free(a);
            free_buffers();
        }
}

static void blocks(void **state)
{
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 80; trial++) {
            struct product p;
            xishu_matrix *blocked, *a = open_product(&p, pruned_pattern(40, 48, 0.3), any_width(),
                                                     spmm_types[trial % 4]);
            const xishu_dense values = p.job.spmm.values;
            assert_ok(xishu_matrix_convert(a, coin() ? XISHU_FORMAT_BSR : XISHU_FORMAT_BITMAP,
                                           &(xishu_format_options){.block_rows = 4}, &blocked));
            p.job.spmm.a = xs_matrix_operand(blocked);
            p.job.spmm.values = xs_values_of(&p.job.spmm.a);
            verify(&p, &values);
            xishu_matrix_free(blocked);
            xishu_matrix_free(a);
            free_buffers();
        }
}

static void maxima_and_values_for_each_head(void **state)
{
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 120; trial++) {
            struct product p;
            struct xs_spmm_job *j = &p.job.spmm;
            xishu_matrix *a =
                open_product(&p, random_pattern(21, 30, 60), any_width(), spmm_types[trial % 4]);
            j->reduction = coin() ? XISHU_REDUCE_MAX : XISHU_REDUCE_SUM;
            j->values = any_stack(j->a.type, 1, j->a.nnz, j->c.count).first;
            j->a.values = j->values.data;
            verify(&p, &j->values);
            xishu_matrix_free(a);
            free_buffers();
        }
}

static void a_complex_mean_with_a_bias(void **state)
{
    float values[] = {0, 1, 2, 0}, b[] = {1, 1, 3, 0}, bias[] = {10, 20}, c[2];
    FOR_EACH_ISA(isa) {
        struct product p;
        struct xs_spmm_job *j = &p.job.spmm;
        xishu_matrix *a = open_product(&p, pruned_pattern(1, 2, 1), 1, ACL_FLOAT);
        j->a.type = ACL_COMPLEX64;
        j->a.values = values;
        j->values = xs_values_of(&j->a);
        j->b = xishu_single(xishu_row_major(b, ACL_COMPLEX64, 2, 1));
        j->c = xishu_single(xishu_row_major(c, ACL_COMPLEX64, 1, 1));
        j->addend = xishu_single(xishu_row_major(bias, ACL_COMPLEX64, 1, 1));
        j->has_addend = true;
        j->activation = XISHU_ACTIVATION_NONE;
        j->reduction = XISHU_REDUCE_MEAN;
        j->scaling = (struct xs_scaling){.alpha.c64 = {2, 0}, .beta.c64 = {0, 1}};
        c[0] = c[1] = NAN;
        assert_ok(xs_run(&p.job));
        assert_true(c[0] == 5 - 20 && c[1] == 1 + 10);
        xishu_matrix_free(a);
    }
}

static void nothing_to_multiply(void **state)
{
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 100; trial++) {
            struct product p;
            xishu_matrix *a = open_product(&p, random_pattern(21, 30, trial % 2 ? 4 : 0),
                                           any_width(), spmm_types[trial % SPMM_TYPES]);
            scale_by(&p, trial % 2 ? 0 : 1, p.beta);
            verify(&p, &p.job.spmm.values);
            xishu_matrix_free(a);
            free_buffers();
        }
}

static void bad_epilogues_are_refused(void **state)
{
    struct product p;
    struct xs_spmm_job *j = &p.job.spmm;
    xishu_matrix *a = open_product(&p, random_pattern(5, 5, 3), 4, ACL_INT8);
    j->activation = XISHU_ACTIVATION_RELU;
    assert_fails(xs_run(&p.job), XISHU_ERROR_TYPE, "has no activation");
    j->activation = (xishu_activation)3;
    assert_fails(xs_run(&p.job), XISHU_ERROR_VALUE, "activation is 3");
    j->activation = XISHU_ACTIVATION_NONE;
    j->has_addend = true;
    j->addend = any_stack(ACL_FLOAT, 1, 5, 4);
    assert_fails(xs_run(&p.job), XISHU_ERROR_TYPE, "addend");
    j->addend = any_stack(ACL_INT32, 1, 5, 2);
    assert_fails(xs_run(&p.job), XISHU_ERROR_VALUE, "addend is 5 x 2, which does not broadcast");
    j->addend = any_stack(ACL_INT32, 3, 5, 4);
    assert_fails(xs_run(&p.job), XISHU_ERROR_VALUE, "addend");
    j->addend = j->c;
    j->addend.first.rows = 1;
    assert_fails(xs_run(&p.job), XISHU_ERROR_VALUE, "overlap");
    j->step = XS_GRADIENT_OF_B;
    assert_fails(xs_run(&p.job), XISHU_ERROR_VALUE, "a gradient takes no addend");
    xishu_matrix_free(a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_strategy_and_split_rows, set_up, unforce),
        TEST(blocks),
        TEST(maxima_and_values_for_each_head),
        TEST(a_complex_mean_with_a_bias),
        TEST(nothing_to_multiply),
        TEST(bad_epilogues_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
