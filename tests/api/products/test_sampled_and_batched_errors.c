/* What aclsparseSDDMM, and aclsparseSpMM with batches, refuse. */
#include "support/sampled_case.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE

static void a_bad_index_in_the_last_member_leaves_all_the_output(void **state)
{
    for (int turn = 0; turn < 4; turn++) {
        const struct options o = {turn % 2, turn < 2 ? ACL_FLOAT : ACL_COMPLEX64, .members = 3};
        const struct problem t = open_problem(random_pattern(5, 6, 9), 4, o);
        const double complex *before = scale_output(&t, 1);
        set_index(t.inner, false, 2 * t.stride + 1, 6);
        assert_fails(call_phase(&t, RUN, NULL), INVALID, "batch member 2: ");
        assert_fails(call_phase(&t, PREPROCESS, NULL), INVALID, "[1] is 6");
        assert_fails(call_phase(&t, RUN, NULL), INVALID, "[1] is 6");
        assert_stack(output_of(&t), before, 0);
        close_problem(&t);
    }
}

static void bad_batches(void **state)
{
    for (enum product product = SDDMM; product <= SPMM; product++) {
        const struct problem t =
            open_problem(random_pattern(5, 6, 9), 4, (struct options){product, .members = 3});
        int count;
        int64_t stride;
        assert_fails(aclsparseDnMatSetStridedBatch(t.mat_y, 0, 1), INVALID, "batchCount is 0");
        assert_fails(aclsparseDnMatSetStridedBatch(t.mat_y, 2, -1), INVALID, "batchStride is -1");
        assert_fails(aclsparseCsrSetStridedBatch(t.sparse, 3, (int64_t)1 << 48, 0), INVALID,
                     "reaches past 2^48");
        assert_fails(aclsparseCooSetStridedBatch(t.sparse, 2, 9), INVALID, "not COO");
        assert_fails(aclsparseCooSetStridedBatch(NULL, 2, 9), INVALID, "descr is NULL");
        assert_ok(aclsparseDnMatGetStridedBatch(t.mat_y, &count, &stride));
        assert_true(count == 3 && stride == t.y.stride);
        assert_ok(aclsparseSpMatGetStridedBatch(t.sparse, &count));
        assert_int_equal(count, 3);

        set_strict(true);
        assert_fails(call_phase(&t, RUN, NULL),
                     product == SPMM ? ACL_SPARSE_STATUS_NOT_SUPPORTED : INVALID, "XISHU_STRICT");
        set_strict(false);
        assert_ok(aclsparseDnMatSetStridedBatch(t.mat_y, 2, stride));
        assert_fails(call_phase(&t, RUN, NULL), INVALID, "matB is a batch of 2, but matC of 3");
        assert_ok(aclsparseDnMatSetStridedBatch(t.mat_y, 1, 0));
        /* Only the output's last member reaches B. */
        const xishu_stack *out = output_of(&t);
        assert_ok(aclsparseDnMatSetValues(t.mat_y, (float *)out->first.data + 2 * out->stride));
        assert_fails(call_phase(&t, RUN, NULL), INVALID,
                     product == SPMM ? "overlaps op(matB)" : "overlaps the transpose of op(matB)");
        assert_ok(aclsparseDnMatSetValues(t.mat_y, t.y.first.data));
        assert_ok(product == SPMM ? aclsparseDnMatSetStridedBatch(t.mat_x, 3, 0)
                                  : aclsparseCsrSetStridedBatch(t.sparse, 3, 0, t.nnz - 1));
        assert_fails(call_phase(&t, RUN, NULL), INVALID, "overlaps itself");
        close_problem(&t);
    }
}

static void bad_arguments_of_sddmm(void **state)
{
    const struct problem t = open_problem(random_pattern(5, 6, 9), 4, (struct options){0});
    const struct problem other =
        open_problem(random_pattern(5, 6, 9), 4, (struct options){.type = ACL_DOUBLE});
    const double complex *before = scale_output(&t, 1);
    struct problem bad;
    size_t bytes = 1;
    bad = t, bad.handle = NULL;
    assert_fails(call_phase(&bad, RUN, NULL), ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "handle");
    bad = t, bad.sparse = NULL;
    assert_fails(call_phase(&bad, QUERY, &bytes), INVALID, "matC is NULL");
    assert_int_equal(bytes, 0);
    bad = t, bad.o.op_y = 3;
    assert_fails(call_phase(&bad, RUN, NULL), INVALID, "opB is 3");
    bad = t, bad.o.op_y = CONJUGATE;
    assert_fails(call_phase(&bad, RUN, NULL), INVALID,
                 "op(matB) has 4 rows, but matC has 6 columns");
    bad = t, bad.mat_y = other.mat_y;
    assert_fails(call_phase(&bad, RUN, NULL), ACL_SPARSE_STATUS_NOT_SUPPORTED,
                 "op(matB) is ACL_DOUBLE");
    bad = t, bad.scalars = other.scalars;
    assert_fails(call_phase(&bad, RUN, NULL), ACL_SPARSE_STATUS_NOT_SUPPORTED, "computeType");
    bad = t, bad.plan = NULL;
    assert_fails(call_phase(&bad, RUN, NULL), INVALID, "buffer is NULL");
    bad = t, bad.plan = t.x.first.data;
    assert_fails(call_phase(&bad, PREPROCESS, NULL), INVALID, "buffer overlaps");
    set_strict(true);
    assert_fails(call_phase(&t, RUN, NULL), INVALID, "not memory from aclrtMalloc");
    set_strict(false);
    assert_ok(aclsparseSpMatSetValues(t.sparse, t.inner));
    assert_fails(call_phase(&t, RUN, NULL), INVALID, "overlaps");
    assert_ok(aclsparseDnMatSetValues(t.mat_x, NULL));
    assert_fails(call_phase(&t, RUN, NULL), INVALID, "op(matA) is NULL");
    assert_stack(&t.values, before, 0);
    close_problem(&t);
    close_problem(&other);
}

static bool run_without_memory(void *context)
{
    const struct problem *t = context;
    const double complex *before = scale_output(t, 1), *after = expected_output(t);
    const bool done = call_phase(t, RUN, NULL) == ACL_SPARSE_STATUS_SUCCESS;
    assert_stack(output_of(t), done ? after : before, 0);
    return done;
}

static void running_out_of_memory_leaves_every_member(void **state)
{
    for (int turn = 0; turn < 4; turn++) {
        const struct options o = {turn % 2,
                                  turn < 2 ? ACL_FLOAT : ACL_COMPLEX64,
                                  ACL_SPARSE_FORMAT_COO,
                                  .scaled = true,
                                  .members = 3,
                                  .x_by_column = true,
                                  .y_by_column = true};
        struct problem t = open_problem(random_pattern(40, 40, 4), 30, o);
        fail_each_allocation(run_without_memory, &t);
        close_problem(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_bad_index_in_the_last_member_leaves_all_the_output),
        TEST(bad_batches),
        TEST(bad_arguments_of_sddmm),
        TEST(running_out_of_memory_leaves_every_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
