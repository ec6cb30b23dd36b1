/* xishu_matrix and dense views. */
#include "support/spmm_case.h"

/* [[1, 2], [0, 3]], with its entries out of order. */
static xishu_matrix *small_matrix(void)
{
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_coo(2, 2, 3, (int32_t[]){1, 0, 0}, (int32_t[]){1, 1, 0},
                                    (float[]){3, 2, 1}, ACL_INT32, ACL_FLOAT, &m));
    return m;
}

static void assert_product(const xishu_matrix *m, xishu_dense b, float first, float second)
{
    float c[2] = {NAN, NAN};
    const xishu_dense out = xishu_row_major(c, ACL_FLOAT, 2, 1);
    assert_ok(xishu_spmm(1, m, &b, 0, &out));
    assert_true(c[0] == first && c[1] == second);
}

static void entries_keep_their_order(void **state)
{
    xishu_matrix *m = small_matrix(), *t, *other, *wider;
    const xishu_dense b = xishu_row_major((float[]){10, 100}, ACL_FLOAT, 2, 1);
    int64_t rows[3], cols[3];
    assert_ok(xishu_matrix_transpose(m, &t));
    assert_ok(xishu_matrix_with_values(t, (float[]){5, 6, 7}, ACL_FLOAT, &other));
    assert_ok(xishu_matrix_with_type(m, ACL_DOUBLE, &wider));
    assert_product(m, b, 210, 300);
    xishu_matrix_free(m);
    assert_product(t, b, 10, 320);
    assert_product(other, b, 70, 560);
    assert_ok(xishu_matrix_coords(other, rows, cols));
    assert_memory_equal(rows, ((int64_t[]){1, 1, 0}), sizeof rows);
    assert_memory_equal(cols, ((int64_t[]){1, 0, 0}), sizeof cols);
    assert_memory_equal(xishu_matrix_values(wider), ((double[]){3, 2, 1}), 24);
    assert_true(xishu_matrix_format(t) == XISHU_FORMAT_COO &&
                xishu_matrix_type(wider) == ACL_DOUBLE && xishu_matrix_nnz(t) == 3);
    xishu_matrix_free(t);
    xishu_matrix_free(other);
    xishu_matrix_free(wider);
}

static void duplicates_add_up_in_every_format(void **state)
{
    const int64_t cols[] = {1, 0, 1}, zeros[] = {0, 0, 0};
    xishu_matrix *m[3];
    assert_ok(xishu_matrix_from_csr(2, 2, 3, (int64_t[]){0, 3, 3}, cols, (float[]){2, 1, 5},
                                    ACL_INT64, ACL_FLOAT, &m[0]));
    assert_ok(xishu_matrix_from_coo(2, 2, 3, zeros, cols, (float[]){2, 1, 5}, ACL_INT64, ACL_FLOAT,
                                    &m[1]));
    assert_ok(xishu_matrix_from_csc(2, 2, 3, (int64_t[]){0, 1, 3}, zeros, (float[]){1, 2, 5},
                                    ACL_INT64, ACL_FLOAT, &m[2]));
    for (int i = 0; i < 3; i++) {
        float dense[4] = {9, 9, 9, 9};
        const xishu_dense out = xishu_col_major(dense, ACL_FLOAT, 2, 2);
        assert_product(m[i], xishu_row_major((float[]){10, 100}, ACL_FLOAT, 2, 1), 710, 0);
        assert_ok(xishu_matrix_to_dense(m[i], &out));
        assert_memory_equal(dense, ((float[]){1, 0, 7, 0}), sizeof dense);
        xishu_matrix_free(m[i]);
    }
}

static void new_values_reuse_the_plan(void **state)
{
    xishu_matrix *m = small_matrix();
    for (int step = 0; step < 3; step++) {
        xishu_matrix *current;
        assert_ok(xishu_matrix_with_values(m, (float[]){(float)step, 2, 1}, ACL_FLOAT, &current));
        const int64_t made = allocations_made();
        assert_product(current, xishu_row_major((float[]){1, 1}, ACL_FLOAT, 2, 1), 3, (float)step);
        assert_int_equal(allocations_made() > made, step == 0);
        xishu_matrix_free(current);
    }
    xishu_matrix_free(m);
}

