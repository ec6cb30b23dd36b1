/* What the built-in and custom semirings mean. */
#include <stdatomic.h>

#include "support/sparse_product.h"

#define CSR XISHU_FORMAT_CSR

/* The single entry of [x0 x1] * [y0 y1]'. */
static double dot(xishu_semiring_kind kind, aclDataType type, double x0, double x1, double y0,
                  double y1)
{
    const xishu_matrix *c = spgemm_of(operand_from(1, 2, (double[]){x0, x1}, type),
                                      operand_from(2, 1, (double[]){y0, y1}, type),
                                      &(xishu_spgemm_options){.semiring.kind = kind});
    assert_int_equal(xishu_matrix_nnz(c), 1);
    return get(xishu_matrix_values(c), xishu_matrix_type(c), 0);
}

static void zeros_infinities_and_limits_mean_what_the_header_says(void **state)
{
    assert_true(dot(XISHU_PLUS_TIMES, ACL_FLOAT, 1, 1, 2, -2) == 0);
    assert_true(dot(XISHU_MIN_PLUS, ACL_FLOAT, 0, ABSENT, 5, 1) == 5);
    assert_true(dot(XISHU_PLUS_TIMES, ACL_FLOAT, ABSENT, 2, INFINITY, 3) == 6);
    assert_true(isnan(dot(XISHU_PLUS_TIMES, ACL_FLOAT, 0, 2, INFINITY, 3)));
    assert_true(dot(XISHU_OR_AND, ACL_FLOAT, 0, 2, 1, 0) == 0);
    assert_true(dot(XISHU_MAX_TIMES, ACL_FLOAT, -1, -2, 3, 4) == -3);
    for (xishu_semiring_kind kind = XISHU_MIN_PLUS; kind <= XISHU_MAX_MIN; kind++) {
        assert_true(isnan(dot(kind, ACL_DOUBLE, NAN, 1, 1, 1)));
        assert_true(isnan(dot(kind, ACL_FLOAT, 1, 1, 1, NAN)));
    }
    assert_true(dot(XISHU_MIN_PLUS, ACL_INT32, INT32_MAX, 2e9, -5, 2e9) == INT32_MAX);
    assert_true(dot(XISHU_MAX_PLUS, ACL_INT32, INT32_MIN, -2e9, 5, -2e9) == INT32_MIN);
    assert_true(dot(XISHU_PLUS_TIMES, ACL_INT32, 65536, 1, 65536, 7) == 7);
    assert_true(dot(XISHU_PLUS_TIMES, ACL_INT8, -128, -128, -128, -128) == 32768);
    free_operands();

    double ones[4096];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    const xishu_matrix *row = operand_from(1, COUNT_OF(ones), ones, ACL_BF16);
    assert_true(get(xishu_matrix_values(spgemm_of(row, transpose_of(row), NULL)), ACL_BF16, 0) ==
                4096);
    free_operands();
}

/* Whatever stands in for an absent entry of a nearly full B must not meet A's infinity. */
static void an_infinity_meets_only_stored_entries(void **state)
{
    enum { M = 64, K = 16, N = 64 };
    double a[M * K], b[K * N];
    for (int i = 0; i < M * K; i++)
        a[i] = i == 5 * K ? INFINITY : i % 7 ? 1 : ABSENT;
    for (int i = 0; i < K * N; i++)
        b[i] = i % 3 ? 2 : ABSENT;
    const float *c = xishu_matrix_values(
        spgemm_of(operand_from(M, K, a, ACL_FLOAT), operand_from(K, N, b, ACL_FLOAT), NULL));
    for (int j = 0; j < N; j++)
        assert_true(j % 3 ? isinf(c[5 * N + j]) : isfinite(c[5 * N + j]));
    free_operands();
}

static void top_k_keeps_a_nan_and_breaks_ties_by_column(void **state)
{
    const xishu_matrix *one = operand_from(1, 1, (double[]){1}, ACL_FLOAT),
                       *row = operand_from(1, 6, (double[]){2, -9, 2, NAN, 2, -9}, ACL_FLOAT);
    int64_t rows[2], cols[2];
    for (int smallest = 0; smallest < 2; smallest++) {
        const xishu_spgemm_options options = {.top_k = 2,
                                              .flags = smallest ? XISHU_KEEP_SMALLEST : 0};
        assert_ok(xishu_matrix_coords(spgemm_of(one, row, &options), rows, cols));
        assert_int_equal(cols[0], smallest);
        assert_int_equal(cols[1], 3);
    }
    free_operands();
}

/* ---- Custom semirings ---- */

static atomic_int multiplications;

static void append_digits(void *out, const void *sum, const void *term)
{
    *(int64_t *)out = *(const int64_t *)sum * 100 + *(const int64_t *)term;
}

static void pair_digits(void *out, const void *x, const void *y)
{
    *(int64_t *)out = *(const int64_t *)x * 10 + *(const int64_t *)y;
}

static void a_custom_semiring_need_not_commute(void **state)
{
    const xishu_matrix *a = operand_from(1, 3, (double[]){1, 2, 3}, ACL_INT64),
                       *b = operand_from(3, 1, (double[]){4, 5, 6}, ACL_INT64),
                       *by_columns =
                           transpose_of(operand_from(1, 3, (double[]){4, 5, 6}, ACL_INT64)),
                       *mask = operand_from(1, 1, (double[]){0}, ACL_FLOAT);
    xishu_spgemm_options options = {
        .semiring = {XISHU_CUSTOM_SEMIRING, ACL_INT64, append_digits, pair_digits, &(int64_t){9}}};
    for (int form = 0; form < 4; form++) {
        options.mask = form & 1 ? mask : NULL;
        const xishu_matrix *c = spgemm_of(a, form & 2 ? by_columns : b, &options);
        assert_int_equal(*(const int64_t *)xishu_matrix_values(c), 9142536);
    }
    free_operands();
}

