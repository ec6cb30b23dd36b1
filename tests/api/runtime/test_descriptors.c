/* Read-only descriptors of every kind, and what their accessors give back. */
#include "support/support.h"

#define I32 ACL_SPARSE_INDEX_32I
#define I64 ACL_SPARSE_INDEX_64I
#define ONE ACL_SPARSE_INDEX_BASE_ONE

/* [[0, 5, 0], [7, 0, 0]], with indices from 1. */
static void every_format_describes_the_same_matrix(void **state)
{
    const int64_t *by_line = BUFFER(int64_t, 1, 2, 3), *by_column = BUFFER(int64_t, 1, 2, 3, 3);
    const int32_t *rising = BUFFER(int32_t, 1, 2), *falling = BUFFER(int32_t, 2, 1);
    const float *values = BUFFER(float, 5, 7), *swapped = BUFFER(float, 7, 5);
    aclsparseConstSpMatDescr_t a[5];
    assert_ok(aclsparseCreateConstCsr(&a[0], 2, 3, 2, by_line, falling, values, I64, I32, ONE,
                                      ACL_FLOAT));
    assert_ok(aclsparseCreateConstCsc(&a[1], 2, 3, 2, by_column, falling, swapped, I64, I32, ONE,
                                      ACL_FLOAT));
    assert_ok(
        aclsparseCreateConstCoo(&a[2], 2, 3, 2, rising, falling, values, I32, ONE, ACL_FLOAT));
    assert_ok(aclsparseCreateConstBsr(&a[3], 2, 1, 2, 1, 3, by_line, BUFFER(int32_t, 1, 1),
                                      BUFFER(float, 0, 5, 0, 7, 0, 0), I64, I32, ONE, ACL_FLOAT,
                                      ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseCreateConstSlicedEll(&a[4], 2, 3, 2, 2, 1, by_line, falling, values, I64,
                                            I32, ONE, ACL_FLOAT));

    int64_t rows, cols, nnz;
    void *outer, *inner, *held;
    aclsparseIndexType_t offset_type, index_type;
    aclsparseIndexBase_t base;
    aclDataType type;
    assert_ok(aclsparseCscGet(a[1], &rows, &cols, &nnz, &outer, &inner, &held, &offset_type,
                              &index_type, &base, &type));
    assert_true(rows == 2 && cols == 3 && nnz == 2 && outer == by_column && inner == falling &&
                held == swapped);
    assert_true(offset_type == I64 && index_type == I32 && base == ONE && type == ACL_FLOAT);
    assert_ok(aclsparseCooGet(a[2], &rows, &cols, &nnz, &outer, &inner, &held, &index_type, &base,
                              &type));
    assert_true(rows == 2 && cols == 3 && nnz == 2 && outer == rising && inner == falling &&
                held == values);
    assert_true(index_type == I32 && base == ONE && type == ACL_FLOAT);

    float *dense = buffer(6, sizeof(float));
    aclsparseHandle_t handle;
    aclsparseDnMatDescr_t out;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateDnMat(&out, 2, 3, 3, dense, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    for (size_t i = 0; i < COUNT_OF(a); i++) {
        base = ACL_SPARSE_INDEX_BASE_ZERO;
        memset(dense, 0xFF, 6 * sizeof *dense);
        assert_ok(aclsparseSpMatGetIndexBase(a[i], &base));
        assert_int_equal(base, ONE);
        assert_ok(aclsparseSparseToDense(handle, a[i], out, 0, NULL));
        assert_memory_equal(dense, ((float[]){0, 5, 0, 7, 0, 0}), 6 * sizeof *dense);
        assert_ok(aclsparseDestroySpMat(a[i]));
    }
    assert_ok(aclsparseDestroyDnMat(out));
    assert_ok(aclsparseDestroy(handle));
}

static void a_dense_matrix_gives_back_what_it_was_given(void **state)
{
    const double values[8] = {0};
    aclsparseConstDnMatDescr_t d;
    int64_t rows, cols, ld;
    void *held;
    aclDataType type;
    aclsparseOrder_t order;
    assert_ok(aclsparseCreateConstDnMat(&d, 3, 2, 4, values, ACL_DOUBLE, ACL_SPARSE_ORDER_COL));
    assert_ok(aclsparseDnMatGet(d, &rows, &cols, &ld, NULL, &type, &order));
    assert_ok(aclsparseDnMatGetValues(d, &held));
    assert_true(rows == 3 && cols == 2 && ld == 4 && held == values && type == ACL_DOUBLE &&
                order == ACL_SPARSE_ORDER_COL);
    assert_ok(aclsparseDestroyDnMat(d));
}

static void vectors_give_back_what_they_were_given(void **state)
{
    const int64_t indices[] = {3, 1};
    double values[3] = {0}, others[3] = {0};
    aclsparseConstSpVecDescr_t x;
    aclsparseDnVecDescr_t y;
    int64_t size, nnz;
    void *where, *held;
    aclsparseIndexType_t index_type;
    aclsparseIndexBase_t base;
    aclDataType type;

    assert_ok(aclsparseCreateConstSpVec(&x, 9, 2, indices, others, I64, ONE, ACL_FLOAT));
    assert_ok(aclsparseSpVecGet(x, &size, &nnz, &where, &held, &index_type, &base, &type));
    assert_true(size == 9 && nnz == 2 && where == indices && held == others);
    assert_true(index_type == I64 && base == ONE && type == ACL_FLOAT);
    base = ACL_SPARSE_INDEX_BASE_ZERO, held = NULL;
    assert_ok(aclsparseSpVecGetIndexBase(x, &base));
    assert_ok(aclsparseSpVecGetValues(x, &held));
    assert_true(base == ONE && held == others);
    assert_ok(aclsparseDestroySpVec(x));

    assert_ok(aclsparseCreateDnVec(&y, 3, values, ACL_DOUBLE));
    assert_ok(aclsparseDnVecGet(y, &size, &held, &type));
    assert_true(size == 3 && held == values && type == ACL_DOUBLE);
    assert_ok(aclsparseDnVecSetValues(y, others));
    assert_ok(aclsparseDnVecGetValues(y, &held));
    assert_ptr_equal(held, others);
    assert_ok(aclsparseDestroyDnVec(y));
    assert_fails(aclsparseDnVecSetValues(NULL, others), ACL_SPARSE_STATUS_INVALID_VALUE,
                 "descr is NULL");
}

static void const_getters_give_what_was_set(void **state)
{
    const int32_t outer[] = {0, 1}, inner[] = {0};
    const float values[] = {1};
    const void *got[3];
    const aclsparseIndexType_t narrow = ACL_SPARSE_INDEX_32I;
    aclsparseConstSpMatDescr_t sparse[3];
    assert_ok(aclsparseCreateConstCsr(&sparse[0], 1, 1, 1, outer, inner, values, narrow, narrow, 0,
                                      ACL_FLOAT));
    assert_ok(aclsparseCreateConstCsc(&sparse[1], 1, 1, 1, outer, inner, values, narrow, narrow, 0,
                                      ACL_FLOAT));
    assert_ok(
        aclsparseCreateConstCoo(&sparse[2], 1, 1, 1, outer, inner, values, narrow, 0, ACL_FLOAT));
#define assert_gives(array, call) (got[2] = NULL, assert_ok(call), assert_ptr_equal(got[2], array))
    assert_gives(outer, aclsparseConstCsrGet(sparse[0], NULL, NULL, NULL, &got[2], got, got, NULL,
                                             NULL, NULL, NULL));
    assert_gives(inner, aclsparseConstCscGet(sparse[1], NULL, NULL, NULL, got, &got[2], got, NULL,
                                             NULL, NULL, NULL));
    assert_gives(values, aclsparseConstCooGet(sparse[2], NULL, NULL, NULL, got, got, &got[2], NULL,
                                              NULL, NULL));
    assert_gives(values, aclsparseConstSpMatGetValues(sparse[0], &got[2]));
    for (size_t i = 0; i < COUNT_OF(sparse); i++)
        aclsparseDestroySpMat(sparse[i]);

    aclsparseConstSpVecDescr_t x;
    aclsparseConstDnVecDescr_t y;
    aclsparseConstDnMatDescr_t b;
    assert_ok(aclsparseCreateConstSpVec(&x, 1, 1, inner, values, narrow, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateConstDnVec(&y, 1, values, ACL_FLOAT));
    assert_ok(aclsparseCreateConstDnMat(&b, 1, 1, 1, values, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_gives(inner, aclsparseConstSpVecGet(x, NULL, NULL, &got[2], got, NULL, NULL, NULL));
    assert_gives(values, aclsparseConstSpVecGetValues(x, &got[2]));
    assert_gives(values, aclsparseConstDnVecGet(y, NULL, &got[2], NULL));
    assert_gives(values, aclsparseConstDnVecGetValues(y, &got[2]));
    assert_gives(values, aclsparseConstDnMatGet(b, NULL, NULL, NULL, &got[2], NULL, NULL));
    assert_gives(values, aclsparseConstDnMatGetValues(b, &got[2]));
    assert_fails(aclsparseConstDnVecGetValues(NULL, got), ACL_SPARSE_STATUS_INVALID_VALUE,
                 "aclsparseConstDnVecGetValues: descr is NULL");
    aclsparseDestroySpVec(x);
    aclsparseDestroyDnVec(y);
    aclsparseDestroyDnMat(b);
}

static void a_batch_of_one_keeps_its_stride(void **state)
{
    aclsparseDnMatDescr_t b;
    int64_t stride;
    assert_ok(aclsparseCreateDnMat(&b, 2, 2, 2, NULL, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseDnMatSetStridedBatch(b, 1, 12));
    assert_ok(aclsparseDnMatGetStridedBatch(b, NULL, &stride));
    assert_int_equal(stride, 12);
    aclsparseDestroyDnMat(b);
}

static void a_status_has_a_meaning(void **state)
{
    assert_string_equal(aclsparseGetErrorString(ACL_SPARSE_STATUS_ALLOC_FAILED), "out of memory");
    assert_string_equal(aclsparseGetErrorString(13), "not an aclsparse status");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(const_getters_give_what_was_set),
        TEST(a_batch_of_one_keeps_its_stride),
        TEST(a_status_has_a_meaning),
        TEST(every_format_describes_the_same_matrix),
        TEST(a_dense_matrix_gives_back_what_it_was_given),
        TEST(vectors_give_back_what_they_were_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
