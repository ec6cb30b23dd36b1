/* Sparse descriptors of every format, with hostile indices and sizes. The operators must agree on
 * whether one is valid, and SpMM must then agree with SpMV and with the dense form. */
#include <string.h>

#include "acl/acl.h"
#include "cann_ops_sparse.h"
#include "input.h"

static const aclsparseOperation_t as_is = ACL_SPARSE_OP_NON_TRANSPOSE;
static const float one = 1, zero = 0;
static aclsparseHandle_t handle;

struct indexing {
    aclsparseIndexType_t type;
    int base;
    bool hostile;
};

/* Offsets that rise to `limit` in multiples of `step`, or for a step of 0 indices below it. */
static void *index_array(struct indexing how, int64_t count, int64_t limit, int64_t step)
{
    const bool wide = how.type == ACL_SPARSE_INDEX_64I;
    void *indices = array(count, wide ? 8 : 4);
    for (int64_t i = 0, offset = 0; i < count; i++) {
        offset = i == count - 1 ? limit : i ? offset + step * choose(6) : 0;
        int64_t x =
            how.base + (step ? (offset < limit ? offset : limit) : choose(limit ? (int)limit : 1));
        if (how.hostile && choose(16) == 15)
            x = hostile_number();
        memcpy((char *)indices + i * (wide ? 8 : 4), &x, wide ? 8 : 4);
    }
    return indices;
}

static aclsparseSpMatDescr_t sparse_matrix(int64_t m, int64_t k)
{
    const aclsparseIndexBase_t base = (aclsparseIndexBase_t)choose(2);
    const bool hostile = choose(2);
    const struct indexing outer = {choose(2) ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I,
                                   (int)base, hostile};
    const struct indexing inner = {choose(2) ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I,
                                   (int)base, hostile};
    const int64_t count = choose(60), r = m % 3 ? 1 + (m % 2 == 0) : 3, c = k % 4 ? 1 : 4,
                  slice = 1 + choose(9);
    const int format = choose(5);
    float *values = filled_matrix(ACL_FLOAT, count,
                                  format == 3   ? r * c
                                  : format == 4 ? slice
                                                : 1)
                        .data;
    aclsparseSpMatDescr_t a = NULL;

    if (format == 0)
        aclsparseCreateCsr(&a, m, k, count, index_array(outer, m + 1, count, 1),
                           index_array(inner, count, k, 0), values, outer.type, inner.type, base,
                           ACL_FLOAT);
    else if (format == 1)
        aclsparseCreateCsc(&a, m, k, count, index_array(outer, k + 1, count, 1),
                           index_array(inner, count, m, 0), values, outer.type, inner.type, base,
                           ACL_FLOAT);
    else if (format == 2)
        aclsparseCreateCoo(&a, m, k, count, index_array(inner, count, m, 0),
                           index_array(inner, count, k, 0), values, inner.type, base, ACL_FLOAT);
    else if (format == 3)
        aclsparseCreateBsr(&a, m / r, k / c, count, r, c, index_array(outer, m / r + 1, count, 1),
                           index_array(inner, count, k / c, 0), values, outer.type, inner.type,
                           base, ACL_FLOAT,
                           choose(2) ? ACL_SPARSE_ORDER_ROW : ACL_SPARSE_ORDER_COL);
    else
        aclsparseCreateSlicedEll(
            &a, m, k, count * slice, count * slice, slice,
            index_array(outer, (m + slice - 1) / slice + 1, count * slice, slice),
            index_array(inner, count * slice, k, 0), values, outer.type, inner.type, base,
            ACL_FLOAT);
    return a;
}

static aclsparseDnMatDescr_t describe(xishu_dense d)
{
    aclsparseDnMatDescr_t descr;
    EXPECT(aclsparseCreateDnMat(&descr, d.rows, d.cols, d.cols ? d.cols : 1, d.data, d.type,
                                ACL_SPARSE_ORDER_ROW) == 0);
    return descr;
}

static bool to_dense(aclsparseSpMatDescr_t a, xishu_dense out)
{
    aclsparseDnMatDescr_t descr = describe(out);
    const bool valid = aclsparseSparseToDense(handle, a, descr, 0, NULL) == 0;
    aclsparseDestroyDnMat(descr);
    return valid;
}

