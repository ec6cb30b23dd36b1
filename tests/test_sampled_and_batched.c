/* aclsparseSDDMM, and aclsparseSpMM with complex types or batches. Both pose one problem: a sparse
 * m x n matrix between a dense m x k and a dense n x k. */
#include "support/stacks.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE
#define AS_IS ACL_SPARSE_OP_NON_TRANSPOSE
#define CONJUGATE ACL_SPARSE_OP_CONJUGATE_TRANSPOSE

enum product { SDDMM, SPMM };
enum { MOST_MEMBERS = 3 };

/* Zeros mean fp32 CSR with 32-bit indices from 0, row-major, alpha 1, beta 0, and no batch. */
struct options {
    enum product product;
    aclDataType type;
    aclsparseFormat_t format;
    bool wide, scaled, one_sparse, one_y;
    int base, members;
    aclsparseOperation_t op_first, op_y; /* The first operand is SDDMM's X, or SpMM's sparse one. */
    bool x_by_column, y_by_column;
};

struct problem {
    struct options o;
    int64_t k, nnz, stride; /* Between members' entries. */
    int64_t *row, *col;     /* Of op(sparse), for each member. */
    void *inner, *plan;
    xishu_stack values, x, y; /* SpMM's output is x. */
    xishu_stack scalars;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t sparse;
    aclsparseDnMatDescr_t mat_x, mat_y;
};

/* The descriptor holds `s`, or its transpose. */
static aclsparseDnMatDescr_t describe(const xishu_stack *s, bool by_column, bool transposed)
{
    const xishu_dense *d = &s->first;
    aclsparseDnMatDescr_t descr;
    assert_ok(aclsparseCreateDnMat(
        &descr, transposed ? d->cols : d->rows, transposed ? d->rows : d->cols,
        by_column ? d->col_stride : d->row_stride, d->data, d->type,
        by_column == transposed ? ACL_SPARSE_ORDER_ROW : ACL_SPARSE_ORDER_COL));
    assert_ok(aclsparseDnMatSetStridedBatch(descr, (int)s->count, s->stride));
    return descr;
}

/* Members share the pattern's offsets, but each shifts its columns. */
static void describe_sparse(struct problem *t, struct pattern p, int members)
{
    const struct options *o = &t->o;
    const aclsparseIndexType_t index = o->wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
    const int64_t length = members * t->stride, *rows = row_indices(&p);
    int64_t *outer = buffer(length, 8), *inner = buffer(length, 8);
    for (int m = 0; m < members; m++)
        for (int64_t e = 0; e < p.nnz; e++) {
            outer[m * t->stride + e] = rows[e];
            inner[m * t->stride + e] = (p.columns[e] + m) % p.cols;
        }
    const bool turned =
        (o->format == ACL_SPARSE_FORMAT_CSC) != (o->product == SPMM && o->op_first != AS_IS);
    t->row = turned ? inner : outer;
    t->col = turned ? outer : inner;
    t->x.first.rows = turned ? p.cols : p.rows;
    t->y.first.rows = turned ? p.rows : p.cols;
    t->values = random_stack(o->type, 1, members, p.nnz, PADDED_BATCH);
    t->inner = index_array(inner, length, o->wide, o->base);

    void *offsets = index_array(p.offsets, p.rows + 1, o->wide, o->base),
         *values = t->values.first.data;
    if (o->format == ACL_SPARSE_FORMAT_CSC) {
        assert_ok(aclsparseCreateCsc(&t->sparse, p.cols, p.rows, p.nnz, offsets, t->inner, values,
                                     index, index, o->base, o->type));
    } else if (o->format == ACL_SPARSE_FORMAT_COO) {
        assert_ok(aclsparseCreateCoo(&t->sparse, p.rows, p.cols, p.nnz,
                                     index_array(outer, length, o->wide, o->base), t->inner, values,
                                     index, o->base, o->type));
        assert_ok(aclsparseCooSetStridedBatch(t->sparse, members, t->stride));
    } else {
        assert_ok(aclsparseCreateCsr(&t->sparse, p.rows, p.cols, p.nnz, offsets, t->inner, values,
                                     index, index, o->base, o->type));
        assert_ok(aclsparseCsrSetStridedBatch(t->sparse, members, 0, t->stride));
    }
}

enum phase { QUERY, PREPROCESS, RUN };

