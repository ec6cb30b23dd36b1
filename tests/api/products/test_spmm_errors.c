/* What SpMM and its descriptors refuse. */
#include "support/spmm_case.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE
#define UNSUPPORTED ACL_SPARSE_STATUS_NOT_SUPPORTED
#define I32 ACL_SPARSE_INDEX_32I
#define ROW ACL_SPARSE_ORDER_ROW

/* SpMM fails, and leaves C as it was. */
#define assert_refused(t, status, text)                                                            \
    do {                                                                                           \
        const void *before = buffer_of((t).c.data, 1, (int64_t)dense_bytes(&(t).c));               \
        assert_fails(call_spmm(&(t)), status, text);                                               \
        assert_memory_equal(before, (t).c.data, dense_bytes(&(t).c));                              \
    } while (0)

static struct spmm_case small_case(struct spmm_options options)
{
    return open_spmm((struct pattern){2, 2, 2, buffer_of((int64_t[]){0, 1, 2}, 3, 8),
                                      buffer_of((int64_t[]){0, 1}, 2, 8)},
                     2, options);
}

static void assert_every_phase_refuses(struct spmm_case t, aclsparseStatus_t status,
                                       const char *text)
{
    size_t bytes = 99;
    assert_fails(query_spmm(&t, &bytes), status, text);
    assert_int_equal(bytes, 0);
    assert_fails(preprocess_spmm(&t), status, text);
    assert_refused(t, status, text);
}

#define assert_refuses_with(field, value, status, text)                                            \
    do {                                                                                           \
        struct spmm_case changed = t;                                                              \
        changed.field = value;                                                                     \
        assert_every_phase_refuses(changed, status, text);                                         \
    } while (0)

static void bad_arguments(void **state)
{
    struct spmm_case t = small_case((struct spmm_options){0}),
                     half = small_case((struct spmm_options){.type = ACL_FLOAT16});
    struct spmm_case larger = open_spmm(random_pattern(3, 3, 1), 2, (struct spmm_options){0});
    assert_refuses_with(handle, NULL, ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "handle is NULL");
    assert_refuses_with(mat_a, NULL, INVALID, "matA is NULL");
    assert_refuses_with(mat_b, NULL, INVALID, "matB is NULL");
    assert_refuses_with(mat_c, NULL, INVALID, "matC is NULL");
    assert_refuses_with(op_a, 3, INVALID, "opA is 3");
    assert_refuses_with(op_b, -1, INVALID, "opB is -1");
    assert_refuses_with(options.alg, 11, INVALID, "alg is 11");
    assert_refuses_with(compute_type, ACL_DOUBLE, UNSUPPORTED, "computeType is ACL_DOUBLE");
    assert_refuses_with(compute_type, 99, UNSUPPORTED, "computeType is not a number type");
    assert_refuses_with(mat_b, half.mat_b, UNSUPPORTED, "op(matB) is ACL_FLOAT16");
    assert_refuses_with(mat_c, half.mat_c, UNSUPPORTED, "matC is ACL_FLOAT16");
    assert_refuses_with(mat_b, larger.mat_b, INVALID, "op(matA) is 2 x 2, op(matB) is 3 x 2");
    assert_refuses_with(mat_c, larger.mat_c, INVALID, "matC is 3 x 2");
    assert_fails(query_spmm(&t, NULL), INVALID, "aclsparseSpMMGetBufferSize: size is NULL");

    const float one = 1;
    assert_fails(
        aclsparseSpMM(t.handle, 0, 0, NULL, t.mat_a, t.mat_b, &one, t.mat_c, ACL_FLOAT, 0, t.plan),
        INVALID, "alpha is NULL");
    assert_fails(
        aclsparseSpMM(t.handle, 0, 0, &one, t.mat_a, t.mat_b, NULL, t.mat_c, ACL_FLOAT, 0, t.plan),
        INVALID, "beta is NULL");
    t.plan = NULL;
    assert_fails(preprocess_spmm(&t), INVALID, "buffer is NULL");
    assert_refused(t, INVALID, "buffer is NULL");
    close_spmm(&t);
    close_spmm(&half);
    close_spmm(&larger);
}

