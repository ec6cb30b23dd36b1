#include "support/sparse_product.h"

#define CSR XISHU_FORMAT_CSR
#define COO XISHU_FORMAT_COO

/* One column, with this many entries, some of which repeat. */
static xishu_matrix *vector_of(int64_t length, int64_t entries, aclDataType type,
                               xishu_format format)
{
    return transpose_of(operand_of(lopsided_pattern(1, length, 0, entries), type, format));
}

static uint8_t *random_bytes(int64_t count)
{
    uint8_t *bytes = buffer(count, 1);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(random_between(0, 1) * 200);
    return bytes;
}

/* The same options for the reference, whose mask is a matrix. */
static xishu_spgemm_options as_matrix_options(const xishu_vector_options *options, int64_t rows)
{
    xishu_matrix *mask = NULL;
    if (options->mask) {
        const xishu_dense bytes = xishu_row_major(options->mask, ACL_UINT8, rows, 1);
        assert_ok(xishu_matrix_from_dense(&bytes, COO, NULL, &mask));
    }
    return (xishu_spgemm_options){options->semiring, keep(mask), .flags = options->flags};
}

static xishu_matrix *product_of(const xishu_matrix *a, const xishu_matrix *x,
                                const xishu_vector_options *options)
{
    xishu_matrix *y;
    assert_ok(xishu_spmspv(a, x, options, &y));
    assert_int_equal(xishu_matrix_format(y), XISHU_FORMAT_CSC);
    return keep(y);
}

static void check(const xishu_matrix *a, const xishu_matrix *x, xishu_vector_options options)
{
    const xishu_spgemm_options same = as_matrix_options(&options, xishu_matrix_rows(a));
    assert_product(product_of(a, x, &options), a, x, &same);
}

static xishu_vector_options any_options(xishu_semiring_kind kind, int64_t rows)
{
    const int64_t form = random_between(0, 2);
    return (xishu_vector_options){{.kind = kind},
                                  form ? random_bytes(rows) : NULL,
                                  .flags = (form == 2 ? XISHU_COMPLEMENT_MASK : 0) |
                                           (uint64_t)random_between(0, 3) * XISHU_CONJUGATE_LEFT};
}

static bool takes(xishu_semiring_kind kind, aclDataType type, aclDataType *result)
{
    return xishu_semiring_result_type(&(xishu_semiring){.kind = kind}, type, result) == XISHU_OK;
}

/* One matrix serves them all, so that what it keeps for one must not be mistaken for another's. */
static void every_semiring_type_format_and_transpose_matches_the_reference(void **state)
{
    const aclDataType types[] = SEMIRING_TYPES;
    aclDataType result;
    for (size_t t = 0; t < 2 * COUNT_OF(types); t++) {
        const aclDataType type = types[t / 2];
        const xishu_matrix *a = operand_of(random_pattern(31, 40, 9), type, nth_format((int64_t)t));
        for (xishu_semiring_kind kind = 0; kind <= XISHU_PLUS_PAIR; kind++)
            for (int64_t entries = 1; takes(kind, type, &result) && entries < 30; entries *= 5) {
                check(a, vector_of(40, entries, type, COO), any_options(kind, 31));
                check(transpose_of(a), vector_of(31, entries, type, CSR), any_options(kind, 40));
            }
        free_operands();
    }
}

static void every_method_matches_as_the_vector_fills_up(void **state)
{
    xishu_set_num_threads(8);
    FOR_EACH_ISA(isa)
        for (int tall = 0; tall < 2; tall++) {
            const int64_t rows = tall ? 60000 : 700, cols = 900;
            const xishu_matrix *a =
                transpose_of(operand_of(random_pattern(cols, rows, tall ? 8 : 50), ACL_FLOAT, CSR));
            for (int64_t entries = 0; entries < 4 * cols; entries = 3 * entries + 1)
                check(a, vector_of(cols, entries, ACL_FLOAT, CSR),
                      any_options(entries % 2 ? XISHU_PLUS_TIMES : XISHU_MIN_PLUS, rows));
            free_operands();
        }
}

