/* SpMM in every format, and the aclsparse conversions to and from dense. */
#include "support/samples.h"

static xishu_dense dense_buffer(aclDataType type, int64_t rows, int64_t cols, bool by_column)
{
    return (by_column ? xishu_col_major : xishu_row_major)(small_numbers(rows * cols, type), type,
                                                           rows, cols);
}

static int64_t place(const xishu_dense *d, int64_t i, int64_t j)
{
    return i * d->row_stride + j * d->col_stride;
}

/* `variant` picks the layouts and the scalars. */
static void check_spmm(const struct sample *a, const xishu_matrix *m, int64_t n, int64_t variant)
{
    const double alpha = variant % 16 == 15 ? 0
                         : variant & 4      ? -2
                                            : 1,
                 beta = variant & 4 ? 0.5 : 0;
    const xishu_dense b = dense_buffer(a->type, a->cols, n, variant % 4 == 1);
    const xishu_dense c = dense_buffer(a->type, a->rows, n, variant % 4 == 2);
    double complex *expected = buffer(a->rows * n, sizeof *expected);
    for (int64_t e = 0; e < a->nnz; e++) {
        const double complex factor = alpha * number(a->values, a->type, e);
        for (int64_t j = 0; j < n; j++)
            expected[a->row[e] * n + j] +=
                factor * number(b.data, a->type, place(&b, a->col[e], j));
    }
    for (int64_t e = 0; e < a->rows * n; e++) {
        expected[e] += beta * number(c.data, a->type, place(&c, e / n, e % n));
        if (beta == 0)
            put_number(c.data, a->type, place(&c, e / n, e % n), NAN);
    }
    if (alpha == 0 && a->cols * n > 0)
        put_number(b.data, a->type, 0, NAN);
    assert_ok(xishu_spmm(alpha, m, &b, beta, &c));
    for (int64_t e = 0; e < a->rows * n; e++)
        if (number(c.data, a->type, place(&c, e / n, e % n)) !=
            rounded_number(expected[e], a->type))
            fail_msg("%s of %s, %d x %d times %d, variant %d, on %s: (%d, %d) is wrong",
                     xishu_format_name(xishu_matrix_format(m)), type_name(a->type), (int)a->rows,
                     (int)a->cols, (int)n, (int)variant, xishu_get_isa(), (int)(e / n),
                     (int)(e % n));
}

static void spmm_takes_every_format_and_type(void **state)
{
    FOR_EACH_ISA(isa)
        for (size_t s = 0; s < COUNT_OF(storages); s++)
            for (size_t t = 0; t < COUNT_OF(float_types); t++) {
                guard_starts(random_between(0, 1));
                const int64_t cols = random_between(0, 50);
                const struct sample a = sample_of(
                    random_pattern(random_between(0, 50), cols, cols / 8), float_types[t]);
                xishu_matrix *m = matrix_of(&a, storages[s], random_between(0, 3));
                check_spmm(&a, m, random_between(0, 40), random_between(0, 15));
                xishu_matrix_free(m);
                free_buffers();
            }
}

static void block_kernels_take_every_width_and_height(void **state)
{
    FOR_EACH_ISA(isa)
        for (int64_t n = 1; n <= 145; n++)
            for (int bitmap = 0; bitmap < 2; bitmap++) {
                guard_starts(n % 5 == 0);
                const int64_t height = random_between(2, 13);
                const struct storage storage = {
                    .format = bitmap ? XISHU_FORMAT_BITMAP : XISHU_FORMAT_BSR,
                    .block_rows = height,
                    .block_cols = random_between(1, 64 / height),
                    .col_major_blocks = !bitmap && random_between(0, 1)};
                const struct sample a = sample_of(random_pattern(random_between(1, 20), 23, 4),
                                                  float_types[random_between(0, 3)]);
                xishu_matrix *m = matrix_of(&a, storage, XISHU_ARRAYS_BORROW);
                check_spmm(&a, m, n, random_between(0, 15));
                xishu_matrix_free(m);
                free_buffers();
            }
}