static void missing_misaligned_and_overlapping_arrays(void **state)
{
    struct spmm_case t = small_case((struct spmm_options){0});
    const struct {
        void *offsets, *columns, *values, *b;
        const char *text;
    } cases[] = {
        {NULL, t.columns, t.values, t.b.data, "rowOffsets is NULL"},
        {t.offsets, NULL, t.values, t.b.data, "colInd is NULL"},
        {t.offsets, t.columns, NULL, t.b.data, "the sparse values is NULL"},
        {t.offsets, t.columns, t.values, NULL, "op(matB) is NULL"},
        {t.offsets, t.columns, t.values, (char *)t.b.data - 1, "not aligned"},
        {t.offsets, t.columns, t.values, t.c.data, "matC overlaps op(matB)"},
        {t.offsets, t.columns, t.values, (float *)t.c.data - 3, "matC overlaps op(matB)"},
        {t.offsets, t.columns, (float *)t.c.data + 2, t.b.data, "matC overlaps the sparse values"},
        {t.offsets, t.c.data, t.values, t.b.data, "matC overlaps colInd"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(
            aclsparseCsrSetPointers(t.mat_a, cases[i].offsets, cases[i].columns, cases[i].values));
        assert_ok(aclsparseDnMatSetValues(t.mat_b, cases[i].b));
        assert_refused(t, INVALID, cases[i].text);
    }
    assert_ok(aclsparseCsrSetPointers(t.mat_a, t.offsets, t.columns, t.values));
    t.plan = t.c.data;
    assert_refused(t, INVALID, "matC overlaps buffer");
    t.plan = t.columns;
    assert_fails(preprocess_spmm(&t), INVALID, "buffer overlaps");
    close_spmm(&t);
}

static void check_bad_index(struct spmm_case *t, void *array, int64_t position, int64_t index,
                            const char *name)
{
    const bool wide = t->options.wide_columns;
    const int64_t good = get_index(array, wide, position);
    char text[96];
    snprintf(text, sizeof text, "%s[%" PRId64 "] is %" PRId64, name, position, index);
    set_index(array, wide, position, index);
    assert_fails(preprocess_spmm(t), INVALID, text);
    assert_refused(*t, INVALID, text);
    set_index(array, wide, position, good);
}

static void bad_indices_and_offsets_are_named(void **state)
{
    FOR_EACH_ISA(isa)
        for (int bits = 0; bits < 8; bits++) {
            const bool wide = bits & 1;
            const int base = bits >> 1 & 1;
            struct spmm_case t = open_spmm(banded_pattern(9000, 3), 1,
                                           (struct spmm_options){.wide_offsets = wide,
                                                                 .wide_columns = wide,
                                                                 .base = base,
                                                                 .transpose_a = bits & 4});
            const int64_t lowest = wide ? INT64_MIN : INT32_MIN;
            check_bad_index(&t, t.columns, 0, base - 1, "colInd");
            check_bad_index(&t, t.columns, t.a.nnz - 1, 9000 + base, "colInd");
            check_bad_index(&t, t.columns, 8192, lowest, "colInd");
            check_bad_index(&t, t.columns, 20001, wide ? (int64_t)1 << 32 : INT32_MAX, "colInd");
            check_bad_index(&t, t.offsets, 0, base + 1, "rowOffsets");
            check_bad_index(&t, t.offsets, 9000, t.a.nnz + base - 1, "rowOffsets");
            check_bad_index(&t, t.offsets, 8192, 5, "rowOffsets");
            check_bad_index(&t, t.offsets, 8193, lowest, "rowOffsets");
            verify_spmm(&t);
            close_spmm(&t);
            free_buffers();
        }
    struct spmm_case t = small_case((struct spmm_options){0}),
                     coo = small_case((struct spmm_options){.format = ACL_SPARSE_FORMAT_COO});
    ((int32_t *)t.offsets)[1] = 3;
    assert_refused(t, INVALID, "rowOffsets[2] is 2, less than the 3 before it");
    check_bad_index(&coo, coo.offsets, 1, 2, "rowInd");
    close_spmm(&t);
    close_spmm(&coo);
}

static void a_fault_on_a_stream_comes_from_the_next_synchronize(void **state)
{
    for (int64_t rows = 3; rows <= 30000; rows *= 10000) {
        struct spmm_case t = open_spmm(banded_pattern(rows, 1), 2, (struct spmm_options){0});
        aclrtStream stream;
        assert_ok(aclrtCreateStream(&stream));
        assert_ok(aclsparseSetStream(t.handle, stream));
        ((int32_t *)t.columns)[1] = -1;
        assert_ok(call_spmm(&t));
        assert_fails(aclrtSynchronizeStream(stream), ACL_ERROR_INVALID_PARAM,
                     "aclsparseSpMM: colInd[1] is -1");
        assert_ok(aclrtDestroyStream(stream));
        assert_refused(t, INVALID, "was destroyed");
        close_spmm(&t);
    }
}

static void bad_descriptors(void **state)
{
    aclsparseSpMatDescr_t a = (void *)&a;
    aclsparseDnMatDescr_t d;
    const int64_t huge = (int64_t)1 << 40;
    assert_fails(aclsparseCreateCsr(NULL, 1, 1, 0, NULL, NULL, NULL, I32, I32, 0, ACL_FLOAT),
                 INVALID, "descr is NULL");
    assert_fails(aclsparseCreateCsr(&a, -1, 1, 0, NULL, NULL, NULL, I32, I32, 0, ACL_FLOAT),
                 INVALID, "rows is -1");
    assert_null(a);
    assert_fails(aclsparseCreateCsr(&a, 1, INT64_MAX, 0, NULL, NULL, NULL, I32, I32, 0, ACL_FLOAT),
                 INVALID, "cols is 9223372036854775807");
    assert_fails(aclsparseCreateCsr(&a, 1, 1, huge, NULL, NULL, NULL, I32, I32, 0, ACL_FLOAT),
                 INVALID, "needs 64-bit offsets");
    assert_fails(aclsparseCreateCsr(&a, 0, 1, 1, NULL, NULL, NULL, I32, I32, 0, ACL_FLOAT), INVALID,
                 "the matrix is 0 x 1");
    assert_fails(aclsparseCreateCsr(&a, 1, 1, 0, NULL, NULL, NULL, 1, I32, 0, ACL_FLOAT), INVALID,
                 "index type is 1");
    assert_fails(aclsparseCreateCsr(&a, 1, 1, 0, NULL, NULL, NULL, I32, I32, 2, ACL_FLOAT), INVALID,
                 "idxBase is 2");
    assert_fails(aclsparseCreateCsr(&a, 1, 1, 0, NULL, NULL, NULL, I32, I32, 0, ACL_STRING),
                 UNSUPPORTED, "type 13");
    assert_fails(aclsparseCreateDnMat(&d, 2, 3, 2, NULL, ACL_FLOAT, ROW), INVALID,
                 "ld is 2, less than the 3 columns");
    assert_fails(aclsparseCreateDnMat(&d, 3, 2, 2, NULL, ACL_FLOAT, ACL_SPARSE_ORDER_COL), INVALID,
                 "less than the 3 rows");
    assert_fails(aclsparseCreateDnMat(&d, huge, 1, huge, NULL, ACL_FLOAT, ROW), INVALID,
                 "reaches past");
    assert_fails(aclsparseCreateDnMat(&d, 1, 1, 1, NULL, ACL_FLOAT, 0), INVALID, "order is 0");
    assert_fails(aclsparseSpMatGetSize(NULL, NULL, NULL, NULL), INVALID, "descr is NULL");
}

static void accessors_give_back_what_was_given(void **state)
{
    struct spmm_case t = open_spmm(
        random_pattern(3, 4, 2), 5,
        (struct spmm_options){
            .type = ACL_BF16, .wide_offsets = true, .base = 1, .c_by_column = true, .padding = 4});
    int64_t rows, cols, count;
    void *offsets, *columns, *values;
    aclsparseIndexType_t offset_type, index_type;
    aclsparseIndexBase_t base;
    aclsparseFormat_t format;
    aclsparseOrder_t order;
    aclsparsePointerMode_t mode;
    aclDataType type;

    assert_ok(aclsparseCsrGet(t.mat_a, &rows, &cols, &count, &offsets, &columns, &values,
                              &offset_type, &index_type, &base, &type));
    assert_true(rows == 3 && cols == 4 && count == t.a.nnz && offsets == t.offsets &&
                columns == t.columns && values == t.values);
    assert_true(offset_type == ACL_SPARSE_INDEX_64I && index_type == I32 && base == 1 &&
                type == ACL_BF16);
    assert_ok(aclsparseSpMatGetFormat(t.mat_a, &format));
    assert_int_equal(format, ACL_SPARSE_FORMAT_CSR);
    assert_fails(aclsparseCooSetPointers(t.mat_a, NULL, NULL, NULL), INVALID,
                 "descr is CSR, not COO");
    assert_ok(aclsparseDnMatGet(t.mat_c, &rows, &cols, &count, &values, &type, &order));
    assert_true(rows == 3 && cols == 5 && count == 7 && values == t.c.data &&
                order == ACL_SPARSE_ORDER_COL);
    assert_fails(aclsparseSetPointerMode(t.handle, 2), INVALID, "mode is 2");
    assert_ok(aclsparseGetPointerMode(t.handle, &mode));
    assert_int_equal(mode, ACL_SPARSE_POINTER_MODE_HOST);
    assert_string_equal(aclsparseGetErrorName(UNSUPPORTED), "ACL_SPARSE_STATUS_NOT_SUPPORTED");
    close_spmm(&t);
}

static void strict_mode_refuses_what_the_npu_lacks(void **state)
{
    const struct {
        struct spmm_options options;
        const char *text;
    } cases[] = {
        {{.format = ACL_SPARSE_FORMAT_COO}, "is COO"},
        {{.format = ACL_SPARSE_FORMAT_CSC}, "is CSC"},
        {{.wide_offsets = true}, "64-bit"},
        {{.wide_columns = true}, "64-bit"},
        {{.base = 1}, "base 1"},
        {{.alg = ACL_SPARSE_SPMM_CSR_ALG2}, "alg is 3"},
        {{.transpose_a = true}, "opA"},
        {{.type = ACL_DOUBLE}, "ACL_DOUBLE"},
        {{.type = ACL_BF16}, "ACL_BF16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_strict(false);
        struct spmm_case t = small_case(cases[i].options);
        set_strict(true);
        assert_every_phase_refuses(t, UNSUPPORTED, cases[i].text);
        close_spmm(&t);
    }
    struct spmm_case t = small_case((struct spmm_options){0});
    assert_refuses_with(op_b, ACL_SPARSE_OP_CONJUGATE_TRANSPOSE, UNSUPPORTED, "opB");
    close_spmm(&t);
}

static void strict_mode_wants_device_memory_and_preprocess(void **state)
{
    struct spmm_case t = small_case((struct spmm_options){0});
    void **arrays[] = {&t.offsets, &t.columns, &t.values, &t.b.data, &t.c.data, &t.plan};
    const size_t sizes[] = {12, 8, 8, 16, 16, t.plan_bytes};
    void *got = buffer(16, 1), *want = buffer_of(t.c.data, 16, 1);
    aclsparseDnMatSetValues(t.mat_c, want);
    assert_ok(call_spmm(&t));
    set_strict(true);
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        const void *host = *arrays[i];
        assert_fails(call_spmm(&t), INVALID, "is not memory from aclrtMalloc");
        assert_ok(aclrtMalloc(arrays[i], sizes[i], 0));
        assert_ok(aclrtMemcpy(*arrays[i], sizes[i], host, sizes[i], ACL_MEMCPY_HOST_TO_DEVICE));
        assert_ok(aclsparseCsrSetPointers(t.mat_a, t.offsets, t.columns, t.values));
        assert_ok(aclsparseDnMatSetValues(t.mat_b, t.b.data));
        assert_ok(aclsparseDnMatSetValues(t.mat_c, t.c.data));
    }
    assert_fails(call_spmm(&t), INVALID, "call aclsparseSpMMPreprocess first");
    assert_ok(preprocess_spmm(&t));
    assert_ok(call_spmm(&t));
    assert_ok(aclrtMemcpy(got, 16, t.c.data, 16, ACL_MEMCPY_DEVICE_TO_HOST));
    assert_memory_equal(got, want, 16);
    assert_ok(aclrtMemset(t.plan, t.plan_bytes, 0, t.plan_bytes));
    assert_fails(call_spmm(&t), INVALID, "call aclsparseSpMMPreprocess first");
    assert_ok(aclsparseSetPointerMode(t.handle, ACL_SPARSE_POINTER_MODE_DEVICE));
    assert_fails(call_spmm(&t), INVALID, "alpha is not memory from aclrtMalloc");
    assert_ok(aclsparseDnMatSetValues(t.mat_b, (float *)t.b.data + 1));
    assert_fails(call_spmm(&t), INVALID, "op(matB) needs 16 bytes, but its block has 12");
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        assert_ok(aclrtFree(*arrays[i]));
    close_spmm(&t);
}

static bool multiply_or_leave_c(void *context)
{
    struct spmm_case *t = context;
    fill_dense(&t->c, 777);
    const bool done = (t->options.unplanned || preprocess_spmm(t) == 0) && call_spmm(t) == 0;
    for (int64_t i = 0; i < t->c.rows; i++)
        assert_int_equal(element(&t->c, i, 0) == 777, !done);
    return done;
}

static void running_out_of_memory_leaves_c_alone(void **state)
{
    for (int bits = 0; bits < 4; bits++) {
        struct spmm_case t =
            open_spmm(lopsided_pattern(700, 300, 9, 5000), 40,
                      (struct spmm_options){
                          .unplanned = bits & 1, .transpose_a = bits & 2, .b_by_column = true});
        if (!(bits & 1)) /* The descriptor keeps a record of its buffer. */
            assert_ok(preprocess_spmm(&t));
        fail_each_allocation(multiply_or_leave_c, &t);
        verify_spmm(&t);
        close_spmm(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bad_arguments),
        TEST(missing_misaligned_and_overlapping_arrays),
        TEST(bad_indices_and_offsets_are_named),
        TEST(a_fault_on_a_stream_comes_from_the_next_synchronize),
        TEST(bad_descriptors),
        TEST(accessors_give_back_what_was_given),
        TEST(strict_mode_refuses_what_the_npu_lacks),
        TEST(strict_mode_wants_device_memory_and_preprocess),
        TEST(running_out_of_memory_leaves_c_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