static bool spmm(aclsparseOperation_t op, aclsparseSpMatDescr_t a, xishu_dense b, xishu_dense c)
{
    aclsparseDnMatDescr_t mat_b = describe(b), mat_c = describe(c);
    size_t bytes;
    EXPECT(aclsparseSpMMGetBufferSize(handle, op, as_is, &one, a, mat_b, &zero, mat_c, ACL_FLOAT, 0,
                                      &bytes) == 0);
    void *plan = array((int64_t)bytes, 1);
    if (choose(2))
        aclsparseSpMMPreprocess(handle, op, as_is, &one, a, mat_b, &zero, mat_c, ACL_FLOAT, 0,
                                plan);
    const bool valid =
        aclsparseSpMM(handle, op, as_is, &one, a, mat_b, &zero, mat_c, ACL_FLOAT, 0, plan) == 0;
    aclsparseDestroyDnMat(mat_b);
    aclsparseDestroyDnMat(mat_c);
    return valid;
}

static bool spmv(aclsparseOperation_t op, aclsparseSpMatDescr_t a, xishu_dense x, xishu_dense y)
{
    aclsparseDnVecDescr_t vec_x, vec_y;
    size_t bytes;
    EXPECT(aclsparseCreateDnVec(&vec_x, x.rows, x.data, ACL_FLOAT) == 0);
    EXPECT(aclsparseCreateDnVec(&vec_y, y.rows, y.data, ACL_FLOAT) == 0);
    EXPECT(aclsparseSpMVGetBufferSize(handle, op, &one, a, vec_x, &zero, vec_y, ACL_FLOAT, 0,
                                      &bytes) == 0);
    void *plan = array((int64_t)bytes, 1);
    if (choose(2))
        aclsparseSpMVPreprocess(handle, op, &one, a, vec_x, &zero, vec_y, ACL_FLOAT, 0, plan);
    const bool valid =
        aclsparseSpMV(handle, op, &one, a, vec_x, &zero, vec_y, ACL_FLOAT, 0, plan) == 0;
    aclsparseDestroyDnVec(vec_x);
    aclsparseDestroyDnVec(vec_y);
    return valid;
}

static bool sddmm(aclsparseSpMatDescr_t c, int64_t m, int64_t k)
{
    const int64_t width = 1 + choose(20);
    aclsparseDnMatDescr_t x = describe(filled_matrix(ACL_FLOAT, m, width)),
                          y = describe(filled_matrix(ACL_FLOAT, width, k));
    size_t bytes;
    EXPECT(aclsparseSDDMMGetBufferSize(handle, as_is, as_is, &one, x, y, &zero, c, ACL_FLOAT, 0,
                                       &bytes) == 0);
    void *plan = array((int64_t)bytes, 1);
    if (choose(2))
        aclsparseSDDMMPreprocess(handle, as_is, as_is, &one, x, y, &zero, c, ACL_FLOAT, 0, plan);
    const bool valid =
        aclsparseSDDMM(handle, as_is, as_is, &one, x, y, &zero, c, ACL_FLOAT, 0, plan) == 0;
    aclsparseDestroyDnMat(x);
    aclsparseDestroyDnMat(y);
    return valid;
}

/* The symbolic phase of A * A', which is where the indices are read. */
static bool spgemm(aclsparseSpMatDescr_t a, int64_t m)
{
    const aclsparseOperation_t op = ACL_SPARSE_OP_TRANSPOSE;
    aclsparseSpMatDescr_t c;
    aclsparseSpGEMMDescr_t descr;
    size_t bytes;
    EXPECT(aclsparseCreateCsr(&c, m, m, 0, NULL, NULL, NULL, ACL_SPARSE_INDEX_32I,
                              ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT) == 0);
    EXPECT(aclsparseSpGEMMCreateDescr(&descr) == 0);
    aclsparseSpGEMMWorkEstimation(handle, as_is, op, &one, a, a, &zero, c, ACL_FLOAT, 0, descr,
                                  &bytes, NULL);
    aclsparseSpGEMMWorkEstimation(handle, as_is, op, &one, a, a, &zero, c, ACL_FLOAT, 0, descr,
                                  &bytes, array((int64_t)bytes, 1));
    aclsparseSpGEMMCompute(handle, as_is, op, &one, a, a, &zero, c, ACL_FLOAT, 0, descr, &bytes,
                           NULL);
    const bool valid = aclsparseSpGEMMCompute(handle, as_is, op, &one, a, a, &zero, c, ACL_FLOAT, 0,
                                              descr, &bytes, array((int64_t)bytes, 1)) == 0;
    aclsparseSpGEMMDestroyDescr(descr);
    aclsparseDestroySpMat(c);
    return valid;
}

