/* Every way to a sparse product, against a plain reference. */
#include <sys/resource.h>

#include "support/sparse_product.h"

#define CSR XISHU_FORMAT_CSR
#define COO XISHU_FORMAT_COO

static void check(const xishu_matrix *a, const xishu_matrix *b, xishu_spgemm_options options)
{
    assert_product(spgemm_of(a, b, &options), a, b, &options);
}

/* Without a mask, with it and with its complement. One of them also takes a top-k. */
static void check_with_masks(const xishu_matrix *a, const xishu_matrix *b, const xishu_matrix *mask,
                             xishu_spgemm_options options)
{
    const int64_t with_top = random_between(0, 2);
    for (int form = 0; form < 3; form++) {
        xishu_spgemm_options o = options;
        o.mask = form ? mask : NULL;
        o.flags |= form == 2 ? XISHU_COMPLEMENT_MASK : 0;
        check(a, b, o);
        o.top_k = random_between(1, 6);
        o.flags |= random_between(0, 1) ? XISHU_KEEP_SMALLEST : 0;
        if (form == with_top)
            check(a, b, o);
    }
}

static void every_semiring_type_and_format_matches_the_reference(void **state)
{
    const aclDataType types[] = SEMIRING_TYPES;
    int refused = 0;
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (int kind = 0; kind <= XISHU_PLUS_PAIR; kind++) {
            const xishu_spgemm_options options = {{.kind = (xishu_semiring_kind)kind},
                                                  .flags = (uint64_t)random_between(0, 3) *
                                                           XISHU_CONJUGATE_LEFT};
            const xishu_matrix *a = any_operand(13, 17, 5, types[t]),
                               *b = any_operand(17, 23, 7, types[t]);
            xishu_matrix *c;
            aclDataType result;
            if (xishu_semiring_result_type(&options.semiring, types[t], &result) == XISHU_OK) {
                check_with_masks(a, b, any_operand(13, 23, 12, ACL_INT8), options);
            } else {
                assert_fails(xishu_spgemm(a, b, &options, &c), XISHU_ERROR_TYPE, "does not take");
                refused++;
            }
            free_operands();
        }
    assert_int_equal(refused, 2 * 5 + 2); /* Complex numbers have no order, and bools no lengths. */
}

/* Each row `times` over, as for the unknowns at one point of a mesh. */
static struct pattern repeated(struct pattern a, int64_t times)
{
    struct pattern r = {a.rows * times, a.cols, 0, buffer(a.rows * times + 1, 8),
                        buffer(a.nnz * times, 8)};
    r.offsets[0] = 0;
    for (int64_t i = 0; i < r.rows; r.offsets[++i] = r.nnz)
        for (int64_t p = a.offsets[i / times]; p < a.offsets[i / times + 1]; p++)
            r.columns[r.nnz++] = a.columns[p];
    return r;
}

static void check_shape(int shape, aclDataType type, xishu_semiring_kind kind)
{
    struct pattern a, b;
    if (shape == 0) { /* Short lists of every length. */
        a = random_pattern(120, 60, 9);
        b = random_pattern(60, 3000, 18);
    } else if (shape == 1) { /* Bitmaps, of B's rows too. */
        a = pruned_pattern(40, 12, 0.4);
        b = pruned_pattern(12, 1100, 0.06);
    } else if (shape == 2) { /* Hashing, merging, and both sorts. */
        a = lopsided_pattern(30, 50, 4, 45);
        b = random_pattern(50, 900000, 50);
    } else if (shape == 3) { /* A row of B that is searched. */
        a = random_pattern(12, 7, 4);
        b = lopsided_pattern(7, 2500, 6, 1500);
    } else if (shape == 4) { /* Rows with the same columns. */
        a = repeated(banded_pattern(12, 3), random_between(2, 7));
        b = pruned_pattern(12, 300, 0.1);
    } else { /* Nearly full. */
        a = pruned_pattern(100, 16, 0.5);
        b = pruned_pattern(16, random_between(30, 100), 0.4);
    }
    const xishu_matrix *mask = operand_of(shape == 3 ? random_pattern(a.rows, b.cols, 20)
                                                     : lopsided_pattern(a.rows, b.cols, 30, 2000),
                                          ACL_BOOL, CSR);
    check_with_masks(operand_of(a, type, CSR), operand_of(b, type, CSR), mask,
                     (xishu_spgemm_options){.semiring.kind = kind});
    free_operands();
}

