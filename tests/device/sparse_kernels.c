/* Small cases of the sparse kernels, on mirrored buffers. Oclgrind runs them too. */
#include "support/sampled_case.h"
#include "support/samples.h"
#include "support/spmm_case.h"

static void spmm_and_spmv_in_every_type(void **state)
{
    for (int type = 0; type < SPMM_TYPES; type++)
        for (int variant = 0; variant < 3; variant++) {
            /* Whole packets; one column; and a B that is packed, into a strided C. */
            guard_starts(variant == 0);
            check_spmm(lopsided_pattern(21, 9, 3, 600), (int64_t[]){16, 1, 5}[variant],
                       (struct spmm_options){.type = spmm_types[type],
                                             .scaled = variant != 1,
                                             .b_by_column = variant == 2,
                                             .c_by_column = variant == 2});
        }
}

static void spmm_with_ragged_stripes_other_formats_and_compensation(void **state)
{
    check_spmm(random_pattern(9, 40, 4), 131,
               (struct spmm_options){.padding = 1, .unplanned = true});
    check_spmm(
        random_pattern(9, 40, 4), 7,
        (struct spmm_options){.format = ACL_SPARSE_FORMAT_COO, .base = 1, .wide_columns = true});
    check_spmm(lopsided_pattern(5, 9, 3, 600), 6,
               (struct spmm_options){.alg = ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG});
}

static void sddmm_and_batches_in_every_real_type(void **state)
{
    for (int turn = 0; turn < 4 * REAL_TYPES; turn++) {
        const struct options o = {.product = turn % 4 == 3 ? SPMM : SDDMM,
                                  .type = float_types[turn / 4],
                                  .format =
                                      turn % 3 ? ACL_SPARSE_FORMAT_CSR : ACL_SPARSE_FORMAT_COO,
                                  .members = 1 + turn % 2,
                                  .wide = turn % 5 == 0,
                                  .base = turn % 3 == 1,
                                  .scaled = turn % 4 != 0,
                                  .y_by_column = turn % 4 == 2};
        guard_starts(turn % 4 == 0);
        const struct problem t =
            open_problem(random_pattern(7, 6, 5), (int64_t[]){32, 77, 5, 8}[turn % 4], o);
        verify_problem(&t);
        assert_ok(call_phase(&t, PREPROCESS, NULL));
        verify_problem(&t);
        close_problem(&t);
    }
}

static void check_spmv(const struct sample *a, aclsparseSpMatDescr_t descr, bool transpose)
{
    const float one = 1, zero = 0;
    const double complex *dense = dense_of(a);
    const int64_t side = a->rows;
    void *x = small_integers(side, a->type), *y = small_integers(side, a->type);
    aclsparseHandle_t handle;
    aclsparseDnVecDescr_t vec_x, vec_y;
    size_t bytes;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateDnVec(&vec_x, side, x, a->type));
    assert_ok(aclsparseCreateDnVec(&vec_y, side, y, a->type));
#define ARGUMENTS handle, transpose, &one, descr, vec_x, &zero, vec_y, ACL_FLOAT, 0
    assert_ok(aclsparseSpMVGetBufferSize(ARGUMENTS, &bytes));
    void *plan = buffer((int64_t)bytes, 1);
    assert_ok(aclsparseSpMVPreprocess(ARGUMENTS, plan));
    assert_ok(aclsparseSpMV(ARGUMENTS, plan));
    for (int64_t i = 0; i < side; i++) {
        double want = 0;
        for (int64_t j = 0; j < side; j++)
            want += creal(dense[transpose ? j * side + i : i * side + j]) * get(x, a->type, j);
        assert_true(get(y, a->type, i) == rounded(want, a->type));
    }
    assert_ok(aclsparseDestroyDnVec(vec_x));
    assert_ok(aclsparseDestroyDnVec(vec_y));
    assert_ok(aclsparseDestroy(handle));
}