/* They have a kernel of their own, if no block overhangs. */
static void blocks_of_four_by_four_take_every_width(void **state)
{
    const struct storage storage = {.format = XISHU_FORMAT_BSR, .block_rows = 4, .block_cols = 4};
    FOR_EACH_ISA(isa)
        for (size_t t = 0; t < 4; t++)
            for (int64_t n = 2; n <= 68; n += n < 18 ? 1 : 2) {
                guard_starts(n % 3 == 0);
                const struct sample a = sample_of(random_pattern(10, 24, 3), float_types[t]);
                xishu_matrix *m = matrix_of(&a, storage, XISHU_ARRAYS_BORROW);
                check_spmm(&a, m, n, random_between(0, 14));
                xishu_matrix_free(m);
                free_buffers();
            }
}

static void long_tall_and_wide_products_are_cut_up(void **state)
{
    const struct storage shapes[] = {
        {.format = XISHU_FORMAT_BSR, .block_rows = 8, .block_cols = 8},
        {.format = XISHU_FORMAT_BSR, .block_rows = 130, .block_cols = 3},
        {.format = XISHU_FORMAT_BITMAP}};
    assert_ok(xishu_set_num_threads(3));
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        const struct sample a = sample_of(lopsided_pattern(150, 301, 4, 300), float_types[s]);
        xishu_matrix *m = matrix_of(&a, shapes[s], XISHU_ARRAYS_BORROW);
        check_spmm(&a, m, 270, 0);
        check_spmm(&a, m, 259, 5);
        xishu_matrix_free(m);
    }
}

static aclsparseDnMatDescr_t dense_descriptor(const xishu_dense *d, bool by_column)
{
    aclsparseDnMatDescr_t descr;
    assert_ok(aclsparseCreateDnMat(&descr, d->rows, d->cols, by_column ? d->rows : d->cols, d->data,
                                   d->type,
                                   by_column ? ACL_SPARSE_ORDER_COL : ACL_SPARSE_ORDER_ROW));
    return descr;
}

/* The whole sequence, into a descriptor that starts with nothing. */
static xishu_matrix *sparse_from(aclsparseHandle_t handle, aclsparseDnMatDescr_t dense,
                                 xishu_arrays a)
{
    static aclsparseStatus_t (*const set_pointers[])(aclsparseSpMatDescr_t, void *, void *,
                                                     void *) = {
        NULL, aclsparseCsrSetPointers, aclsparseCscSetPointers, aclsparseCooSetPointers};
    const int base = (int)random_between(0, 1);
    aclsparseSpMatDescr_t sparse = descriptor_of(&a, base);
    size_t bytes = 0;
    assert_ok(aclsparseDenseToSparseGetBufferSize(handle, dense, sparse, 0, &bytes));
    assert_true(bytes > 0);
    assert_ok(aclsparseDenseToSparseAnalysis(handle, dense, sparse, 0, NULL));
    assert_ok(aclsparseSpMatGetSize(sparse, NULL, NULL, &a.nnz));
    a.inner_count = a.nnz;
    a.outer_count =
        a.format == XISHU_FORMAT_COO ? a.nnz : 1 + (a.format == XISHU_FORMAT_CSR ? a.rows : a.cols);
    void *outer = buffer(a.outer_count, size_of(a.outer_type));
    void *inner = buffer(a.nnz, size_of(a.inner_type)),
         *values = buffer(a.nnz, size_of(a.value_type));
    assert_ok(set_pointers[a.format](sparse, outer, inner, values));
    assert_ok(aclsparseDenseToSparseConvert(handle, dense, sparse, 0, NULL));
    aclsparseDestroySpMat(sparse);
    assert_ok(aclrtSynchronizeDevice());

    for (int64_t i = 0; i < a.outer_count; i++)
        put(outer, a.outer_type, i, get(outer, a.outer_type, i) - base);
    for (int64_t i = 0; i < a.nnz; i++) {
        put(inner, a.inner_type, i, get(inner, a.inner_type, i) - base);
        assert_true(number(values, a.value_type, i) != 0);
    }
    a.outer = outer;
    a.inner = inner;
    a.values = values;
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_arrays(&a, 0, &m));
    return m;
}

