/* SpMM's results, on every instruction set. */
#include <sys/mman.h>

#include "support/spmm_case.h"

static bool coin(void)
{
    return random_between(0, 1);
}

static struct pattern one_row(int64_t length, int64_t cols)
{
    struct pattern a = {1, cols, length, buffer_of((int64_t[]){0, length}, 2, 8),
                        buffer(length, 8)};
    for (int64_t p = 0; p < length; p++)
        a.columns[p] = p % cols;
    return a;
}

static void every_width_against_both_guard_pages(void **state)
{
    FOR_EACH_ISA(isa)
        for (int type = 0; type < SPMM_TYPES; type++)
            for (int64_t n = 0; n <= (isa == ISA_AVX512 ? 530
                                      : isa == ISA_AVX2 ? 210
                                                        : 140);
                 n += n < 66 ? 1 : 3) {
                for (int variant = 0; variant < 2; variant++) {
                    guard_starts(variant);
                    check_spmm(random_pattern(11, 7, 5), n,
                               (struct spmm_options){.type = spmm_types[type],
                                                     .scaled = coin(),
                                                     .padding = variant,
                                                     .unplanned = coin()});
                }
                free_buffers();
            }
}

static void every_layout_and_transpose_of_b_and_c(void **state)
{
    FOR_EACH_ISA(isa)
        for (int type = 0; type < SPMM_TYPES; type++)
            for (int bits = 0; bits < 32; bits++) {
                const int64_t widths[] = {1, 2, 17, 32, 141};
                guard_starts(coin());
                check_spmm(random_pattern(37, 35, 6), widths[random_between(0, 4)],
                           (struct spmm_options){.type = spmm_types[type],
                                                 .b_by_column = bits & 1,
                                                 .c_by_column = bits & 2,
                                                 .transpose_b = bits & 4,
                                                 .scaled = bits & 8,
                                                 .padding = bits & 16 ? 3 : 0});
                free_buffers();
            }
}

static void random_mixtures_of_every_option(void **state)
{
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 120; trial++) {
            const struct spmm_options options = {spmm_types[trial % SPMM_TYPES],
                                                 (aclsparseFormat_t)random_between(1, 3),
                                                 coin(),
                                                 coin(),
                                                 coin(),
                                                 coin(),
                                                 coin(),
                                                 coin(),
                                                 coin(),
                                                 random_between(0, 2),
                                                 coin(),
                                                 coin(),
                                                 coin(),
                                                 (aclsparseSpMMAlg_t)random_between(0, 2)};
            xishu_set_num_threads((int)random_between(1, 5));
            check_spmm(lopsided_pattern(random_between(1, 1200), random_between(1, 700),
                                        random_between(0, 9), coin() ? 5000 : 0),
                       random_between(1, 40), options);
            free_buffers();
        }
}

static void empty_operands_may_be_null(void **state)
{
    for (int bits = 0; bits < 32; bits++) {
        const struct pattern a = random_pattern(bits & 1 ? 3 : 0, bits & 2 ? 2 : 0, 0);
        struct spmm_case t =
            open_spmm(a, bits & 4 ? 2 : 0, (struct spmm_options){.scaled = bits & 8});
        assert_ok(aclsparseCsrSetPointers(t.mat_a, bits & 16 ? NULL : t.offsets, NULL, NULL));
        verify_spmm(&t);
        assert_ok(preprocess_spmm(&t));
        verify_spmm(&t);
        close_spmm(&t);
    }
}

static void alpha_of_zero_reads_neither_factor(void **state)
{
    struct spmm_case t = open_spmm(random_pattern(40, 9, 4), 70,
                                   (struct spmm_options){.scaled = true, .c_by_column = true});
    t.alpha = 0;
    fill_dense(&t.b, NAN);
    verify_spmm(&t);
    close_spmm(&t);
}

