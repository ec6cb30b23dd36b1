/* Sparse products that are refused, or run out of memory. */
#include "support/sparse_product.h"

#define CSR XISHU_FORMAT_CSR
#define COO XISHU_FORMAT_COO

static void never_called(void *out, const void *x, const void *y)
{
    fail();
}

static void a_product_too_large_for_memory_gives_its_size(void **state)
{
    const xishu_matrix *row = operand_of(pruned_pattern(1, 500000, 1), ACL_INT64, CSR);
    xishu_matrix *c;
    assert_fails(xishu_spgemm(transpose_of(row), row, NULL, &c), XISHU_ERROR_MEMORY,
                 "has 250000000000 entries and needs 3000004000008 bytes");
    assert_null(c);
    free_operands();
}

static void bad_arguments(void **state)
{
    const xishu_matrix *a = any_operand(3, 4, 2, ACL_FLOAT), *b = any_operand(4, 5, 2, ACL_FLOAT);
    const xishu_semiring custom = {XISHU_CUSTOM_SEMIRING, ACL_DOUBLE, never_called, never_called,
                                   &(double){0}};
    const struct {
        xishu_spgemm_options options;
        xishu_status status;
        const char *text;
    } cases[] = {
        {{.mask = a}, XISHU_ERROR_VALUE, "the mask is 3 x 4, but the product is 3 x 5"},
        {{.top_k = -1}, XISHU_ERROR_VALUE, "top_k is -1"},
        {{.flags = 64}, XISHU_ERROR_VALUE, "flags has the bits 0x40"},
        {{.flags = XISHU_COMPLEMENT_MASK}, XISHU_ERROR_VALUE, "mask is NULL"},
        {{.threshold = 2}, XISHU_ERROR_VALUE, "flags lacks XISHU_APPLY_THRESHOLD"},
        {{.flags = XISHU_APPLY_THRESHOLD, .threshold = NAN}, XISHU_ERROR_VALUE, "threshold is"},
        {{.reserved[2] = 1}, XISHU_ERROR_VALUE, "reserved"},
        {{.semiring.kind = (xishu_semiring_kind)7}, XISHU_ERROR_VALUE, "kind is 7"},
        {{.semiring.kind = XISHU_CUSTOM_SEMIRING}, XISHU_ERROR_VALUE, "add is NULL"},
        {{.semiring.add = never_called}, XISHU_ERROR_VALUE, "not XISHU_CUSTOM_SEMIRING"},
        {{.semiring = custom}, XISHU_ERROR_TYPE, "is for ACL_DOUBLE"},
    };
    xishu_matrix *c;
    xishu_spgemm_plan *plan;
    xishu_semiring named;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(xishu_spgemm(a, b, &cases[i].options, &c), cases[i].status, cases[i].text);
        assert_fails(xishu_spgemm_plan_create(a, b, &cases[i].options, &plan), cases[i].status,
                     cases[i].text);
        assert_true(!c && !plan);
    }
    assert_fails(xishu_spgemm(a, a, NULL, &c), XISHU_ERROR_VALUE, "b must have 4 rows");
    assert_fails(xishu_spgemm(a, any_operand(4, 5, 2, ACL_INT32), NULL, &c), XISHU_ERROR_TYPE,
                 "b is ACL_INT32");
    assert_fails(xishu_spgemm(NULL, b, NULL, &c), XISHU_ERROR_VALUE, "a is NULL");
    assert_fails(xishu_spgemm(a, b, NULL, NULL), XISHU_ERROR_VALUE, "out is NULL");
    assert_fails(xishu_spgemm_sampled(a, b, &(xishu_spgemm_options){0}, &c), XISHU_ERROR_VALUE,
                 "must have a mask");
    assert_fails(xishu_semiring_from_name("tropical", &named), XISHU_ERROR_VALUE, "min_plus");
    assert_ok(xishu_semiring_from_name("max_min", &named));
    assert_int_equal(named.kind, XISHU_MAX_MIN);
    free_operands();
}

struct attempt {
    const xishu_matrix *a, *b;
    xishu_spgemm_options options;
};

static bool use_every_call(void *context)
{
    const struct attempt *t = context;
    xishu_matrix *c[4] = {NULL};
    xishu_spgemm_plan *plan = NULL;
    const bool samples = t->options.mask && !t->options.flags;
    const bool done =
        xishu_spgemm(t->a, t->b, &t->options, &c[0]) == XISHU_OK &&
        xishu_spgemm_plan_create(t->a, t->b, &t->options, &plan) == XISHU_OK &&
        xishu_spgemm_planned(plan, t->a, t->b, &c[1]) == XISHU_OK &&
        xishu_spgemm_planned(plan, t->a, t->b, &c[2]) == XISHU_OK &&
        (!samples || xishu_spgemm_sampled(t->a, t->b, &t->options, &c[3]) == XISHU_OK);
    for (size_t i = 0; i < COUNT_OF(c); i++)
        xishu_matrix_free(c[i]);
    xishu_spgemm_plan_free(plan);
    return done;
}

static bool multiply_once(void *context)
{
    const struct attempt *t = context;
    xishu_matrix *c;
    const bool done = xishu_spgemm(t->a, t->b, &t->options, &c) == XISHU_OK;
    xishu_matrix_free(c);
    return done;
}

static void each_allocation_may_fail(void **state)
{
    const int64_t far = (int64_t)1 << 36;
    const xishu_matrix *full = operand_of(pruned_pattern(40, 40, 0.6), ACL_FLOAT16, COO),
                       *vast = spread_out(operand_of(random_pattern(9, 9, 4), ACL_FLOAT, COO), far,
                                          far);
    struct attempt attempts[] = {{full, full, {.top_k = 0}},
                                 {full, full, {.mask = full}},
                                 {vast, vast, {.mask = vast, .flags = XISHU_COMPLEMENT_MASK}}};
    xishu_set_num_threads(1);
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        fail_each_allocation(use_every_call, &attempts[i]);
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        xishu_spgemm_plan *plan;
        attempts[i].options.flags |= XISHU_APPLY_THRESHOLD;
        fail_each_allocation(multiply_once, &attempts[i]);
        assert_fails(
            xishu_spgemm_plan_create(attempts[i].a, attempts[i].b, &attempts[i].options, &plan),
            XISHU_ERROR_UNSUPPORTED, "threshold");
    }
    free_operands();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_product_too_large_for_memory_gives_its_size),
        TEST(bad_arguments),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
