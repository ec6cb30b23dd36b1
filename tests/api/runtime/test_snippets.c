/* The manual's C blocks, each among the variables that it takes for granted. See snippets.cmake. */
#include <unistd.h>

#include "support/support.h"

static const int32_t upper_offsets[] = {0, 2, 3}, upper_columns[] = {0, 1, 1};
static const float upper_values[] = {1, 2, 3};

/* [[1, 2], [0, 3]], in the corner of a larger matrix if `size` is above 2. */
static xishu_matrix *upper(int64_t size)
{
    xishu_matrix *a;
    assert_ok(xishu_matrix_from_coo(size, size, 3, (int32_t[]){0, 0, 1}, upper_columns,
                                    upper_values, ACL_INT32, ACL_FLOAT, &a));
    return a;
}

static void *filled(int64_t count, aclDataType type, double x)
{
    void *array = buffer(count, size_of(type));
    for (int64_t i = 0; i < count; i++)
        put(array, type, i, x);
    return array;
}

static void assert_values_and_free(xishu_matrix *a, int64_t count, const float *expected)
{
    assert_int_equal(xishu_matrix_nnz(a), count);
    assert_memory_equal(xishu_matrix_values(a), expected, count * sizeof *expected);
    xishu_matrix_free(a);
}

static void readme(void **state)
{
    float *features = filled(256, ACL_FLOAT, 1), *result = filled(256, ACL_FLOAT, NAN);
    char folder[] = "snippets-XXXXXX";
    assert_ok(!mkdtemp(folder) || chdir(folder));
    xishu_matrix *saved = upper(2);
    assert_ok(xishu_write_matrix("graph.mtx.gz", saved, NULL, NULL));
    xishu_matrix_free(saved);
#include "snippets/README_1.inc"
    assert_ok(unlink("graph.mtx.gz") || chdir("..") || rmdir(folder));
    assert_true(result[0] == 3 && result[255] == 3);
}

static void attention(void **state)
{
    const int64_t n = 2, nnz = 3;
    xishu_matrix *graph = upper(n);
    float *s = filled(n * 8, ACL_FLOAT, 1), *t = filled(n * 8, ACL_FLOAT, 2),
          *e = filled(nnz * 8, ACL_FLOAT, NAN), *x = filled(n * 64, ACL_FLOAT, 4),
          *y = filled(n * 64, ACL_FLOAT, NAN);
    x[0] = 8;
#include "snippets/attention_1.inc"
    assert_true(e[0] == 0.5F && y[0] == 6 && y[127] == 4);
    xishu_matrix_free(graph);
}

static void csr_block(void **state)
{
    const xishu_dense indices = xishu_row_major((int64_t[]){1000, 40000}, ACL_INT64, 1, 2),
                      offsets = xishu_row_major(&(int64_t){0}, ACL_INT64, 1, 1),
                      rows = xishu_row_major(filled(512, ACL_FLOAT, 3), ACL_FLOAT, 1, 512),
                      grad_out = xishu_row_major(filled(512, ACL_FLOAT, 4), ACL_FLOAT, 1, 512);
    const double learning_rate = 0.25;
#include "snippets/csr-block_1.inc"
#include "snippets/csr-block_2.inc"
    assert_ok(xishu_block_retrieve(&table, &indices, &rows));
    assert_true(element(&rows, 0, 511) == 2);
    free(g.dense.indices);
    free(g.dense.values);
    free(table.dense.data);
    free(table.meta);
}

static void dense(void **state)
{
    const int64_t batch = 2, width = 3, units = 4;
    void *inputs = filled(batch * width, ACL_BF16, 2),
         *weights = filled(width * units, ACL_BF16, 5), *bias = filled(units, ACL_FLOAT, 1),
         *outputs = filled(batch * units, ACL_BF16, NAN);
#include "snippets/dense_1.inc"
    assert_true(element(&y, 1, 3) == 31);
}

static void formats(void **state)
{
    xishu_matrix *a = upper(6), *dok;
#include "snippets/formats_1.inc"
    assert_values_and_free(blocks, 36, (float[36]){1, 2, [7] = 3});
#include "snippets/formats_2.inc"
    xishu_matrix *edited;
    assert_ok(xishu_matrix_convert(dok, XISHU_FORMAT_CSR, NULL, &edited));
    assert_values_and_free(edited, 3, (float[]){2, 3, 2});
    xishu_matrix_free(dok);
    xishu_matrix_free(a);
}

static void masked_top_k(void **state)
{
    xishu_matrix *a = upper(2), *known = a;
#include "snippets/spgemm_1.inc"
    assert_values_and_free(similar, 1, (float[]){6});
    xishu_matrix_free(transposed);
    xishu_matrix_free(a);
}

#include "snippets/spgemm_2.inc"

static void custom_semiring(void **state)
{
    xishu_matrix *a = upper(2), *gaps;
    assert_ok(xishu_spgemm(a, a, &largest_gap, &gaps));
    assert_values_and_free(gaps, 3, (float[]){0, 1, 0});
    xishu_matrix_free(a);
}

static void spgemm_in_phases(void **state)
{
    int64_t m = 2, n = 2, nnz;
    const float alpha = 1, beta = 0;
    const aclsparseOperation_t opA = ACL_SPARSE_OP_NON_TRANSPOSE, opB = opA;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a, c;
    aclsparseSpGEMMDescr_t descr;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateCsr(&a, m, n, 3, (void *)upper_offsets, (void *)upper_columns,
                                 (void *)upper_values, ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                                 ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));
    aclsparseSpMatDescr_t b = a;
#include "snippets/spgemm_3.inc"
    assert_memory_equal(values, ((float[]){1, 8, 9}), 3 * sizeof *values);
    void *const blocks[] = {buffer1, buffer2, offsets, columns, values};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
    assert_ok(aclsparseDestroySpMat(a));
    assert_ok(aclsparseDestroySpMat(c));
    assert_ok(aclsparseDestroy(handle));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(readme),  TEST(attention),    TEST(csr_block),       TEST(dense),
        TEST(formats), TEST(masked_top_k), TEST(custom_semiring), TEST(spgemm_in_phases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
