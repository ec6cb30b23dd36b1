#include "support/support.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE
#define AS_IS ACL_SPARSE_OP_NON_TRANSPOSE

enum { ACROSS = 3 };

/* ACROSS blocks in each row of blocks, of which some are unused and some repeat. Padding is NaN. */
struct matrix {
    int64_t rows, cols, side;
    void *indices;
    float *values, *dense;
    aclsparseSpMatDescr_t descr;
};

static struct matrix random_matrix(int64_t rows, int64_t cols, int64_t side, bool wide, int base)
{
    const aclDataType index_type = wide ? ACL_INT64 : ACL_INT32;
    const int64_t blocks = round_up(rows, side) / side * ACROSS, ell_cols = ACROSS * side;
    struct matrix m = {rows,
                       cols,
                       side,
                       buffer(blocks, size_of(index_type)),
                       small_integers(rows * ell_cols, ACL_FLOAT),
                       buffer(rows * cols, sizeof(float)),
                       NULL};
    for (int64_t b = 0; b < blocks; b++) {
        const int64_t index = random_between(-1, (cols - 1) / side);
        put(m.indices, index_type, b, (double)(index < 0 ? -1 : index + base));
        for (int64_t i = b / ACROSS * side; i < lesser(rows, (b / ACROSS + 1) * side); i++)
            for (int64_t j = 0; j < side; j++) {
                float *value = &m.values[i * ell_cols + b % ACROSS * side + j];
                if (index < 0 || index * side + j >= cols)
                    *value = NAN;
                else
                    m.dense[i * cols + index * side + j] += *value;
            }
    }
    assert_ok(aclsparseCreateBlockedEll(&m.descr, rows, cols, side, ell_cols, m.indices, m.values,
                                        wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I, base,
                                        ACL_FLOAT));
    return m;
}