static void every_method_matches_on_every_instruction_set(void **state)
{
    xishu_set_num_threads(3);
    FOR_EACH_ISA(isa)
        for (int shape = 0; shape < 6; shape++) {
            check_shape(shape, ACL_FLOAT, XISHU_PLUS_TIMES);
            check_shape(shape, shape % 2 ? ACL_FLOAT : ACL_INT64, XISHU_MIN_PLUS);
            if (shape >= 4)
                check_shape(shape, isa % 2 ? ACL_DOUBLE : ACL_BF16, XISHU_PLUS_TIMES);
        }
}

static void rows_that_fill_up_early_and_rows_that_stay_scattered(void **state)
{
    const xishu_spgemm_options none = {0};
    xishu_set_num_threads(1);
    for (int64_t cols = 63; cols <= 65; cols++)
        check(operand_of(pruned_pattern(12, 150, 0.5), ACL_FLOAT, CSR),
              operand_of(pruned_pattern(150, cols, 0.12), ACL_FLOAT, CSR), none);

    /* A long row is sorted by digits, of which there may be an odd or an even number. */
    for (int64_t cols = 1 << 24; cols <= 1 << 30; cols *= 64)
        check(operand_of(pruned_pattern(2, 8, 1), ACL_FLOAT, CSR),
              operand_of(random_pattern(8, cols, 300), ACL_FLOAT, CSR), none);

    /* Just too wide for the cache, so that long rows go dense and short ones do not. */
    const int64_t wide = lesser(last_cache_bytes() / 32, 1 << 21) + 1000;
    check(operand_of(lopsided_pattern(300, 400, 24, 2000), ACL_FLOAT, CSR),
          operand_of(random_pattern(400, wide, 45), ACL_FLOAT, CSR), none);
    free_operands();
}

/* Excluding nothing makes each row go alone. */
static void rows_in_groups_give_the_bits_of_single_rows(void **state)
{
    enum { M = 70, K = 140, N = 50 };
    double *a = buffer((int64_t)M * K, sizeof *a), *b = buffer((int64_t)K * N, sizeof *b);
    const double odd[] = {NAN, INFINITY, -INFINITY, -0.0};
    for (int i = 0; i < M * K; i++)
        a[i] = i % 1999 == 0 ? odd[i % 4] : random_real() < 0 ? ABSENT : random_real();
    for (int i = 0; i < K * N; i++)
        b[i] = i % 1499 == 0 ? odd[i % 4] : random_real() < 0 ? ABSENT : random_real();
    const xishu_matrix *nothing = operand_of(random_pattern(M, N, 0), ACL_BOOL, CSR);
    xishu_set_num_threads(2);
    FOR_EACH_ISA(isa)
        for (xishu_semiring_kind kind = 0; kind <= XISHU_MAX_MIN; kind++) {
            const aclDataType type = (kind + isa / 2) % 2 ? ACL_DOUBLE : ACL_FLOAT;
            const xishu_matrix *x = operand_from(M, K, a, type), *y = operand_from(K, N, b, type);
            assert_same_bits(spgemm_of(x, y, &(xishu_spgemm_options){.semiring.kind = kind}),
                             spgemm_of(x, y,
                                       &(xishu_spgemm_options){{.kind = kind},
                                                               nothing,
                                                               .flags = XISHU_COMPLEMENT_MASK}));
        }
    free_operands();
}