static void threads_push_into_bands_of_rows(void **state)
{
    const struct pattern patterns[] = {random_pattern(1500, 2000, 130), banded_pattern(2000, 30)};
    xishu_set_num_threads(3);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        check(transpose_of(operand_of(patterns[i], ACL_FLOAT, CSR)),
              vector_of(patterns[i].rows, 500, ACL_FLOAT, CSR), (xishu_vector_options){0});
    free_operands();
}

static void no_array_is_as_long_as_a_vast_dimension(void **state)
{
    const int64_t steps[] = {1, 40000000, (int64_t)1 << 40};
    for (int i = 0; i < 9; i++) {
        const int64_t down = steps[i / 3], across = steps[i % 3];
        check(spread_out(operand_of(random_pattern(40, 30, 6), ACL_FLOAT, COO), down, across),
              spread_out(vector_of(30, 12, ACL_FLOAT, COO), across, 1), (xishu_vector_options){0});
        free_operands();
    }
}

static void pushing_and_pulling_give_the_same_bits(void **state)
{
    const xishu_matrix *a = with_random_values(
                           operand_of(random_pattern(300, 400, 400), ACL_FLOAT, CSR)),
                       *x = with_random_values(vector_of(400, 300, ACL_FLOAT, COO));
    xishu_set_num_threads(1);
    const xishu_matrix *pushed = product_of(a, x, NULL);
    xishu_set_num_threads(16);
    assert_same_bits(pushed, product_of(a, x, NULL));
    free_operands();
}

/* ---- A dense vector ---- */

static void check_dense(const xishu_matrix *a, aclDataType result, xishu_vector_options options)
{
    const int64_t rows = xishu_matrix_rows(a), cols = xishu_matrix_cols(a);
    const int64_t size = size_of(result), stride = random_between(1, 2);
    const aclDataType type = xishu_matrix_type(a);
    const xishu_matrix *x = transpose_of(operand_of(pruned_pattern(1, cols, 1), type, CSR));

    /* x runs backwards, and y may have gaps. */
    char *reversed = buffer(cols, size_of(type)), *y = buffer(rows * stride, size);
    const xishu_dense x_view = {reversed + (cols - 1) * size_of(type), type, cols, 1, -1, 1};
    const xishu_dense in_order = xishu_row_major(xishu_matrix_values(x), type, cols, 1);
    assert_ok(xishu_dense_copy(&in_order, &x_view));
    memset(y, 1, (size_t)(rows * stride * size));
    assert_ok(xishu_semiring_spmv(a, stride == 1 ? &in_order : &x_view, &options,
                                  &(xishu_dense){y, result, rows, 1, stride, 1}));

    const xishu_spgemm_options same = as_matrix_options(&options, rows);
    const xishu_matrix *expected = product_of(a, x, &options);
    assert_product(expected, a, x, &same);
    for (int64_t i = 0; i < rows; i++) {
        union scalar value;
        int stored;
        assert_ok(xishu_matrix_get(expected, i, 0, &value, &stored));
        if (options.mask && !options.mask[i] != !!(options.flags & XISHU_COMPLEMENT_MASK))
            memset(&value, 1, sizeof value);
        else if (!stored)
            continue;
        assert_memory_equal(y + i * stride * size, &value, size);
    }
}

static void a_dense_vector_gives_what_a_full_sparse_one_does(void **state)
{
    const aclDataType types[] = SEMIRING_TYPES;
    aclDataType result;
    xishu_set_num_threads(3);
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (xishu_semiring_kind kind = 0; kind <= XISHU_PLUS_PAIR; kind++)
            if (takes(kind, types[t], &result)) {
                const int64_t rows = t == 0 ? 1200 : 30;
                check_dense(
                    operand_of(random_pattern(rows, 25, 12), types[t], kind % 2 ? COO : CSR),
                    result, any_options(kind, rows));
                free_operands();
            }
}