static xishu_dense random_view(int64_t rows, int64_t cols, aclDataType type, bool input)
{
    const int64_t step = random_between(input ? 0 : 1, 2);
    const bool by_column = random_between(0, 1);
    xishu_dense d = {NULL,
                     type,
                     rows,
                     cols,
                     by_column ? step : cols * step + 1,
                     by_column ? rows * step + 1 : step};
    d.data = small_integers((int64_t)dense_bytes(&d) / size_of(type), type);
    if (random_between(0, 1)) {
        d.data = offset_by(d.data, (rows - 1) * d.row_stride * size_of(type));
        d.row_stride = -d.row_stride;
    }
    if (random_between(0, 1)) {
        d.data = offset_by(d.data, (cols - 1) * d.col_stride * size_of(type));
        d.col_stride = -d.col_stride;
    }
    return d;
}

static void any_strides_give_the_right_product(void **state)
{
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 100; trial++) {
            const aclDataType type = spmm_types[trial % SPMM_TYPES];
            const struct pattern a =
                lopsided_pattern(50, random_between(1, 2000), 5, trial % 2 ? 3000 : 0);
            const void *values = small_integers(a.nnz, type);
            const int64_t n = random_between(1, 40);
            const xishu_dense b = random_view(a.cols, n, type, true),
                              c = random_view(a.rows, n, result_type(type), false);
            xishu_matrix *m;
            assert_ok(xishu_matrix_from_csr(a.rows, a.cols, a.nnz, a.offsets, a.columns, values,
                                            ACL_INT64, type, &m));
            fill_dense(&c, 1);
            assert_ok(xishu_spmm(-1, m, &b, 2, &c));
            for (int64_t e = 0; e < a.rows * n; e++) {
                double sum = 0;
                for (int64_t p = a.offsets[e / n]; p < a.offsets[e / n + 1]; p++)
                    sum += get(values, type, p) * element(&b, a.columns[p], e % n);
                assert_true(element(&c, e / n, e % n) == rounded(2 - sum, c.type));
            }
            xishu_matrix_free(m);
            free_buffers();
        }
}

static void blocks_of_one_array_may_sit_side_by_side(void **state)
{
    xishu_matrix *m = small_matrix();
    float x[2][4] = {{1, 2, 0, 0}, {3, 4, 0, 0}};
    const xishu_dense left = {&x[0][0], ACL_FLOAT, 2, 2, 4, 1},
                      middle = {&x[0][1], ACL_FLOAT, 2, 2, 4, 1},
                      right = {&x[0][2], ACL_FLOAT, 2, 2, 4, 1};
    assert_fails(xishu_spmm(1, m, &left, 0, &middle), XISHU_ERROR_VALUE, "c overlaps b");
    assert_ok(xishu_spmm(1, m, &left, 0, &right));
    assert_memory_equal(x, ((float[]){1, 2, 7, 10, 3, 4, 9, 12}), sizeof x);
    assert_fails(xishu_spmm(1, m, &left, 0, &(xishu_dense){&x[0][2], ACL_FLOAT, 2, 2, 1, 1}),
                 XISHU_ERROR_VALUE, "overlaps itself");
    xishu_matrix_free(m);
}