static void absent_entries_ignore_infinity_but_stored_zeros_do_not(void **state)
{
    FOR_EACH_ISA(isa) {
        const struct pattern a = {3, 2, 4, (int64_t[]){0, 2, 3, 4}, (int64_t[]){0, 1, 1, 0}};
        for (aclsparseSpMMAlg_t alg = 0; alg <= 2; alg++) {
            struct spmm_case t = open_spmm(a, 1, (struct spmm_options){.alg = alg});
            memcpy(t.values, (float[]){1, 1, 2, 0}, 16);
            memcpy(t.b.data, (float[]){INFINITY, 3}, 8);
            assert_ok(preprocess_spmm(&t));
            assert_ok(call_spmm(&t));
            assert_true(element(&t.c, 0, 0) == INFINITY && element(&t.c, 1, 0) == 6 &&
                        isnan(element(&t.c, 2, 0)));
            close_spmm(&t);
        }
    }
}

static void check_dot(aclDataType type, int64_t length, double x, double expected)
{
    struct spmm_case t =
        open_spmm(one_row(length, length), 33, (struct spmm_options){.type = type});
    for (int64_t p = 0; p < length; p++)
        put(t.values, type, p, x);
    fill_dense(&t.b, x);
    assert_ok(preprocess_spmm(&t));
    assert_ok(call_spmm(&t));
    for (int64_t j = 0; j < 33; j++)
        assert_true(element(&t.c, 0, j) == expected);
    close_spmm(&t);
}

static void narrow_types_add_up_in_wide_ones(void **state)
{
    FOR_EACH_ISA(isa) {
        check_dot(ACL_FLOAT16, 4096, 1, 4096);
        check_dot(ACL_BF16, 4096, 1, 4096);
        check_dot(ACL_INT8, 4, -128, 65536);
        check_dot(ACL_INT8, 4, 127, 64516);
        check_dot(ACL_INT8, 1 << 17, -128, INT32_MIN);
    }
}

static struct spmm_case cancelling_row(int64_t length, int64_t n, struct spmm_options options)
{
    struct spmm_case t = open_spmm(one_row(length, 50), n, options);
    for (int64_t p = 0; p < length; p++)
        put(t.values, ACL_FLOAT, p, (double[]){1e8, 1, -1e8}[p % 3]);
    fill_dense(&t.b, 1);
    if (!options.unplanned)
        assert_ok(preprocess_spmm(&t));
    return t;
}

static void compensation_holds_across_the_pieces_of_a_split_row(void **state)
{
    FOR_EACH_ISA(isa)
        for (int bits = 0; bits < 8; bits++) {
            const int64_t length = bits & 1 ? 30003 : 300;
            struct spmm_case t = cancelling_row(
                length, 71,
                (struct spmm_options){.alg = ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG,
                                      .unplanned = bits & 2,
                                      .c_by_column = bits & 4});
            verify_spmm(&t);
            assert_true(3 * element(&t.c, 0, 70) == (double)length);
            t.options.alg = ACL_SPARSE_SPMM_ALG_DEFAULT;
            assert_ok(call_spmm(&t));
            assert_true(3 * element(&t.c, 0, 70) != (double)length);
            close_spmm(&t);
        }
}

static void bits_repeat_on_any_number_of_threads(void **state)
{
    const struct pattern a = lopsided_pattern(3000, 500, 12, 30000);
    for (int bits = 0; bits < 4; bits++) {
        struct spmm_case t = open_spmm(a, 24, (struct spmm_options){.b_by_column = bits & 1});
        void *first = NULL;
        for (int64_t p = 0; p < a.nnz; p++)
            put(t.values, ACL_FLOAT, p, random_real() * 1e4);
        for (int threads = 1; threads <= 64; threads += 1 + threads / 2) {
            xishu_set_num_threads(threads);
            if (bits & 2)
                assert_ok(preprocess_spmm(&t));
            assert_ok(call_spmm(&t));
            first = first ? first : buffer_of(t.c.data, 1, (int64_t)dense_bytes(&t.c));
            assert_memory_equal(first, t.c.data, dense_bytes(&t.c));
        }
        close_spmm(&t);
    }
}

static void values_may_change_under_a_plan(void **state)
{
    for (int transposed = 0; transposed < 2; transposed++) {
        struct spmm_case t = open_spmm(pruned_pattern(90, 80, 0.4), 64,
                                       (struct spmm_options){.transpose_a = transposed});
        assert_ok(preprocess_spmm(&t));
        put(t.values, ACL_FLOAT, 7, 50);
        verify_spmm(&t);
        close_spmm(&t);
    }
}