static void borrowed_values_are_read_afresh(void **state)
{
    const xishu_vector_options options = {.flags = XISHU_CONJUGATE_LEFT};
    for (int form = 0; form < 16; form++) {
        const aclDataType type = form & 8 ? ACL_COMPLEX64 : ACL_BF16;
        const struct pattern pattern =
            form & 4 ? random_pattern(60, 60, 40) : pruned_pattern(60, 60, 0.5);
        xishu_arrays arrays;
        xishu_matrix *a;
        assert_ok(xishu_matrix_arrays(operand_of(pattern, type, form & 1 ? COO : CSR), &arrays));
        void *values = buffer_of(arrays.values, arrays.nnz, size_of(type));
        arrays.values = values;
        assert_ok(xishu_matrix_from_arrays(
            &arrays, XISHU_ARRAYS_BORROW | (form & 2 ? XISHU_ARRAYS_NO_PLANS : 0), &a));
        keep(a);
        for (int use = 0; use < 2; use++) {
            check(a, vector_of(60, 6, type, COO), options);
            check(transpose_of(a), vector_of(60, 40, type, COO), options);
            check_dense(a, type, options);
            for (int64_t p = 0; p < arrays.nnz; p++)
                put(values, form & 8 ? ACL_FLOAT : type, p, (double)random_between(-3, 3));
        }
        free_operands();
    }
}

static void a_dense_vector_may_be_longer_than_31_bits(void **state)
{
    const int64_t far = ((int64_t)1 << 31) + 5;
    int8_t *x = buffer(far + 1, 1);
    int32_t y[2];
    xishu_matrix *a;
    x[far] = 3, x[5] = -2;
    assert_ok(xishu_matrix_from_coo(2, far + 1, 3, (int64_t[]){1, 0, 1}, (int64_t[]){far, far, 5},
                                    (int8_t[]){100, 7, 10}, ACL_INT64, ACL_INT8, &a));
    const xishu_dense from = xishu_row_major(x, ACL_INT8, far + 1, 1),
                      to = xishu_row_major(y, ACL_INT32, 2, 1);
    assert_ok(xishu_semiring_spmv(keep(a), &from, NULL, &to));
    assert_true(y[0] == 21 && y[1] == 280);
    free_operands();
}

static void an_empty_row_gives_the_identity(void **state)
{
    const double identities[][2] = {{0, 0},
                                    {INFINITY, INT32_MAX},
                                    {-INFINITY, INT32_MIN},
                                    {-INFINITY, INT32_MIN},
                                    {-INFINITY, INT32_MIN},
                                    {0, 0},
                                    {0, 0}};
    for (xishu_semiring_kind kind = 0; kind <= XISHU_PLUS_PAIR; kind++)
        for (int integer = 0; integer < 2; integer++) {
            const aclDataType type = integer ? ACL_INT32 : ACL_FLOAT;
            const xishu_dense x = xishu_row_major(small_integers(1, type), type, 1, 1),
                              y = xishu_row_major(small_integers(1, type), type, 1, 1);
            assert_ok(xishu_semiring_spmv(operand_from(1, 1, (double[]){ABSENT}, type), &x,
                                          &(xishu_vector_options){.semiring.kind = kind}, &y));
            assert_true(get(y.data, type, 0) == identities[kind][integer]);
        }
    free_operands();
}

static void append_digits(void *out, const void *sum, const void *term)
{
    *(double *)out = *(const double *)sum * 100 + *(const double *)term;
}

static void pair_digits(void *out, const void *x, const void *y)
{
    *(double *)out = *(const double *)x * 10 + *(const double *)y;
}

static void a_custom_semiring_takes_the_matrix_on_its_left(void **state)
{
    const xishu_vector_options options = {
        .semiring = {XISHU_CUSTOM_SEMIRING, ACL_DOUBLE, append_digits, pair_digits, &(double){9}}};
    const double x[] = {4, 5, 6};
    const xishu_matrix *a = operand_from(1, 3, (double[]){1, 2, 3}, ACL_DOUBLE);
    double y = 0;
    const xishu_dense from = xishu_row_major(x, ACL_DOUBLE, 3, 1),
                      to = xishu_row_major(&y, ACL_DOUBLE, 1, 1);
    assert_ok(xishu_semiring_spmv(a, &from, &options, &to));
    assert_true(y == 9142536);
    const double *sparse =
        xishu_matrix_values(product_of(a, operand_from(3, 1, x, ACL_DOUBLE), &options));
    assert_true(*sparse == 9142536);
    free_operands();
}

