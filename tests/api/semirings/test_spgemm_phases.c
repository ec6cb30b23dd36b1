/* aclsparseSpGEMM. test_spgemm.c tries the engine's methods. */
#include "support/sparse_product.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE
#define PLAIN ACL_SPARSE_OP_NON_TRANSPOSE
#define ARGUMENTS(t)                                                                               \
    (t)->handle, (t)->op_a, (t)->op_b, &(t)->alpha, (t)->a, (t)->b, &(t)->beta, (t)->c,            \
        (t)->compute_type, ACL_SPARSE_SPGEMM_DEFAULT, (t)->descr

struct phases {
    aclsparseHandle_t handle;
    aclsparseOperation_t op_a, op_b;
    union scalar alpha, beta;
    aclsparseSpMatDescr_t a, b, c;
    aclDataType compute_type, result_type;
    aclsparseSpGEMMDescr_t descr;
    bool wide;
    int base;
    int64_t rows, cols, nnz;
    void *plan, *offsets, *columns, *values;
};

static aclsparseIndexType_t index_type(bool wide)
{
    return wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
}

static aclsparseSpMatDescr_t describe(const xishu_matrix *csr, bool wide, int base)
{
    const int64_t rows = xishu_matrix_rows(csr), nnz = xishu_matrix_nnz(csr);
    const aclDataType type = xishu_matrix_type(csr);
    int64_t *row_of = buffer(nnz, 8), *columns = buffer(nnz, 8), *offsets = buffer(rows + 1, 8);
    aclsparseSpMatDescr_t descr;
    assert_ok(xishu_matrix_coords(csr, row_of, columns));
    for (int64_t i = 0, p = 0; i <= rows; offsets[i++] = p)
        while (p < nnz && row_of[p] < i)
            p++;
    assert_ok(aclsparseCreateCsr(&descr, rows, xishu_matrix_cols(csr), nnz,
                                 index_array(offsets, rows + 1, wide, base),
                                 index_array(columns, nnz, wide, base),
                                 buffer_of(xishu_matrix_values(csr), nnz, size_of(type)),
                                 index_type(wide), index_type(wide), base, type));
    return descr;
}

static void set_scalar(union scalar *scalar, aclDataType type, double x)
{
    *scalar = (union scalar){.c128 = {0, 0}};
    put(scalar,
        type == ACL_COMPLEX64    ? ACL_FLOAT
        : type == ACL_COMPLEX128 ? ACL_DOUBLE
                                 : type,
        0, x);
}

static struct phases open_phases(const xishu_matrix *a, aclsparseOperation_t op_a,
                                 const xishu_matrix *b, aclsparseOperation_t op_b, bool wide,
                                 int base)
{
    struct phases t = {.op_a = op_a,
                       .op_b = op_b,
                       .a = describe(a, wide, base),
                       .b = describe(b, !wide, base),
                       .compute_type = sum_type(xishu_matrix_type(a)),
                       .result_type = result_type(xishu_matrix_type(a)),
                       .wide = wide,
                       .base = base,
                       .rows = op_a ? xishu_matrix_cols(a) : xishu_matrix_rows(a),
                       .cols = op_b ? xishu_matrix_rows(b) : xishu_matrix_cols(b)};
    set_scalar(&t.alpha, t.compute_type, 1);
    set_scalar(&t.beta, t.compute_type, 0);
    assert_ok(aclsparseCreate(&t.handle));
    assert_ok(aclsparseCreateCsr(&t.c, t.rows, t.cols, 0, NULL, NULL, NULL, index_type(wide),
                                 index_type(wide), base, t.result_type));
    assert_ok(aclsparseSpGEMMCreateDescr(&t.descr));
    return t;
}

static void close_phases(const struct phases *t)
{
    assert_ok(aclsparseSpGEMMDestroyDescr(t->descr));
    assert_ok(aclsparseDestroySpMat(t->a));
    assert_ok(aclsparseDestroySpMat(t->b));
    assert_ok(aclsparseDestroySpMat(t->c));
    assert_ok(aclsparseDestroy(t->handle));
}