static aclsparseStatus_t call(const struct problem *t, enum phase phase, size_t *bytes)
{
    const aclDataType sum = t->scalars.first.type;
    const void *alpha = t->scalars.first.data, *beta = xs_at(alpha, xs_size_of(sum));
    const aclsparseOperation_t first = t->o.op_first, op_y = t->o.op_y;
    if (t->o.product == SDDMM && phase == QUERY)
        return aclsparseSDDMMGetBufferSize(t->handle, first, op_y, alpha, t->mat_x, t->mat_y, beta,
                                           t->sparse, sum, 0, bytes);
    if (t->o.product == SDDMM)
        return (phase == RUN ? aclsparseSDDMM : aclsparseSDDMMPreprocess)(
            t->handle, first, op_y, alpha, t->mat_x, t->mat_y, beta, t->sparse, sum, 0, t->plan);
    if (phase == QUERY)
        return aclsparseSpMMGetBufferSize(t->handle, first, op_y, alpha, t->sparse, t->mat_y, beta,
                                          t->mat_x, sum, 0, bytes);
    return (phase == RUN ? aclsparseSpMM : aclsparseSpMMPreprocess)(
        t->handle, first, op_y, alpha, t->sparse, t->mat_y, beta, t->mat_x, sum, 0, t->plan);
}

static struct problem open_problem(struct pattern p, int64_t k, struct options o)
{
    const int members = (int)xs_max(o.members, 1);
    const bool sampled = o.product == SDDMM;
    struct problem t = {.o = o, .k = k, .nnz = p.nnz, .stride = p.nnz + 3};
    size_t bytes;
    describe_sparse(&t, p, o.one_sparse ? 1 : members);
    t.x =
        random_stack(o.type, t.x.first.rows, members, k, o.x_by_column ? BY_COLUMNS : PADDED_BATCH);
    t.y = random_stack(o.type, t.y.first.rows, o.one_y ? 1 : members, k,
                       o.y_by_column ? BY_COLUMNS : PADDED_BATCH);
    t.mat_x = describe(&t.x, o.x_by_column, sampled && o.op_first != AS_IS);
    t.mat_y = describe(&t.y, o.y_by_column, sampled == (o.op_y == AS_IS));
    t.scalars = blank_stack(xs_types[o.type].sum, 1, 1, 2, SIDE_BY_SIDE);
    set_stack_at(&t.scalars, 0, 0, 0, o.scaled ? 2 - I : 1);
    set_stack_at(&t.scalars, 0, 0, 1, o.scaled ? -3 + 2 * I : 0);
    assert_ok(aclsparseCreate(&t.handle));
    assert_ok(call(&t, QUERY, &bytes));
    t.plan = memset(buffer((int64_t)bytes, 1), 0xFF, bytes);
    return t;
}

static void close_problem(const struct problem *t)
{
    assert_ok(aclsparseDestroySpMat(t->sparse));
    assert_ok(aclsparseDestroyDnMat(t->mat_x));
    assert_ok(aclsparseDestroyDnMat(t->mat_y));
    assert_ok(aclsparseDestroy(t->handle));
    free_buffers();
}

static const xishu_stack *output_of(const struct problem *t)
{
    return t->o.product == SDDMM ? &t->values : &t->x;
}

/* What the output holds, times `factor`. For a factor of 0 it is then filled with NaN. */
static double complex *scale_output(const struct problem *t, double complex factor)
{
    const xishu_stack *out = output_of(t);
    double complex *expected = expectation(out);
    for (int64_t i = 0; i < out->first.rows; i++)
        for (int64_t m = 0; m < out->count; m++)
            for (int64_t j = 0; j < out->first.cols; j++)
                if (factor == 0)
                    set_stack_at(out, i, m, j, NAN);
                else
                    EXPECTED(expected, *out, i, m, j) = factor * stack_at(out, i, m, j);
    return expected;
}

static double complex under(aclsparseOperation_t op, double complex x)
{
    return op == CONJUGATE ? conj(x) : x;
}