static aclsparseDnMatDescr_t row_major(int64_t rows, int64_t cols, float *values)
{
    aclsparseDnMatDescr_t descr;
    assert_ok(
        aclsparseCreateDnMat(&descr, rows, cols, cols, values, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    return descr;
}

/* One column goes to the engine of SpMV. */
static void check_spmm(aclsparseHandle_t handle, const struct matrix *m, bool transpose, bool plan,
                       int64_t width)
{
    const int64_t rows = transpose ? m->cols : m->rows, k = transpose ? m->rows : m->cols;
    float *x = small_integers(k * width, ACL_FLOAT), *y = buffer(rows * width, sizeof(float));
    aclsparseDnMatDescr_t b = row_major(k, width, x), c = row_major(rows, width, y);
    const float one = 1, zero = 0;
    size_t bytes;
#define ARGUMENTS                                                                                  \
    handle, transpose, AS_IS, &one, m->descr, b, &zero, c, ACL_FLOAT,                              \
        ACL_SPARSE_SPMM_BLOCKED_ELL_ALG1
    assert_ok(aclsparseSpMMGetBufferSize(ARGUMENTS, &bytes));
    void *work = buffer((int64_t)bytes, 1);
    if (plan)
        assert_ok(aclsparseSpMMPreprocess(ARGUMENTS, work));
    assert_ok(aclsparseSpMM(ARGUMENTS, work));
    for (int64_t at = 0; at < rows * width; at++) {
        float want = 0;
        for (int64_t p = 0, i = at / width; p < k; p++)
            want +=
                m->dense[transpose ? p * m->cols + i : i * m->cols + p] * x[p * width + at % width];
        assert_true(y[at] == want);
    }
    aclsparseDestroyDnMat(b);
    aclsparseDestroyDnMat(c);
}

static void check_spmv(aclsparseHandle_t handle, const struct matrix *m)
{
    float *x = small_integers(m->cols, ACL_FLOAT), *y = buffer(m->rows, sizeof *y);
    const float one = 1, zero = 0;
    aclsparseDnVecDescr_t in, out;
    size_t bytes;
    assert_ok(aclsparseCreateDnVec(&in, m->cols, x, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&out, m->rows, y, ACL_FLOAT));
#define VECTORS handle, AS_IS, &one, m->descr, in, &zero, out, ACL_FLOAT, 0
    assert_ok(aclsparseSpMVGetBufferSize(VECTORS, &bytes));
    void *work = buffer((int64_t)bytes, 1);
    if (random_between(0, 1))
        assert_ok(aclsparseSpMVPreprocess(VECTORS, work));
    assert_ok(aclsparseSpMV(VECTORS, work));
    for (int64_t i = 0; i < m->rows; i++) {
        for (int64_t j = 0; j < m->cols; j++)
            y[i] -= m->dense[i * m->cols + j] * x[j];
        assert_true(y[i] == 0);
    }
    aclsparseDestroyDnVec(in);
    aclsparseDestroyDnVec(out);
}

static void check_to_dense(aclsparseHandle_t handle, const struct matrix *m)
{
    float *values = small_integers(m->rows * m->cols, ACL_FLOAT);
    aclsparseDnMatDescr_t dense = row_major(m->rows, m->cols, values);
    assert_ok(aclsparseSparseToDense(handle, m->descr, dense, 0, NULL));
    for (int64_t at = 0; at < m->rows * m->cols; at++)
        assert_true(values[at] == m->dense[at]);
    aclsparseDestroyDnMat(dense);
}

static struct matrix matrix_for(int trial)
{
    return random_matrix(trial ? random_between(1, 60) : 0, random_between(1, 30), 1 + trial % 5,
                         trial & 1, trial >> 1 & 1);
}

static void multiplies_as_it_is_and_transposed(void **state)
{
    aclsparseHandle_t handle;
    assert_ok(aclsparseCreate(&handle));
    for (int trial = 0; trial < 40; trial++) {
        const struct matrix m = matrix_for(trial);
        for (int how = 0; how < 8; how++)
            check_spmm(handle, &m, how & 1, how & 2, how & 4 ? 1 : 5);
        check_spmv(handle, &m);
        aclsparseDestroySpMat(m.descr);
        free_buffers();
    }
    aclsparseDestroy(handle);
}

static void converts_both_ways(void **state)
{
    aclsparseHandle_t handle;
    assert_ok(aclsparseCreate(&handle));
    for (int trial = 0; trial < 40; trial++) {
        const struct matrix m = matrix_for(trial);
        check_to_dense(handle, &m);

        aclsparseDnMatDescr_t dense = row_major(m.rows, m.cols, m.dense);
        const int64_t count = m.rows * ACROSS * m.side;
        for (int64_t at = 0; at < count; at++)
            m.values[at] = NAN;
        assert_ok(aclsparseDenseToSparseAnalysis(handle, dense, m.descr, 0, NULL));
        assert_ok(aclsparseDenseToSparseConvert(handle, dense, m.descr, 0, NULL));
        for (int64_t at = 0; at < count; at++)
            assert_false(isnan(m.values[at]));
        check_to_dense(handle, &m);
        aclsparseDestroyDnMat(dense);
        aclsparseDestroySpMat(m.descr);
        free_buffers();
    }
    aclsparseDestroy(handle);
}

static void describes_itself_and_refuses_bad_input(void **state)
{
    const struct matrix m = random_matrix(4, 8, 2, false, 0);
    int64_t rows, cols, side, ell_cols;
    const void *indices, *values;
    aclsparseFormat_t format;
    assert_ok(aclsparseConstBlockedEllGet(m.descr, &rows, &cols, &side, &ell_cols, &indices,
                                          &values, NULL, NULL, NULL));
    assert_true(rows == 4 && cols == 8 && side == 2 && ell_cols == 6 && indices == m.indices &&
                values == m.values);
    assert_ok(aclsparseSpMatGetFormat(m.descr, &format));
    assert_int_equal(format, ACL_SPARSE_FORMAT_BLOCKED_ELL);
    assert_fails(aclsparseCooSetPointers(m.descr, NULL, NULL, NULL), INVALID, "is Blocked-ELL");
    assert_null(xishu_format_name((xishu_format)format));

    aclsparseHandle_t handle;
    aclsparseDnMatDescr_t dense = row_major(4, 8, m.dense);
    assert_ok(aclsparseCreate(&handle));
    ((int32_t *)m.indices)[5] = 4;
    assert_fails(aclsparseSparseToDense(handle, m.descr, dense, 0, NULL), INVALID,
                 "colInd[5] is 4");
    assert_fails(aclsparseDenseToSparseConvert(handle, dense, m.descr, 0, NULL), INVALID,
                 "colInd[5] is 4");

    const struct {
        int64_t side, ell_cols;
        const char *text;
    } shapes[] = {{0, 4, "of a block is 0"},
                  {2, 3, "no multiple"},
                  {2, -2, "ellCols is -2"},
                  {1, (int64_t)1 << 47, "over 2^48"}};
    aclsparseConstSpMatDescr_t bad;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_fails(aclsparseCreateConstBlockedEll(&bad, 4, 8, shapes[i].side, shapes[i].ell_cols,
                                                    NULL, NULL, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT),
                     INVALID, shapes[i].text);
    aclsparseDestroyDnMat(dense);
    aclsparseDestroySpMat(m.descr);
    aclsparseDestroy(handle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(multiplies_as_it_is_and_transposed),
                                       TEST(converts_both_ways),
                                       TEST(describes_itself_and_refuses_bad_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