static void constant_values_are_copied_until_they_are_replaced(void **state)
{
    struct spmm_case t =
        open_spmm(pruned_pattern(90, 80, 0.4), 64, (struct spmm_options){.constant = true});
    void *declared = t.values;
    assert_ok(preprocess_spmm(&t));
    t.values = buffer_of(declared, t.a.nnz, 4);
    put(declared, ACL_FLOAT, 7, 50);
    verify_spmm(&t); /* Against the values as they were. */

    t.values = declared;
    assert_ok(xishu_declare_constant_values(t.mat_a));
    verify_spmm(&t);
    assert_ok(preprocess_spmm(&t));
    t.values = small_integers(t.a.nnz, ACL_FLOAT);
    assert_ok(aclsparseSpMatSetValues(t.mat_a, t.values));
    verify_spmm(&t);
    close_spmm(&t);
}

static void a_buffer_without_this_plan_still_gives_the_right_answer(void **state)
{
    struct spmm_case t = open_spmm(pruned_pattern(60, 60, 0.2), 5, (struct spmm_options){0});
    memset(t.plan, 0xFF, t.plan_bytes);
    verify_spmm(&t);

    assert_ok(preprocess_spmm(&t));
    t.op_a = t.options.transpose_a = true;
    verify_spmm(&t);
    t.op_a = t.options.transpose_a = false;

    for (int renew = 0; renew < 2; renew++) { /* Another matrix at the same addresses. */
        assert_ok(preprocess_spmm(&t));
        for (int64_t p = 0; p < t.a.nnz; p++)
            ((int32_t *)t.columns)[p] = (int32_t)(t.a.columns[p] = random_between(0, 59));
        if (renew) {
            assert_ok(aclsparseDestroySpMat(t.mat_a));
            assert_ok(aclsparseCreateCsr(&t.mat_a, 60, 60, t.a.nnz, t.offsets, t.columns, t.values,
                                         ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT));
        } else {
            assert_ok(aclsparseCsrSetPointers(t.mat_a, t.offsets, t.columns, t.values));
        }
        verify_spmm(&t);
    }
    assert_ok(preprocess_spmm(&t));
    memset((char *)t.plan + t.plan_bytes / 4, 0xFF, t.plan_bytes - t.plan_bytes / 4);
    verify_spmm(&t);
    close_spmm(&t);
}

static void one_plan_serves_any_b_and_c(void **state)
{
    const struct pattern a = pruned_pattern(300, 400, 0.2);
    struct spmm_case planned = open_spmm(a, 128, (struct spmm_options){.constant = true});
    assert_ok(preprocess_spmm(&planned));
    for (int trial = 0; trial < 8; trial++) {
        struct spmm_case other = open_spmm(
                             a, random_between(1, 200),
                             (struct spmm_options){.b_by_column = coin(),
                                                   .c_by_column = coin(),
                                                   .scaled = coin(),
                                                   .alg = (aclsparseSpMMAlg_t)(trial % 3)}),
                         mixed = other;
        assert_int_equal(other.plan_bytes, planned.plan_bytes);
        mixed.mat_a = planned.mat_a;
        mixed.values = planned.values;
        mixed.plan = planned.plan;
        verify_spmm(&mixed);
        close_spmm(&other);
    }
    close_spmm(&planned);
}

static void inputs_and_the_plan_are_only_read(void **state)
{
    guard_starts(true);
    struct spmm_case t =
        open_spmm(lopsided_pattern(100, 50, 9, 4000), 20, (struct spmm_options){.constant = true});
    assert_ok(mprotect(t.offsets, 101 * sizeof(int32_t), PROT_READ));
    assert_ok(mprotect(t.columns, (size_t)t.a.nnz * 4, PROT_READ));
    assert_ok(mprotect(t.values, (size_t)t.a.nnz * 4, PROT_READ));
    assert_ok(mprotect(t.b.data, dense_bytes(&t.b), PROT_READ));
    assert_ok(preprocess_spmm(&t));
    assert_ok(mprotect(t.plan, t.plan_bytes, PROT_READ));
    verify_spmm(&t);
    close_spmm(&t);
}