static void bad_arguments(void **state)
{
    const xishu_matrix *a = operand_of(random_pattern(4, 4, 3), ACL_FLOAT, CSR);
    float data[8] = {0};
    const xishu_dense x = xishu_row_major(data, ACL_FLOAT, 4, 1),
                      y = xishu_row_major(data + 4, ACL_FLOAT, 4, 1),
                      shorter = xishu_row_major(data + 4, ACL_FLOAT, 3, 1),
                      whole = xishu_row_major(data + 4, ACL_INT32, 4, 1);
    xishu_matrix *out;
    assert_fails(xishu_spmspv(a, a, NULL, &out), XISHU_ERROR_VALUE,
                 "x must be 4 x 1, but it is 4 x 4");
    assert_null(out);
    assert_fails(xishu_spmspv(a, vector_of(4, 2, ACL_DOUBLE, COO), NULL, &out), XISHU_ERROR_TYPE,
                 "x is ACL_DOUBLE");
    assert_fails(xishu_spmspv(a, NULL, NULL, &out), XISHU_ERROR_VALUE, "x is NULL");
    assert_fails(xishu_semiring_spmv(a, &x, NULL, &x), XISHU_ERROR_VALUE, "y overlaps x");
    assert_fails(xishu_semiring_spmv(a, &x, NULL, &shorter), XISHU_ERROR_VALUE, "y must be 4 x 1");
    assert_fails(xishu_semiring_spmv(a, &x, NULL, &whole), XISHU_ERROR_TYPE, "y is ACL_INT32");
    assert_fails(xishu_semiring_spmv(a, NULL, NULL, &y), XISHU_ERROR_VALUE, "x is NULL");
    assert_fails(xishu_semiring_spmv(a, &x, &(xishu_vector_options){.mask = y.data}, &y),
                 XISHU_ERROR_VALUE, "y overlaps the mask");
    assert_fails(
        xishu_semiring_spmv(a, &x, &(xishu_vector_options){.flags = XISHU_KEEP_SMALLEST}, &y),
        XISHU_ERROR_VALUE, "flags has the bits 0x8");
    free_operands();
}

static bool use_both_calls(void *context)
{
    xishu_matrix *const *operands = context, *a = NULL, *y = NULL;
    uint16_t data[2][20] = {{0}};
    const xishu_dense from = xishu_row_major(data[0], ACL_FLOAT16, 20, 1),
                      to = xishu_row_major(data[1], ACL_FLOAT16, 20, 1);
    const bool done = xishu_matrix_sort(operands[0], &a) == XISHU_OK &&
                      xishu_spmspv(a, operands[1], NULL, &y) == XISHU_OK &&
                      xishu_semiring_spmv(a, &from, NULL, &to) == XISHU_OK;
    xishu_matrix_free(a);
    xishu_matrix_free(y);
    return done;
}

static void each_allocation_may_fail(void **state)
{
    fail_each_allocation(use_both_calls,
                         (xishu_matrix *[]){operand_of(random_pattern(20, 20, 6), ACL_FLOAT16, COO),
                                            vector_of(20, 8, ACL_FLOAT16, COO)});
    free_operands();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_semiring_type_format_and_transpose_matches_the_reference),
        TEST(every_method_matches_as_the_vector_fills_up),
        TEST(threads_push_into_bands_of_rows),
        TEST(no_array_is_as_long_as_a_vast_dimension),
        TEST(pushing_and_pulling_give_the_same_bits),
        TEST(borrowed_values_are_read_afresh),
        TEST(a_dense_vector_gives_what_a_full_sparse_one_does),
        TEST(a_dense_vector_may_be_longer_than_31_bits),
        TEST(an_empty_row_gives_the_identity),
        TEST(a_custom_semiring_takes_the_matrix_on_its_left),
        TEST(bad_arguments),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
