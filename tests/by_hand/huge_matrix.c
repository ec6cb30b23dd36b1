/* SpMM with more than 2^31 entries. It takes 11 GB, so it is run by hand:
 *     cmake --build build/release --target huge_matrix && build/release/bin/huge_matrix */
#include <sys/mman.h>

#include "support/support.h"

enum { ROW_LENGTH = 1000, ROWS = 2150000, COLS = 4096, WIDTH = 8 };
static const int64_t nnz = (int64_t)ROWS * ROW_LENGTH;
_Static_assert((int64_t)ROWS *ROW_LENGTH > INT32_MAX, "the matrix must be huge");

struct problem {
    int64_t *offsets;
    int32_t *columns, *c, *expected;
    int8_t *values, *b;
};

/* Entries follow from their whole position, so one that wraps at 2^31 gives another answer. */
static struct problem make_problem(void)
{
    const struct problem p = {
        .offsets = buffer(ROWS + 1, sizeof *p.offsets),
        .columns = buffer(nnz, sizeof *p.columns),
        .values = buffer(nnz, 1),
        .b = small_integers((int64_t)COLS * WIDTH, ACL_INT8),
        .c = buffer((int64_t)ROWS * WIDTH, sizeof *p.c),
        .expected = buffer((int64_t)ROWS * WIDTH, sizeof *p.expected),
    };
    for (int64_t i = 0, e = 0; i < ROWS; i++) {
        for (int k = 0; k < ROW_LENGTH; k++, e++) {
            const uint64_t hash = (uint64_t)e * 0x9e3779b97f4a7c15;
            p.columns[e] = (int32_t)((hash >> 40) % COLS);
            p.values[e] = (int8_t)(hash >> 56);
            for (int j = 0; j < WIDTH; j++)
                p.expected[i * WIDTH + j] += p.values[e] * p.b[p.columns[e] * WIDTH + j];
        }
        p.offsets[i + 1] = e;
    }
    return p;
}

static void multiply_by_descriptors(const struct problem *p)
{
    const int32_t alpha = 1, beta = 0;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t b, c;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateCsr(&a, ROWS, COLS, nnz, p->offsets, p->columns, p->values,
                                 ACL_SPARSE_INDEX_64I, ACL_SPARSE_INDEX_32I,
                                 ACL_SPARSE_INDEX_BASE_ZERO, ACL_INT8));
    assert_ok(aclsparseCreateDnMat(&b, COLS, WIDTH, WIDTH, p->b, ACL_INT8, ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseCreateDnMat(&c, ROWS, WIDTH, WIDTH, p->c, ACL_INT32, ACL_SPARSE_ORDER_ROW));

    /* With no Preprocess the buffer is never written, and so needs no memory behind it. */
    const aclsparseOperation_t as_is = ACL_SPARSE_OP_NON_TRANSPOSE;
    const aclsparseSpMMAlg_t alg = ACL_SPARSE_SPMM_ALG_DEFAULT;
    size_t bytes;
    assert_ok(aclsparseSpMMGetBufferSize(handle, as_is, as_is, &alpha, a, b, &beta, c, ACL_INT32,
                                         alg, &bytes));
    void *unused = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(unused != MAP_FAILED);
    assert_ok(aclsparseSpMM(handle, as_is, as_is, &alpha, a, b, &beta, c, ACL_INT32, alg, unused));
    assert_ok(munmap(unused, bytes));
    assert_ok(aclsparseDestroySpMat(a));
    assert_ok(aclsparseDestroyDnMat(b));
    assert_ok(aclsparseDestroyDnMat(c));
    assert_ok(aclsparseDestroy(handle));
}

static void multiply_by_matrix(const struct problem *p)
{
    const xishu_arrays arrays = {.format = XISHU_FORMAT_CSR,
                                 .rows = ROWS,
                                 .cols = COLS,
                                 .outer = p->offsets,
                                 .inner = p->columns,
                                 .values = p->values,
                                 .outer_count = ROWS + 1,
                                 .inner_count = nnz,
                                 .nnz = nnz,
                                 .outer_type = ACL_INT64,
                                 .inner_type = ACL_INT32,
                                 .value_type = ACL_INT8};
    const xishu_dense b = xishu_row_major(p->b, ACL_INT8, COLS, WIDTH),
                      c = xishu_row_major(p->c, ACL_INT32, ROWS, WIDTH);
    xishu_matrix *a;
    assert_ok(xishu_matrix_from_arrays(&arrays, XISHU_ARRAYS_BORROW, &a));
    assert_ok(xishu_spmm(1, a, &b, 0, &c));
    xishu_matrix_free(a);
}

static void both_interfaces_multiply_past_2_to_the_31_entries(void **state)
{
    const struct problem p = make_problem();
    const size_t bytes = sizeof *p.c * ROWS * WIDTH;
    multiply_by_descriptors(&p);
    assert_true(memcmp(p.c, p.expected, bytes) == 0);
    memset(p.c, 0, bytes);
    multiply_by_matrix(&p);
    assert_true(memcmp(p.c, p.expected, bytes) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(both_interfaces_multiply_past_2_to_the_31_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