/* 2 * B[last row], in a B of which only that row is ever touched. */
static void check_far_row(aclDataType type, int64_t rows, int64_t ld, bool wide)
{
    const int64_t size = size_of(type), last = rows - 1, n = lesser(ld, 20);
    struct spmm_case t =
        open_spmm(one_row(1, 1), n, (struct spmm_options){.type = type, .wide_columns = wide});
    void *b = buffer(last * ld + n, size);
    put(t.values, type, 0, 2);
    put(b, type, last * ld, 3);
    set_index(t.columns, wide, 0, last);
    assert_ok(aclsparseDestroySpMat(t.mat_a));
    assert_ok(aclsparseDestroyDnMat(t.mat_b));
    assert_ok(aclsparseCreateCsr(&t.mat_a, 1, rows, 1, t.offsets, t.columns, t.values,
                                 ACL_SPARSE_INDEX_32I,
                                 wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I, 0, type));
    assert_ok(aclsparseCreateDnMat(&t.mat_b, rows, n, ld, b, type, ACL_SPARSE_ORDER_ROW));
    assert_ok(query_spmm(&t, &t.plan_bytes));
    t.plan = buffer(1, (int64_t)t.plan_bytes);
    for (int planned = 0; planned < 2; planned++) {
        fill_dense(&t.c, 0);
        assert_ok(call_spmm(&t));
        assert_true(element(&t.c, 0, 0) == 6);
        assert_ok(preprocess_spmm(&t));
    }
    close_spmm(&t);
    free_buffers();
}

static void unplanned_cuts_may_outgrow_the_stack(void **state)
{
    check_spmm(lopsided_pattern(120000, 50, 1, 9000), 1, (struct spmm_options){.unplanned = true});
}

static void addresses_are_computed_in_64_bits(void **state)
{
    FOR_EACH_ISA(isa) {
        check_far_row(ACL_FLOAT, 65537, 32768, false);
        check_far_row(ACL_INT8, ((int64_t)1 << 32) + 5, 1, true);
        check_far_row(ACL_FLOAT16, (int64_t)1 << 31, 1, false);
    }
}

static void a_tiny_product_allocates_nothing(void **state)
{
    struct spmm_case t = open_spmm(random_pattern(4, 3, 2), 2, (struct spmm_options){0});
    const int64_t before = allocations_made();
    verify_spmm(&t);
    assert_int_equal(allocations_made(), before);
    assert_ok(preprocess_spmm(&t));
    const int64_t after_planning = allocations_made();
    verify_spmm(&t);
    assert_int_equal(allocations_made(), after_planning);
    close_spmm(&t);
}

static void the_buffer_is_at_most_three_times_the_matrix(void **state)
{
    for (int type = 0; type < SPMM_TYPES; type++)
        for (int64_t rows = 1; rows < 20000; rows *= 5) {
            struct spmm_case t =
                open_spmm(random_pattern(rows, 9, random_between(0, 100000 / rows)), 1,
                          (struct spmm_options){.type = spmm_types[type]});
            const int64_t csr = 4 * (rows + 1) + t.a.nnz * (4 + size_of(spmm_types[type]));
            assert_in_range(t.plan_bytes, 1, 3 * csr + 16 * (rows + 9) + 4096);
            close_spmm(&t);
            free_buffers();
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_width_against_both_guard_pages),
        TEST(every_layout_and_transpose_of_b_and_c),
        TEST(random_mixtures_of_every_option),
        TEST(empty_operands_may_be_null),
        TEST(alpha_of_zero_reads_neither_factor),
        TEST(absent_entries_ignore_infinity_but_stored_zeros_do_not),
        TEST(narrow_types_add_up_in_wide_ones),
        TEST(compensation_holds_across_the_pieces_of_a_split_row),
        TEST(bits_repeat_on_any_number_of_threads),
        TEST(values_may_change_under_a_plan),
        TEST(constant_values_are_copied_until_they_are_replaced),
        TEST(a_buffer_without_this_plan_still_gives_the_right_answer),
        TEST(one_plan_serves_any_b_and_c),
        TEST(inputs_and_the_plan_are_only_read),
        TEST(unplanned_cuts_may_outgrow_the_stack),
        TEST(addresses_are_computed_in_64_bits),
        TEST(a_tiny_product_allocates_nothing),
        TEST(the_buffer_is_at_most_three_times_the_matrix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