static aclsparseStatus_t compute(struct phases *t)
{
    size_t size;
    assert_ok(aclsparseSpGEMMWorkEstimation(ARGUMENTS(t), &size, NULL));
    assert_true(size > 0);
    assert_ok(aclsparseSpGEMMWorkEstimation(ARGUMENTS(t), &size, buffer((int64_t)size, 1)));
    assert_ok(aclsparseSpGEMMCompute(ARGUMENTS(t), &size, NULL));
    t->plan = buffer((int64_t)size, 1);
    return aclsparseSpGEMMCompute(ARGUMENTS(t), &size, t->plan);
}

static void give_arrays(struct phases *t)
{
    assert_ok(aclsparseSpMatGetSize(t->c, NULL, NULL, &t->nnz));
    t->offsets = buffer(t->rows + 1, index_size(t->wide));
    t->columns = buffer(t->nnz, index_size(t->wide));
    t->values = buffer(t->nnz, size_of(t->result_type));
    if (t->nnz > 0) /* NaN, which beta == 0 must not read. */
        memset(t->values, 0xFF, (size_t)(t->nnz * size_of(t->result_type)));
    assert_ok(aclsparseCsrSetPointers(t->c, t->offsets, t->columns, t->values));
}

static xishu_matrix *result_of(const struct phases *t)
{
    int64_t *offsets = buffer(t->rows + 1, 8), *columns = buffer(t->nnz, 8);
    xishu_matrix *c;
    for (int64_t i = 0; i <= t->rows; i++)
        offsets[i] = get_index(t->offsets, t->wide, i) - t->base;
    for (int64_t p = 0; p < t->nnz; p++)
        columns[p] = get_index(t->columns, t->wide, p) - t->base;
    assert_ok(xishu_matrix_from_csr(t->rows, t->cols, t->nnz, offsets, columns, t->values,
                                    ACL_INT64, t->result_type, &c));
    return keep(c);
}

static xishu_matrix *csr_of(int64_t rows, int64_t cols, int64_t longest, aclDataType type)
{
    return operand_of(random_pattern(rows, cols, longest), type, XISHU_FORMAT_CSR);
}

static void every_type_operation_width_and_base(void **state)
{
    const aclDataType types[] = {ACL_FLOAT,     ACL_DOUBLE,     ACL_FLOAT16, ACL_BF16,
                                 ACL_COMPLEX64, ACL_COMPLEX128, ACL_INT8,    ACL_INT64};
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    for (int i = 0; i < 9 * (int)COUNT_OF(types); i++) {
        const aclsparseOperation_t op_a = i % 3, op_b = i / 3 % 3;
        const int64_t n = i % 5 ? 25 : 130, longest = i % 11 ? 7 : 0;
        const xishu_matrix *a = csr_of(op_a ? n : 20, op_a ? 20 : n, longest, types[i / 9]),
                           *b = csr_of(op_b ? 300 : n, op_b ? n : 300, 7, types[i / 9]);
        struct phases t = open_phases(a, op_a, b, op_b, i & 1, i >> 1 & 1);
        assert_ok(aclsparseSetStream(t.handle, i & 4 ? stream : NULL));
        assert_ok(compute(&t));
        give_arrays(&t);
        assert_ok(aclsparseSpGEMMCopy(ARGUMENTS(&t)));
        close_phases(&t);
        assert_ok(aclrtSynchronizeStream(stream));
        assert_product(result_of(&t), op_a ? transpose_of(a) : a, op_b ? transpose_of(b) : b,
                       &(xishu_spgemm_options){.flags = (op_a == 2 ? XISHU_CONJUGATE_LEFT : 0) |
                                                        (op_b == 2 ? XISHU_CONJUGATE_RIGHT : 0)});
        free_operands();
    }
    assert_ok(aclrtDestroyStream(stream));
}