static double complex *expected_output(const struct problem *t)
{
    const double complex alpha = stack_at(&t->scalars, 0, 0, 0);
    double complex *expected = scale_output(t, stack_at(&t->scalars, 0, 0, 1));
    for (int64_t m = 0; alpha != 0 && m < t->x.count; m++)
        for (int64_t p = 0, own = m % t->values.count; p < t->nnz; p++)
            for (int64_t j = 0; j < t->k; j++) {
                const int64_t row = t->row[own * t->stride + p], col = t->col[own * t->stride + p];
                const double complex y =
                    alpha * under(t->o.op_y, stack_at(&t->y, col, m % t->y.count, j));
                if (t->o.product == SDDMM)
                    expected[m * t->nnz + p] +=
                        under(t->o.op_first, stack_at(&t->x, row, m, j)) * y;
                else
                    EXPECTED(expected, t->x, row, m, j) +=
                        under(t->o.op_first, stack_at(&t->values, 0, own, p)) * y;
            }
    return expected;
}

static void verify(const struct problem *t)
{
    const double complex *expected = expected_output(t);
    assert_ok(call(t, RUN, NULL));
    assert_stack(output_of(t), expected, 0);
}

/* Without a plan, and then with one. */
static void check_problem(struct pattern p, int64_t k, struct options o)
{
    const struct problem t = open_problem(p, k, o);
    verify(&t);
    assert_ok(call(&t, PREPROCESS, NULL));
    verify(&t);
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
    if (o.format == ACL_SPARSE_FORMAT_CSC && !o.one_sparse)
        o.members = 1;
    o.wide = coin();
    o.base = coin();
    o.scaled = coin();
    o.one_y = coin();
    o.x_by_column = coin();
    o.y_by_column = coin();
    return o;
}

static void every_type_operation_format_layout_and_batch(void **state)
{
    const int64_t widths[] = {0, 1, 5, 16, 32, 43};
    FOR_EACH_ISA(isa)
        for (enum product product = SDDMM; product <= SPMM; product++)
            for (int type = 0; type < FLOAT_TYPES; type++)
                for (int ops = 0; ops < (type < REAL_TYPES ? 9 : 18); ops++) {
                    const struct options o = random_options(product, float_types[type], ops);
                    const int64_t k = widths[random_between(0, 5)];
                    guard_starts(coin());
                    check_problem(random_pattern(5, 6, 9), k, o);
                }
}

static void empty_long_and_threaded_patterns(void **state)
{
    for (int turn = 0; turn < 8; turn++) {
        const enum product product = turn % 2;
        check_problem(random_pattern(0, 0, 0), 3, random_options(product, ACL_COMPLEX64, turn));
        check_problem(random_pattern(4, 3, 0), 3,
                      random_options(product, float_types[turn / 2 + 2], turn));
        const struct options o =
            random_options(product, turn < 4 ? ACL_FLOAT : ACL_COMPLEX64, turn);
        check_problem(lopsided_pattern(400, 300, 5, 3000), 3, o);
    }
    check_problem(banded_pattern(150, 25), 70, (struct options){.scaled = true});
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
        verify(&t);
        close_problem(&t);
    }
}

static void a_plan_serves_only_its_own_pattern_and_operator(void **state)
{
    const struct options o = {.type = ACL_COMPLEX64, .format = ACL_SPARSE_FORMAT_COO};
    struct problem t = open_problem(random_pattern(30, 30, 9), 30, o);
    struct problem other = open_problem(random_pattern(30, 30, 5), 30, o);
    assert_true(other.nnz < t.nnz);
    assert_ok(call(&t, PREPROCESS, NULL));
    other.plan = t.plan;
    verify(&other);

    struct problem multiplied = t;
    multiplied.o.product = SPMM;
    multiplied.o.op_y = ACL_SPARSE_OP_TRANSPOSE;
    assert_ok(call(&multiplied, PREPROCESS, NULL));
    verify(&t);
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
        assert_ok(call(&t, PREPROCESS, NULL));
        assert_ok(call(&t, RUN, NULL));
        assert_ok(aclsparseDnMatSetStridedBatch(t.mat_x, 1, 0));
        assert_ok(aclrtSynchronizeStream(stream));
        assert_stack(output_of(&t), expected, 0);
        assert_ok(aclrtDestroyStream(stream));
        close_problem(&t);
    }
}