static void expect_product(xishu_dense a, xishu_dense b, xishu_dense c, bool valid)
{
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t j = 0; j < c.cols; j++) {
            float sum = 0;
            for (int64_t p = 0; valid && p < b.rows; p++)
                sum += ((float *)a.data)[i * a.row_stride + p * a.col_stride] *
                       ((float *)b.data)[p * b.cols + j];
            EXPECT(((float *)c.data)[i * c.cols + j] == sum);
        }
}

/* Without arrays: only the sizes can be wrong, and none may overflow. */
static void hostile_sizes(void)
{
    const int64_t m = hostile_number(), k = hostile_number(), n = hostile_number(),
                  nnz = hostile_number(), block = hostile_number();
    const aclsparseIndexType_t wide = ACL_SPARSE_INDEX_64I;
    const aclDataType type = (aclDataType)choose(28);
    aclsparseSpMatDescr_t a = NULL;
    aclsparseDnMatDescr_t b = NULL, c = NULL;
    size_t bytes;
    if (choose(2))
        aclsparseCreateCsr(&a, m, k, nnz, NULL, NULL, NULL, wide, wide, 0, type);
    else
        aclsparseCreateBsr(&a, m, k, nnz, block, block, NULL, NULL, NULL, wide, wide, 0, type,
                           ACL_SPARSE_ORDER_ROW);
    aclsparseCreateDnMat(&b, k, n, choose(2) ? n : hostile_number(), NULL, type,
                         ACL_SPARSE_ORDER_ROW);
    aclsparseCreateDnMat(&c, m, n, choose(2) ? m : hostile_number(), NULL, type,
                         ACL_SPARSE_ORDER_COL);
    aclsparseCsrSetStridedBatch(a, 1 + choose(2) * (int)(uint16_t)block, hostile_number(),
                                hostile_number());
    aclsparseDnMatSetStridedBatch(c, 1 + choose(2) * (int)(uint16_t)block, hostile_number());
    EXPECT(aclsparseSpMMGetBufferSize(handle, as_is, as_is, &one, a, b, &zero, c, type, 0,
                                      &bytes) != 0 ||
           (int64_t)bytes > 0);
    aclsparseDestroySpMat(a);
    aclsparseDestroyDnMat(b);
    aclsparseDestroyDnMat(c);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    start_input(data, size);
    EXPECT(handle || aclsparseCreate(&handle) == 0);
    if (choose(8) == 7) {
        hostile_sizes();
        return 0;
    }
    const int64_t m = 1 + choose(24), k = 1 + choose(24), n = 1 + choose(40);
    const aclsparseOperation_t op = (aclsparseOperation_t)choose(2);
    aclsparseSpMatDescr_t a = sparse_matrix(m, k);
    if (!a)
        return 0;
    if (choose(2))
        xishu_declare_constant_values(a);

    const xishu_dense dense = matrix(ACL_FLOAT, m, k),
                      seen = op ? xishu_col_major(dense.data, ACL_FLOAT, k, m) : dense;
    const xishu_dense b = filled_matrix(ACL_FLOAT, seen.cols, n),
                      c = matrix(ACL_FLOAT, seen.rows, n);
    const xishu_dense x = filled_matrix(ACL_FLOAT, seen.cols, 1),
                      y = matrix(ACL_FLOAT, seen.rows, 1);
    const bool valid = to_dense(a, dense);
    EXPECT(spmm(op, a, b, c) == valid);
    EXPECT(spmv(op, a, x, y) == valid);
    EXPECT(spgemm(a, m) == valid);
    EXPECT(sddmm(a, m, k) == valid);
    expect_product(seen, b, c, valid);
    expect_product(seen, x, y, valid);
    aclsparseDestroySpMat(a);
    return 0;
}
