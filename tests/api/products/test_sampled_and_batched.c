/* aclsparseSDDMM, and aclsparseSpMM with complex types or batches, against plain loops. */
#include "support/sampled_case.h"

enum { MOST_MEMBERS = 3 };

/* Without a plan, and then with one. */
static void check_problem(struct pattern p, int64_t k, struct options o)
{
    const struct problem t = open_problem(p, k, o);
    verify_problem(&t);
    assert_ok(call_phase(&t, PREPROCESS, NULL));
    verify_problem(&t);
    close_problem(&t);
}

static bool coin(void)
{
    return random_between(0, 1);
}

static struct options random_options(enum product product, aclDataType type, int ops)
{
    struct options o = {.product = product, .type = type, .op_first = ops % 3, .op_y = ops / 3 % 3};
    o.format = (aclsparseFormat_t)random_between(ACL_SPARSE_FORMAT_CSR, ACL_SPARSE_FORMAT_COO);
    o.members = (int)random_between(1, MOST_MEMBERS);
    o.one_sparse = product == SPMM && coin();
    o.wide = coin();
    o.base = coin();
    o.scaled = coin();
    o.one_y = coin();
    o.x_by_column = coin();
    o.y_by_column = coin();
    return o;
}

static void check_types(int first, int end)
{
    const int64_t widths[] = {0, 1, 5, 16, 32, 43};
    FOR_EACH_ISA(isa)
        for (enum product product = SDDMM; product <= SPMM; product++)
            for (int type = first; type < end; type++)
                for (int ops = 0; ops < (type < REAL_TYPES ? 9 : 18); ops++) {
                    const struct options o = random_options(product, float_types[type], ops);
                    const int64_t k = widths[random_between(0, 5)];
                    guard_starts(coin());
                    check_problem(random_pattern(5, 6, 9), k, o);
                }
}

static void every_real_type_operation_format_layout_and_batch(void **state)
{
    check_types(0, REAL_TYPES);
}

static void every_complex_type_operation_format_layout_and_batch(void **state)
{
    check_types(REAL_TYPES, FLOAT_TYPES);
}

static void check_patterns(aclDataType type, const aclDataType *others)
{
    for (int turn = 0; turn < 4; turn++) {
        const enum product product = turn % 2;
        const int ops = turn + (type == ACL_FLOAT ? 0 : 4);
        check_problem(random_pattern(0, 0, 0), 3, random_options(product, type, ops));
        check_problem(random_pattern(4, 3, 0), 3, random_options(product, others[turn / 2], ops));
        const struct options o = random_options(product, type, ops);
        check_problem(lopsided_pattern(400, 300, 5, 3000), 3, o);
    }
}

static void empty_long_and_threaded_real_patterns(void **state)
{
    check_patterns(ACL_FLOAT, float_types + REAL_TYPES - 2);
    check_problem(banded_pattern(150, 25), 70, (struct options){.scaled = true});
}

static void empty_long_and_threaded_complex_patterns(void **state)
{
    check_patterns(ACL_COMPLEX64, float_types + REAL_TYPES);
}

static void a_zero_alpha_reads_no_input(void **state)
{
    for (enum product product = SDDMM; product <= SPMM; product++) {
        const struct problem t =
            open_problem(random_pattern(5, 6, 9), 4,
                         (struct options){product, ACL_COMPLEX128, .scaled = true, .members = 2});
        set_stack_at(&t.scalars, 0, 0, 0, 0);
        for (int64_t col = 0; col < 6; col++)
            set_stack_at(&t.y, col, 1, 0, NAN);
        verify_problem(&t);
        close_problem(&t);
    }
}

static void a_plan_serves_only_its_own_pattern_and_operator(void **state)
{
    const struct options o = {.type = ACL_COMPLEX64, .format = ACL_SPARSE_FORMAT_COO};
    struct problem t = open_problem(random_pattern(30, 30, 9), 30, o);
    struct problem other = open_problem(random_pattern(30, 30, 5), 30, o);
    assert_true(other.nnz < t.nnz);
    assert_ok(call_phase(&t, PREPROCESS, NULL));
    other.plan = t.plan;
    verify_problem(&other);

    struct problem multiplied = t;
    multiplied.o.product = SPMM;
    multiplied.o.op_y = ACL_SPARSE_OP_TRANSPOSE;
    assert_ok(call_phase(&multiplied, PREPROCESS, NULL));
    verify_problem(&t);
    close_problem(&t);
    close_problem(&other);
}

static void queued_work_reads_device_scalars_and_outlives_its_descriptors(void **state)
{
    for (enum product product = SDDMM; product <= SPMM; product++) {
        const struct problem t =
            open_problem(random_pattern(200, 50, 9), 20,
                         (struct options){product, ACL_COMPLEX64, .scaled = true, .members = 2});
        const double complex *expected = expected_output(&t);
        aclrtStream stream;
        assert_ok(aclrtCreateStream(&stream));
        assert_ok(aclsparseSetStream(t.handle, stream));
        assert_ok(aclsparseSetPointerMode(t.handle, ACL_SPARSE_POINTER_MODE_DEVICE));
        assert_ok(call_phase(&t, PREPROCESS, NULL));
        assert_ok(call_phase(&t, RUN, NULL));
        assert_ok(aclsparseDnMatSetStridedBatch(t.mat_x, 1, 0));
        assert_ok(aclrtSynchronizeStream(stream));
        assert_stack(output_of(&t), expected, 0);
        assert_ok(aclrtDestroyStream(stream));
        close_problem(&t);
    }
}

static void a_complex_matrix_multiplies_as_it_is_and_transposed(void **state)
{
    for (int form = 0; form < GRAPH_FORMS; form++) {
        const struct graph g = make_graph(random_pattern(6, 6, 5), form, ACL_COMPLEX128);
        const xishu_stack values =
                              xishu_batch(xishu_matrix_values(g.a), ACL_COMPLEX128, 1, g.nnz, 1),
                          b = random_stack(ACL_COMPLEX128, 6, 1, 3, BACKWARDS),
                          c = blank_stack(ACL_COMPLEX128, 6, 1, 3, BY_COLUMNS);
        double complex *expected = expectation(&c);
        xishu_matrix *transpose;
        FOR_EACH_ENTRY(g, p)
            for (int64_t j = 0; j < 3; j++) {
                expected[g.row[p] * 3 + j] +=
                    stack_at(&values, p, 0, 0) * stack_at(&b, g.col[p], 0, j);
                expected[g.col[p] * 3 + j] +=
                    2 * stack_at(&values, p, 0, 0) * stack_at(&b, g.row[p], 0, j);
            }
        assert_ok(xishu_matrix_transpose(g.a, &transpose));
        assert_ok(xishu_spmm(1, g.a, &b.first, 0, &c.first));
        assert_ok(xishu_spmm(2, transpose, &b.first, 1, &c.first));
        assert_stack(&c, expected, 0);
        xishu_matrix_free(transpose);
        xishu_matrix_free(g.a);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_real_type_operation_format_layout_and_batch),
        TEST(every_complex_type_operation_format_layout_and_batch),
        TEST(empty_long_and_threaded_real_patterns),
        TEST(empty_long_and_threaded_complex_patterns),
        TEST(a_zero_alpha_reads_no_input),
        TEST(a_plan_serves_only_its_own_pattern_and_operator),
        TEST(queued_work_reads_device_scalars_and_outlives_its_descriptors),
        TEST(a_complex_matrix_multiplies_as_it_is_and_transposed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