static void a_bad_index_in_the_last_member_leaves_all_the_output(void **state)
{
    for (int turn = 0; turn < 4; turn++) {
        const struct options o = {turn % 2, turn < 2 ? ACL_FLOAT : ACL_COMPLEX64, .members = 3};
        const struct problem t = open_problem(random_pattern(5, 6, 9), 4, o);
        const double complex *before = scale_output(&t, 1);
        xs_set_index(t.inner, false, 2 * t.stride + 1, 6);
        assert_fails(call(&t, RUN, NULL), INVALID, "batch member 2: ");
        assert_fails(call(&t, PREPROCESS, NULL), INVALID, "[1] is 6");
        assert_fails(call(&t, RUN, NULL), INVALID, "[1] is 6");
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

        xs_set_strict(true);
        assert_fails(call(&t, RUN, NULL),
                     product == SPMM ? ACL_SPARSE_STATUS_NOT_SUPPORTED : INVALID, "XISHU_STRICT");
        xs_set_strict(false);
        assert_ok(aclsparseDnMatSetStridedBatch(t.mat_y, 2, stride));
        assert_fails(call(&t, RUN, NULL), INVALID, "matB is a batch of 2, but matC of 3");
        assert_ok(aclsparseDnMatSetStridedBatch(t.mat_y, 1, 0));
        /* Only the output's last member reaches B. */
        const xishu_stack *out = output_of(&t);
        assert_ok(aclsparseDnMatSetValues(t.mat_y, (float *)out->first.data + 2 * out->stride));
        assert_fails(call(&t, RUN, NULL), INVALID, "overlaps matB");
        assert_ok(aclsparseDnMatSetValues(t.mat_y, t.y.first.data));
        assert_ok(product == SPMM ? aclsparseDnMatSetStridedBatch(t.mat_x, 3, 0)
                                  : aclsparseCsrSetStridedBatch(t.sparse, 3, 0, t.nnz - 1));
        assert_fails(call(&t, RUN, NULL), INVALID, "overlaps itself");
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
    assert_fails(call(&bad, RUN, NULL), ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "handle");
    bad = t, bad.sparse = NULL;
    assert_fails(call(&bad, QUERY, &bytes), INVALID, "matC is NULL");
    assert_int_equal(bytes, 0);
    bad = t, bad.o.op_y = 3;
    assert_fails(call(&bad, RUN, NULL), INVALID, "opB is 3");
    bad = t, bad.o.op_y = CONJUGATE;
    assert_fails(call(&bad, RUN, NULL), INVALID, "op(matB) is 6 x 4");
    bad = t, bad.mat_y = other.mat_y;
    assert_fails(call(&bad, RUN, NULL), ACL_SPARSE_STATUS_NOT_SUPPORTED, "matB is ACL_DOUBLE");
    bad = t, bad.scalars = other.scalars;
    assert_fails(call(&bad, RUN, NULL), ACL_SPARSE_STATUS_NOT_SUPPORTED, "computeType");
    bad = t, bad.plan = NULL;
    assert_fails(call(&bad, RUN, NULL), INVALID, "buffer is NULL");
    bad = t, bad.plan = t.x.first.data;
    assert_fails(call(&bad, PREPROCESS, NULL), INVALID, "buffer overlaps");
    xs_set_strict(true);
    assert_fails(call(&t, RUN, NULL), INVALID, "not memory from aclrtMalloc");
    xs_set_strict(false);
    assert_ok(aclsparseSpMatSetValues(t.sparse, t.inner));
    assert_fails(call(&t, RUN, NULL), INVALID, "overlaps");
    assert_ok(aclsparseDnMatSetValues(t.mat_x, NULL));
    assert_fails(call(&t, RUN, NULL), INVALID, "matA is NULL");
    assert_stack(&t.values, before, 0);
    close_problem(&t);
    close_problem(&other);
}

static bool run_without_memory(void *context)
{
    const struct problem *t = context;
    const double complex *before = scale_output(t, 1), *after = expected_output(t);
    const bool done = call(t, RUN, NULL) == ACL_SPARSE_STATUS_SUCCESS;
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
        TEST(every_type_operation_format_layout_and_batch),
        TEST(empty_long_and_threaded_patterns),
        TEST(a_zero_alpha_reads_no_input),
        TEST(a_plan_serves_only_its_own_pattern_and_operator),
        TEST(queued_work_reads_device_scalars_and_outlives_its_descriptors),
        TEST(a_bad_index_in_the_last_member_leaves_all_the_output),
        TEST(bad_batches),
        TEST(bad_arguments_of_sddmm),
        TEST(running_out_of_memory_leaves_every_member),
        TEST(a_complex_matrix_multiplies_as_it_is_and_transposed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