static aclDataType custom_type;

static double value_at(const void *x)
{
    return get(x, custom_type, 0);
}

static void custom_max(void *out, const void *x, const void *y)
{
    memcpy(out, value_at(x) > value_at(y) ? x : y, (size_t)size_of(custom_type));
}

static void custom_min(void *out, const void *x, const void *y)
{
    multiplications++;
    memcpy(out, value_at(x) < value_at(y) ? x : y, (size_t)size_of(custom_type));
}

static xishu_semiring custom_max_min(aclDataType type)
{
    void *least = buffer(1, size_of(type));
    put(least, type, 0, type == ACL_UINT16 ? 0 : -100);
    custom_type = type;
    return (xishu_semiring){XISHU_CUSTOM_SEMIRING, type, custom_max, custom_min, least};
}

static void add_complex(void *out, const void *x, const void *y)
{
    for (int part = 0; part < 2; part++)
        put(out, custom_type, part, get(x, custom_type, part) + get(y, custom_type, part));
}

static void multiply_complex(void *out, const void *x, const void *y)
{
    const aclDataType t = custom_type;
    put(out, t, 0, get(x, t, 0) * get(y, t, 0) - get(x, t, 1) * get(y, t, 1));
    put(out, t, 1, get(x, t, 0) * get(y, t, 1) + get(x, t, 1) * get(y, t, 0));
}

static void custom_semirings_of_every_size_match_built_in_ones(void **state)
{
    const aclDataType types[] = {ACL_INT8,  ACL_INT16,  ACL_UINT16,    ACL_BF16,      ACL_FLOAT16,
                                 ACL_FLOAT, ACL_DOUBLE, ACL_COMPLEX64, ACL_COMPLEX128};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        const xishu_matrix *a = any_operand(20, 15, 5, types[t]),
                           *b = any_operand(15, 30, 9, types[t]);
        xishu_spgemm_options custom = {.top_k = 7}, built_in = {.top_k = 7};
        if (is_complex(types[t])) {
            static const double zero[2];
            custom_type = types[t] == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
            custom.semiring = (xishu_semiring){XISHU_CUSTOM_SEMIRING, types[t], add_complex,
                                               multiply_complex, zero};
        } else {
            custom.semiring = custom_max_min(types[t]);
            built_in.semiring.kind = XISHU_MAX_MIN;
        }
        const xishu_matrix *c = spgemm_of(a, b, &custom);
        assert_int_equal(xishu_matrix_type(c), types[t]);
        assert_same_bits(c, spgemm_of(a, b, &built_in));
        free_operands();
    }
}

static void add_floats(void *out, const void *x, const void *y)
{
    *(float *)out = *(const float *)x + *(const float *)y;
}

static void multiply_floats(void *out, const void *x, const void *y)
{
    *(float *)out = *(const float *)x * *(const float *)y;
}

/* B's rows are so much longer than the mask's that they are searched, and the matches fill a batch.
 */
static void a_search_finds_what_the_mask_wants(void **state)
{
    const struct pattern two = {1, 120, 2, (int64_t[]){0, 2}, (int64_t[]){3, 119}};
    const xishu_matrix *a = operand_of(pruned_pattern(1, 200, 1), ACL_FLOAT, CSR),
                       *b = operand_of(pruned_pattern(200, 120, 0.9), ACL_FLOAT, CSR),
                       *mask = operand_of(two, ACL_BOOL, CSR);
    const xishu_semiring plus_times = {XISHU_CUSTOM_SEMIRING, ACL_FLOAT, add_floats,
                                       multiply_floats, &(float){0}};
    assert_product(spgemm_of(a, b, &(xishu_spgemm_options){plus_times, .mask = mask}), a, b,
                   &(xishu_spgemm_options){.mask = mask});
    free_operands();
}

static void masks_skip_the_multiplications_that_they_rule_out(void **state)
{
    const xishu_matrix *a = operand_of(random_pattern(50, 40, 10), ACL_FLOAT, CSR),
                       *b = operand_of(random_pattern(40, 60, 20), ACL_FLOAT, CSR),
                       *mask = operand_of(random_pattern(50, 60, 40), ACL_FLOAT, CSR);
    for (uint64_t flags = 0; flags <= XISHU_COMPLEMENT_MASK; flags++) {
        const xishu_matrix *terms = spgemm_of(
            a, b, &(xishu_spgemm_options){{.kind = XISHU_PLUS_PAIR}, mask, .flags = flags});
        int64_t needed = 0;
        for (int64_t p = 0; p < xishu_matrix_nnz(terms); p++)
            needed += (int64_t)get(xishu_matrix_values(terms), ACL_FLOAT, p);
        multiplications = 0;
        spgemm_of(a, b, &(xishu_spgemm_options){custom_max_min(ACL_FLOAT), mask, .flags = flags});
        assert_int_equal(multiplications, needed);
    }
    free_operands();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(zeros_infinities_and_limits_mean_what_the_header_says),
        TEST(an_infinity_meets_only_stored_entries),
        TEST(top_k_keeps_a_nan_and_breaks_ties_by_column),
        TEST(a_custom_semiring_need_not_commute),
        TEST(custom_semirings_of_every_size_match_built_in_ones),
        TEST(a_search_finds_what_the_mask_wants),
        TEST(masks_skip_the_multiplications_that_they_rule_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