/* The mask is another product with B, so that it meets many terms however wide B is. */
static void wide_rows_meet_their_masks(void **state)
{
    const xishu_matrix *a = operand_of(random_pattern(30, 40, 6), ACL_FLOAT, CSR),
                       *b = operand_of(random_pattern(40, 2000000000, 30), ACL_FLOAT, CSR),
                       *other = operand_of(random_pattern(30, 40, 20), ACL_FLOAT, CSR);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    check_with_masks(a, b, spgemm_of(other, b, NULL), (xishu_spgemm_options){0});
    check_with_masks(b, transpose_of(b), operand_of(random_pattern(40, 40, 20), ACL_BOOL, COO),
                     (xishu_spgemm_options){0});
    getrusage(RUSAGE_SELF, &after);
    assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 100000); /* KiB */
    free_operands();
}

static void no_array_is_as_long_as_a_vast_dimension(void **state)
{
    for (int vast = 1; vast < 8; vast++) {
        const int64_t step = (int64_t)1 << 40;
        const int64_t m = vast & 1 ? step : 1, k = vast & 2 ? step : 1, n = vast & 4 ? step : 1;
        const xishu_matrix *a = spread_out(operand_of(random_pattern(20, 15, 4), ACL_FLOAT, COO), m,
                                           k),
                           *b = spread_out(operand_of(random_pattern(15, 25, 3), ACL_FLOAT, COO), k,
                                           n),
                           *mask = spread_out(operand_of(random_pattern(20, 25, 15), ACL_BOOL, COO),
                                              m, n);
        const xishu_spgemm_options sampling = {.mask = mask};
        xishu_matrix *samples;
        check_with_masks(a, b, mask, (xishu_spgemm_options){0});
        assert_int_equal(xishu_matrix_format(spgemm_of(a, b, NULL)), m > 1 ? COO : CSR);
        assert_ok(xishu_spgemm_sampled(a, b, &sampling, &samples));
        assert_samples(keep(samples), a, b, &sampling);
        free_operands();
    }
}

static void empty_operands_give_empty_rows(void **state)
{
    for (int empty = 0; empty < 8; empty++) {
        const int64_t m = empty & 1 ? 0 : 3, k = empty & 2 ? 0 : 4, n = empty & 4 ? 0 : 5;
        check_with_masks(operand_of(random_pattern(m, k, 0), ACL_FLOAT, CSR),
                         operand_of(random_pattern(k, n, n ? 3 : 0), ACL_FLOAT, COO),
                         operand_of(random_pattern(m, n, n ? 3 : 0), ACL_FLOAT, CSR),
                         (xishu_spgemm_options){0});
        free_operands();
    }
}

static void bits_do_not_depend_on_threads(void **state)
{
    const struct pattern patterns[] = {lopsided_pattern(500, 500, 12, 400),
                                       pruned_pattern(90, 90, 0.4),
                                       repeated(pruned_pattern(50, 250, 0.05), 5)};
    for (size_t i = 0; i < 2 * COUNT_OF(patterns); i++) {
        const xishu_matrix *a = with_random_values(operand_of(patterns[i / 2], ACL_FLOAT, CSR));
        const xishu_spgemm_options options = {.mask = i % 2 ? a : NULL};
        xishu_set_num_threads(1);
        const xishu_matrix *first = spgemm_of(a, a, &options);
        xishu_set_num_threads(7);
        assert_same_bits(first, spgemm_of(a, a, &options));
    }
    free_operands();
}

/* ---- Samples and plans ---- */

static void samples_come_in_the_order_of_the_mask(void **state)
{
    const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_COMPLEX64};
    for (int round = 0; round < 48; round++) {
        const aclDataType type = types[round % 3];
        const xishu_matrix *a = any_operand(14, 11, 4, type), *b = any_operand(11, 19, 5, type);
        const xishu_spgemm_options options = {
            {.kind = round % 6 == 0 ? XISHU_MIN_PLUS : XISHU_PLUS_TIMES},
            round < 3 ? operand_of(pruned_pattern(14, 19, 0.4), type, CSR)
                      : any_operand(14, 19, 9, type),
            .flags = XISHU_CONJUGATE_RIGHT};
        xishu_matrix *c;
        assert_ok(xishu_spgemm_sampled(a, b, &options, &c));
        assert_samples(keep(c), a, b, &options);
        free_operands();
    }
}