static void copy_scales_and_follows_the_values(void **state)
{
    const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_INT8};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const aclDataType type = types[i];
        struct phases t =
            open_phases(operand_from(1, 2, (double[]){1, 1}, type), PLAIN,
                        operand_from(2, 3, (double[]){ABSENT, ABSENT, 3, 4, ABSENT, ABSENT}, type),
                        PLAIN, false, 0);
        const double steps[][5] = {/* alpha, beta, A's first value, and the result */
                                   {1, 0, 1, 4, 3},
                                   {2, 0, 5, 8, 30},
                                   {1, -1, 1, -4, -27},
                                   {0, 2, type == ACL_INT8 ? 1 : NAN, -8, -54}};
        void *a_values;
        assert_ok(compute(&t));
        give_arrays(&t);
        assert_ok(aclsparseSpMatGetValues(t.a, &a_values));
        for (size_t s = 0; s < COUNT_OF(steps); s++) {
            set_scalar(&t.alpha, t.compute_type, steps[s][0]);
            set_scalar(&t.beta, t.compute_type, steps[s][1]);
            put(a_values, type, 0, steps[s][2]);
            assert_ok(aclsparseSpGEMMCopy(ARGUMENTS(&t)));
            assert_memory_equal(t.columns, ((int32_t[]){0, 2}), 8);
            assert_true(get(t.values, t.result_type, 0) == steps[s][3]);
            assert_true(get(t.values, t.result_type, 1) == steps[s][4]);
        }
        ((int32_t *)t.columns)[1] = 1;
        assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "colInd[1] is 1, not 2");
        assert_true(get(t.values, t.result_type, 1) == -54);
        close_phases(&t);
        free_operands();
    }
}

static void a_product_too_large_for_its_offsets_gives_its_size(void **state)
{
    const xishu_matrix *row = operand_of(pruned_pattern(1, 50000, 1), ACL_FLOAT, XISHU_FORMAT_CSR);
    for (int wide = 0; wide < 2; wide++) {
        struct phases t = open_phases(row, ACL_SPARSE_OP_TRANSPOSE, row, PLAIN, wide, 0);
        if (wide)
            assert_ok(compute(&t));
        else
            assert_fails(compute(&t), INVALID,
                         "has 2500000000 entries, so matC needs 64-bit offsets");
        assert_ok(aclsparseSpMatGetSize(t.c, NULL, NULL, &t.nnz));
        assert_int_equal(t.nnz, wide ? 2500000000 : 0);
        close_phases(&t);
    }
    free_operands();
}

/* With a matC that is empty CSR, and is then destroyed. */
static void refuse_result(struct phases t, int64_t cols, aclDataType type, aclsparseStatus_t status,
                          const char *text)
{
    size_t size;
    assert_ok(aclsparseCreateCsr(&t.c, t.rows, cols, 0, NULL, NULL, NULL, index_type(false),
                                 index_type(false), 0, type));
    assert_fails(aclsparseSpGEMMCompute(ARGUMENTS(&t), &size, NULL), status, text);
    assert_ok(aclsparseDestroySpMat(t.c));
}