static void spmv_in_every_format_skips_the_padding(void **state)
{
    unsigned formats = 0;
    for (size_t s = 0; s < COUNT_OF(storages); s++) {
        const struct sample a =
            sample_of(random_pattern(24, 24, 3), s % 2 ? ACL_FLOAT : ACL_FLOAT16);
        const xishu_arrays arrays = arrays_of(&a, storages[s]);
        aclsparseSpMatDescr_t descr =
            storages[s].transposed ? NULL : descriptor_of(&arrays, s % 3 == 0);
        if (descr) {
            check_spmv(&a, descr, false);
            check_spmv(&a, descr, true);
            assert_ok(aclsparseDestroySpMat(descr));
            formats |= 1U << storages[s].format;
        }
        free_buffers();
    }
    assert_int_equal(__builtin_popcount(formats), 5); /* CSR, CSC, COO, BSR and Sliced-ELL. */
}

static void spmv_reads_its_scalars_on_the_device(void **state)
{
    const float *scalars = BUFFER(float, 2, -1);
    float *y = BUFFER(float, 1, 2);
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnVecDescr_t vec_x, vec_y;
    aclrtStream stream;
    size_t bytes;
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseSetStream(handle, stream));
    assert_ok(aclsparseCreateCsr(&a, 2, 3, 3, BUFFER(int32_t, 0, 2, 3), BUFFER(int32_t, 2, 0, 1),
                                 BUFFER(float, 1, 2, 3), ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                                 0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&vec_x, 3, BUFFER(float, 10, 20, 30), ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&vec_y, 2, y, ACL_FLOAT));
    assert_ok(aclsparseSpMVGetBufferSize(handle, AS_IS, scalars, a, vec_x, scalars + 1, vec_y,
                                         ACL_FLOAT, 0, &bytes));
    void *plan = buffer((int64_t)bytes, 1);
    assert_fails(
        aclsparseSpMV(handle, AS_IS, scalars, a, vec_x, scalars + 1, vec_y, ACL_FLOAT, 0, plan),
        ACL_SPARSE_STATUS_INVALID_VALUE, "alpha is in device memory");
    assert_ok(aclsparseSetPointerMode(handle, ACL_SPARSE_POINTER_MODE_DEVICE));
    assert_ok(
        aclsparseSpMV(handle, AS_IS, scalars, a, vec_x, scalars + 1, vec_y, ACL_FLOAT, 0, plan));
    assert_ok(aclrtDestroyStream(stream));
    assert_true(y[0] == 99 && y[1] == 118);
    assert_ok(aclsparseDestroyDnVec(vec_x));
    assert_ok(aclsparseDestroyDnVec(vec_y));
    assert_ok(aclsparseDestroySpMat(a));
    assert_ok(aclsparseDestroy(handle));
}

static void gather_runs_and_scatter_is_refused(void **state)
{
    float *values = buffer(3, sizeof *values);
    aclsparseHandle_t handle;
    aclsparseSpVecDescr_t x;
    aclsparseDnVecDescr_t y;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateSpVec(&x, 4, 3, BUFFER(int32_t, 3, 0, 3), values, ACL_SPARSE_INDEX_32I,
                                   0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&y, 4, BUFFER(float, 5, 6, 7, 8), ACL_FLOAT));
    assert_ok(aclsparseGather(handle, y, x));
    assert_memory_equal(values, ((float[]){8, 5, 8}), 12);
    assert_fails(aclsparseScatter(handle, x, y), ACL_SPARSE_STATUS_NOT_SUPPORTED, "lacks Scatter");
    assert_ok(aclsparseSpVecSetValues(x, (float[3]){0}));
    assert_fails(aclsparseGather(handle, y, x), ACL_SPARSE_STATUS_INVALID_VALUE,
                 "vecX's values is not memory from aclrtMalloc");
    assert_ok(aclsparseDestroySpVec(x));
    assert_ok(aclsparseDestroyDnVec(y));
    assert_ok(aclsparseDestroy(handle));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(spmm_and_spmv_in_every_type),
        TEST(spmm_with_ragged_stripes_other_formats_and_compensation),
        TEST(sddmm_and_batches_in_every_real_type),
        TEST(spmv_in_every_format_skips_the_padding),
        TEST(spmv_reads_its_scalars_on_the_device),
        TEST(gather_runs_and_scatter_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