/* These are large enough for B to be taken in both orders. */
static void samples_give_both_gradients(void **state)
{
    const xishu_matrix *a = operand_of(lopsided_pattern(150, 30, 8, 28), ACL_DOUBLE, COO),
                       *b = operand_of(lopsided_pattern(30, 60, 8, 55), ACL_DOUBLE, CSR);
    const xishu_matrix *g = spgemm_of(a, b, NULL), *at = transpose_of(a), *bt = transpose_of(b);
    const xishu_matrix *cases[][3] = {{g, bt, a}, {at, g, b}, {a, b, g}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const xishu_spgemm_options options = {.mask = cases[i][2]};
        xishu_matrix *gradient;
        assert_ok(xishu_spgemm_sampled(cases[i][0], cases[i][1], &options, &gradient));
        assert_samples(keep(gradient), cases[i][0], cases[i][1], &options);
    }
    free_operands();
}

static void a_plan_knows_the_size_and_serves_other_values(void **state)
{
    for (int form = 0; form < 6; form++) {
        const xishu_matrix *a = operand_of(random_pattern(40, 30, 6), ACL_FLOAT, COO),
                           *b = operand_of(random_pattern(30, form < 5 ? 30 : 5000000000, 9),
                                           ACL_FLOAT, form < 5 ? CSR : COO);
        const xishu_spgemm_options options = {
            .mask = form == 1 || form == 2 ? operand_of(random_pattern(40, 30, 15), ACL_BOOL, COO)
                                           : NULL,
            .top_k = form == 3 ? 4 : 0,
            .flags = form == 2 ? XISHU_COMPLEMENT_MASK : 0};
        xishu_spgemm_plan *plan;
        xishu_matrix *c;
        assert_ok(xishu_spgemm_plan_create(a, b, &options, &plan));
        for (int use = 0; use < 3; use++) {
            const xishu_matrix *x = with_random_values(a), *y = with_random_values(b);
            assert_ok(xishu_spgemm_planned(plan, x, y, &c));
            assert_int_equal(xishu_spgemm_plan_nnz(plan), xishu_matrix_nnz(c));
            assert_same_bits(keep(c), spgemm_of(x, y, &options));
        }
        assert_fails(xishu_spgemm_planned(plan, a, transpose_of(b), &c), XISHU_ERROR_VALUE,
                     "b does not share the pattern");
        assert_fails(xishu_spgemm_planned(plan, b, b, &c), XISHU_ERROR_VALUE, "a does not share");
        assert_ok(xishu_matrix_with_type(a, ACL_DOUBLE, &c));
        assert_fails(xishu_spgemm_planned(plan, keep(c), b, &(xishu_matrix *){NULL}),
                     XISHU_ERROR_TYPE, "the plan is for ACL_FLOAT");
        free_operands();
        xishu_spgemm_plan_free(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(wide_rows_meet_their_masks), /* First, while the peak of memory is low. */
        TEST(every_semiring_type_and_format_matches_the_reference),
        TEST(every_method_matches_on_every_instruction_set),
        TEST(rows_that_fill_up_early_and_rows_that_stay_scattered),
        TEST(rows_in_groups_give_the_bits_of_single_rows),
        TEST(no_array_is_as_long_as_a_vast_dimension),
        TEST(empty_operands_give_empty_rows),
        TEST(bits_do_not_depend_on_threads),
        TEST(samples_come_in_the_order_of_the_mask),
        TEST(samples_give_both_gradients),
        TEST(a_plan_knows_the_size_and_serves_other_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