static void types_without_a_kernel_are_refused(void **state)
{
    int32_t x = 1, y = 7;
    const xishu_dense from = xishu_row_major(&x, ACL_INT32, 1, 1),
                      to = xishu_row_major(&y, ACL_INT32, 1, 1);
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_dense(&from, XISHU_FORMAT_CSR, NULL, &m));
    assert_fails(xishu_spmm(1, m, &from, 0, &to), XISHU_ERROR_TYPE,
                 "ACL_INT32, which SpMM does not take");
    assert_fails(xishu_spmv(1, m, &from, 0, &to), XISHU_ERROR_TYPE,
                 "ACL_INT32, which SpMV does not take");
    assert_int_equal(y, 7);
    xishu_matrix_free(m);
}

static void descriptors_go_to_dense_and_back(void **state)
{
    aclsparseHandle_t handle;
    aclrtStream stream;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseSetStream(handle, stream));
    assert_ok(xishu_set_num_threads(3));
    for (size_t s = 0; s < COUNT_OF(storages); s++)
        for (size_t t = 0; t < COUNT_OF(float_types) && !storages[s].transposed; t++) {
            const bool bsr = storages[s].format == XISHU_FORMAT_BSR,
                       by_column = random_between(0, 1);
            const int64_t side = s == t ? 260 : 9;
            const struct sample a = sample_of(
                random_pattern(bsr ? 2 * storages[s].block_rows : side,
                               bsr ? 3 * storages[s].block_cols : side + 2, t == 3 ? 0 : 5),
                float_types[t]);
            const xishu_arrays arrays = arrays_of(&a, storages[s]);
            aclsparseSpMatDescr_t sparse = descriptor_of(&arrays, (int)(t % 2));
            if (!sparse)
                break;
            const xishu_dense d = dense_buffer(a.type, a.rows, a.cols, by_column);
            aclsparseDnMatDescr_t dense = dense_descriptor(&d, by_column);
            size_t bytes = 0;
            assert_ok(aclsparseSparseToDenseGetBufferSize(handle, sparse, dense, 0, &bytes));
            assert_ok(aclsparseSparseToDense(handle, sparse, dense, 0, buffer((int64_t)bytes, 1)));
            const aclDataType index = random_between(0, 1) ? ACL_INT32 : ACL_INT64;
            xishu_matrix *back =
                sparse_from(handle, dense,
                            (xishu_arrays){.format = XISHU_FORMAT_CSR + (s + t) % 3,
                                           .rows = a.rows,
                                           .cols = a.cols,
                                           .outer_type = index,
                                           .inner_type = index,
                                           .value_type = a.type});
            assert_holds(back, &a);
            xishu_matrix_free(back);
            aclsparseDestroySpMat(sparse);
            aclsparseDestroyDnMat(dense);
            free_buffers();
        }
    aclsparseDestroy(handle);
    assert_ok(aclrtDestroyStream(stream));
}