static void bad_input(void **state)
{
    xishu_matrix *m = small_matrix(), *out = m;
    const xishu_dense b = xishu_row_major((int8_t[]){1, 1}, ACL_INT8, 2, 1),
                      c = xishu_row_major((int32_t[]){0, 0}, ACL_INT32, 2, 1);
    assert_fails(xishu_matrix_from_coo(2, 2, 1, (int32_t[]){0}, (int32_t[]){2}, (float[]){1},
                                       ACL_INT32, ACL_FLOAT, &out),
                 XISHU_ERROR_INDEX, "colInd[0] is 2");
    assert_null(out);
    assert_fails(xishu_matrix_from_csr(1, 1, 0, NULL, NULL, NULL, ACL_FLOAT, ACL_FLOAT, &out),
                 XISHU_ERROR_TYPE, "index_type");
    assert_fails(xishu_matrix_with_values(m, NULL, ACL_FLOAT, &out), XISHU_ERROR_VALUE,
                 "values is NULL");
    assert_fails(xishu_matrix_transpose(NULL, &out), XISHU_ERROR_VALUE, "matrix is NULL");
    assert_fails(xishu_spmm(1, m, &b, 0, &c), XISHU_ERROR_TYPE, "b is ACL_INT8");
    assert_fails(xishu_spmm(1, m, NULL, 0, &c), XISHU_ERROR_VALUE, "b is NULL");
    assert_ok(xishu_matrix_with_type(m, ACL_INT8, &out));
    assert_fails(xishu_spmm(0.5, out, &b, 0, &c), XISHU_ERROR_VALUE,
                 "alpha: ACL_INT32 cannot hold 0.5");
    xishu_matrix_free(out);
    xishu_matrix_free(m);
}

static xishu_status copy_one(const void *from, aclDataType from_type, void *to, aclDataType to_type)
{
    return xishu_dense_copy(&(xishu_dense){(void *)from, from_type, 1, 1, 1, 1},
                            &(xishu_dense){to, to_type, 1, 1, 1, 1});
}

static void copies_round_once_and_refuse_what_does_not_fit(void **state)
{
    uint16_t half;
    int8_t byte = 5;
    uint64_t large;
    assert_ok(copy_one(&(double){1 + 0x1p-11 + 0x1p-40}, ACL_DOUBLE, &half, ACL_FLOAT16));
    assert_int_equal(half, 0x3C01);
    assert_ok(copy_one(&(int64_t){INT64_MAX}, ACL_INT64, &large, ACL_UINT64));
    assert_true(large == INT64_MAX);
    assert_fails(copy_one(&(double){1e5}, ACL_DOUBLE, &half, ACL_FLOAT16), XISHU_ERROR_VALUE,
                 "cannot hold 100000");
    assert_fails(copy_one(&(float){128}, ACL_FLOAT, &byte, ACL_INT8), XISHU_ERROR_VALUE,
                 "cannot hold 128");
    assert_fails(copy_one(&(float){NAN}, ACL_FLOAT, &byte, ACL_INT8), XISHU_ERROR_VALUE,
                 "cannot hold nan");
    assert_fails(copy_one((float[]){1, 2}, ACL_COMPLEX64, &byte, ACL_INT8), XISHU_ERROR_TYPE,
                 "imaginary part");
    assert_int_equal(byte, 5);
}

static bool build_and_multiply(void *unused)
{
    xishu_matrix *m[4] = {0};
    const xishu_dense b = xishu_row_major((double[]){2}, ACL_DOUBLE, 1, 1),
                      c = xishu_row_major((double[]){0}, ACL_DOUBLE, 1, 1);
    const bool done = !xishu_matrix_from_csr(1, 1, 1, (int32_t[]){0, 1}, (int32_t[]){0},
                                             (float[]){1}, ACL_INT32, ACL_FLOAT, &m[0]) &&
                      !xishu_matrix_transpose(m[0], &m[1]) &&
                      !xishu_matrix_with_values(m[1], (float[]){3}, ACL_FLOAT, &m[2]) &&
                      !xishu_matrix_with_type(m[2], ACL_DOUBLE, &m[3]) &&
                      !xishu_spmm(1, m[3], &b, 0, &c);
    assert_true(element(&c, 0, 0) == (done ? 6 : 0));
    for (int i = 0; i < 4; i++)
        xishu_matrix_free(m[i]);
    return done;
}

static void every_allocation_may_fail(void **state)
{
    fail_each_allocation(build_and_multiply, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(entries_keep_their_order),
        TEST(duplicates_add_up_in_every_format),
        TEST(new_values_reuse_the_plan),
        TEST(any_strides_give_the_right_product),
        TEST(blocks_of_one_array_may_sit_side_by_side),
        TEST(bad_input),
        TEST(copies_round_once_and_refuse_what_does_not_fit),
        TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