static void a_result_that_cannot_hold_the_product_is_refused(void **state)
{
    const int64_t wide = (int64_t)1 << 32;
    const xishu_matrix *a = operand_of(banded_pattern(3, 1), ACL_FLOAT, XISHU_FORMAT_CSR);
    struct phases t =
        open_phases(a, PLAIN, spread_out(csr_of(3, 2, 2, ACL_FLOAT), 1, wide / 2), PLAIN, false, 0);
    refuse_result(t, 5, ACL_FLOAT, INVALID, "matC is 3 x 5, but the product is 3 x 4294967296");
    refuse_result(t, wide, ACL_DOUBLE, ACL_SPARSE_STATUS_NOT_SUPPORTED, "it must be ACL_FLOAT");
    refuse_result(t, wide, ACL_FLOAT, INVALID, "need 64-bit indices");
    close_phases(&t);

    t = open_phases(a, PLAIN, a, PLAIN, false, 0);
    struct phases other = t;
    size_t size;
    assert_ok(
        aclsparseCreateCoo(&other.c, 3, 3, 0, NULL, NULL, NULL, index_type(false), 0, ACL_FLOAT));
    assert_fails(aclsparseSpGEMMCompute(ARGUMENTS(&other), &size, NULL),
                 ACL_SPARSE_STATUS_NOT_SUPPORTED, "matC is COO, not CSR");
    assert_ok(aclsparseDestroySpMat(other.c));
    assert_ok(compute(&t));
    other.c = describe(a, false, 0);
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&other)), INVALID,
                 "matC has 7 entries, but the product has 9");
    assert_ok(aclsparseDestroySpMat(other.c));
    assert_ok(aclsparseCsrSetStridedBatch(t.a, 2, 0, 0));
    assert_fails(aclsparseSpGEMMCompute(ARGUMENTS(&t), &size, NULL),
                 ACL_SPARSE_STATUS_NOT_SUPPORTED, "matA is a batch of 2");
    close_phases(&t);
    free_operands();
}

static void misuse_is_refused(void **state)
{
    const xishu_matrix *m = operand_of(banded_pattern(600, 1), ACL_FLOAT, XISHU_FORMAT_CSR);
    struct phases t = open_phases(m, PLAIN, m, PLAIN, false, 0), other = t;
    void *columns;
    aclrtStream stream;
    size_t size = 8;

    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "call aclsparseSpGEMMCompute first");
    assert_fails(aclsparseSpGEMMCompute(ARGUMENTS(&t), &size, buffer(8, 1)),
                 ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES, "bufferSize2 is 8");
    assert_fails(aclsparseSpGEMMWorkEstimation(ARGUMENTS(&t), &size, buffer(8, 1)),
                 ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES, "bufferSize1 is 8");
    other.compute_type = ACL_DOUBLE;
    assert_fails(aclsparseSpGEMMCompute(ARGUMENTS(&other), &size, NULL),
                 ACL_SPARSE_STATUS_NOT_SUPPORTED, "computeType is ACL_DOUBLE");
    assert_int_equal(size, 0);
    other = t;
    other.c = t.a;
    assert_fails(aclsparseSpGEMMWorkEstimation(ARGUMENTS(&other), &size, NULL), INVALID,
                 "matC is also an operand");

    /* Compute reports at once, even from a stream. */
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseSetStream(t.handle, stream));
    assert_ok(aclsparseCsrGet(t.a, NULL, NULL, NULL, NULL, &columns, NULL, NULL, NULL, NULL, NULL));
    ((int32_t *)columns)[1] = 600;
    assert_fails(compute(&t), INVALID, "op(matA): colInd[1] is 600");
    ((int32_t *)columns)[1] = 1;
    assert_ok(aclsparseSetStream(t.handle, NULL));
    assert_ok(aclrtDestroyStream(stream));

    assert_ok(compute(&t));
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "matC: rowOffsets is NULL");
    give_arrays(&t);
    other = t;
    other.op_b = ACL_SPARSE_OP_TRANSPOSE;
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&other)), INVALID, "no plan for these operands");
    assert_ok(aclsparseCsrSetPointers(t.c, t.offsets, t.columns, t.columns));
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "overlaps");
    give_arrays(&t);

    ((int32_t *)columns)[1] = 300;
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "pattern has changed");
    memset(t.plan, 0, CACHE_LINE);
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "buffer2 no longer holds");
    set_strict(true);
    assert_fails(aclsparseSpGEMMCopy(ARGUMENTS(&t)), INVALID, "not memory from aclrtMalloc");
    close_phases(&t);
    free_operands();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_type_operation_width_and_base),
        TEST(copy_scales_and_follows_the_values),
        TEST(a_product_too_large_for_its_offsets_gives_its_size),
        TEST(a_result_that_cannot_hold_the_product_is_refused),
        TEST(misuse_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