static void bad_conversions_write_nothing(void **state)
{
    const aclsparseIndexType_t i32 = ACL_SPARSE_INDEX_32I;
    const aclsparseStatus_t invalid = ACL_SPARSE_STATUS_INVALID_VALUE;
    float *elements = BUFFER(float, 1, 2, 0, 3), *values = BUFFER(float, 7, 7);
    int32_t *offsets = BUFFER(int32_t, 0, 1, 2), *one_based = BUFFER(int32_t, 1, 2, 3),
            *columns = BUFFER(int32_t, 0, 2);
    const xishu_dense d = xishu_row_major(elements, ACL_FLOAT, 2, 2),
                      row = xishu_row_major(elements, ACL_FLOAT, 1, 2);
    aclsparseDnMatDescr_t dense = dense_descriptor(&d, false),
                          smaller = dense_descriptor(&row, false);
    aclsparseSpMatDescr_t csr, ell, refused;
    aclsparseHandle_t handle;
    int64_t nnz;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateCsr(&csr, 2, 2, 2, offsets, columns, values, i32, i32, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateSlicedEll(&ell, 2, 2, 1, 2, 1, offsets, columns, values, i32, i32, 0,
                                       ACL_FLOAT));
    assert_ok(aclsparseSpMatGetSize(ell, NULL, NULL, &nnz));
    assert_int_equal(nnz, 1);

    assert_fails(aclsparseSparseToDense(handle, csr, dense, 0, NULL), invalid, "colInd[1] is 2");
    assert_fails(aclsparseSparseToDense(handle, ell, dense, 0, NULL), invalid, "colInd[1] is 2");
    assert_ok(aclsparseDestroySpMat(ell));
    assert_ok(aclsparseCreateSlicedEll(&ell, 2, 2, 2, 2, 1, one_based, columns, values, i32, i32, 1,
                                       ACL_FLOAT));
    assert_fails(aclsparseSparseToDense(handle, ell, dense, 0, NULL), invalid, "colInd[0] is 0");
    assert_fails(aclsparseSparseToDense(handle, csr, smaller, 0, NULL), invalid, "matB is 1 x 2");
    assert_fails(aclsparseSparseToDense(handle, csr, dense, 1, NULL), invalid, "alg is 1");
    assert_fails(aclsparseDenseToSparseConvert(handle, dense, csr, 0, NULL), invalid,
                 "3 elements that are not zero, but matB's nnz is 2");
    assert_fails(aclsparseDenseToSparseAnalysis(handle, dense, ell, 0, NULL),
                 ACL_SPARSE_STATUS_NOT_SUPPORTED, "matB is ELL");
    assert_ok(aclsparseCsrSetPointers(csr, offsets, columns, elements));
    assert_fails(aclsparseDenseToSparseConvert(handle, dense, csr, 0, NULL), invalid,
                 "overlaps matA");
    assert_memory_equal(elements, ((float[]){1, 2, 0, 3}), 4 * sizeof *elements);
    assert_true(values[0] == 7 && columns[1] == 2);

    assert_fails(aclsparseCreateSlicedEll(&refused, 2, 2, 3, 2, 1, offsets, columns, values, i32,
                                          i32, 0, ACL_FLOAT),
                 invalid, "nnz is 3");
    assert_fails(aclsparseCreateBsr(&refused, 1, 1, 1, 2, 2, offsets, columns, values, i32, i32, 0,
                                    ACL_FLOAT, 0),
                 invalid, "order is 0");
    assert_fails(aclsparseCreateBsr(&refused, (int64_t)1 << 47, 1, 1, 4, 2, offsets, columns,
                                    values, i32, i32, 0, ACL_FLOAT, ACL_SPARSE_ORDER_ROW),
                 invalid, "blockRows is 140737488355328");
    assert_null(refused);
    aclsparseDestroySpMat(csr);
    aclsparseDestroySpMat(ell);
    aclsparseDestroyDnMat(dense);
    aclsparseDestroyDnMat(smaller);
    aclsparseDestroy(handle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(spmm_takes_every_format_and_type),
        TEST(block_kernels_take_every_width_and_height),
        TEST(blocks_of_four_by_four_take_every_width),
        TEST(long_tall_and_wide_products_are_cut_up),
        TEST(types_without_a_kernel_are_refused),
        TEST(descriptors_go_to_dense_and_back),
        TEST(bad_conversions_write_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
