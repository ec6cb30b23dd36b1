/* A small fp32 case of every kernel, for Oclgrind to count. After each, a line gives its name and
 * the fewest bytes that it could move. The process is short, so nothing is freed. */
#include <stdio.h>

#include "aclnnop/aclnn_zero.h"
#include "cann_ops_sparse.h"
#include "entrants.h"
#include "xishu.h"

enum { WORD = 4 }; /* A value or an index. */

static void end_case(const char *name, int64_t least_words)
{
    printf("case\t%s\t%g\n", name, (double)(least_words * WORD));
}

/* What has run since the last case is not to be counted. */
static void start_case(void)
{
    puts("start");
}

static void run(struct entrant entrant)
{
    entrant.side.run(entrant.side.context);
}

/* Row 0 is full, so it is split and every row of B is needed. */
static struct pattern graph(void)
{
    enum { VERTICES = 512, DEGREE = 16 };
    struct pattern a = {"",
                        VERTICES,
                        VERTICES,
                        0,
                        allocate(VERTICES + 1, WORD),
                        allocate((int64_t)VERTICES * (DEGREE + 1), WORD)};
    for (int32_t i = 0; i < VERTICES; a.offsets[++i] = a.nnz)
        for (int32_t step = i ? VERTICES / DEGREE : 1, j = 0; j < VERTICES; j += step)
            a.columns[a.nnz++] = j + (int32_t)(random_bits() % (uint64_t)step);
    return a;
}

static void count_spmm(const struct pattern *a, int64_t n, const char *name)
{
    const int64_t indices = a->rows + 1 + a->nnz;
    const struct entrant call = enter_xishu_spmm(&(struct problem){
        a->rows, n, a->cols, small_integers(a->nnz), small_integers(a->cols * n), .pattern = a});
    if (n == 1)
        end_case("Preprocess, 16 entries a row", indices);
    start_case();
    run(call);
    end_case(name, indices + a->nnz + (a->rows + a->cols) * n);
}

static void count_sddmm(const struct pattern *a, int64_t k, const char *name)
{
    const float one = 1, zero = 0;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t out;
    aclsparseDnMatDescr_t x, y;
    size_t bytes;
    require(aclsparseCreate(&handle));
    require(aclsparseCreateCsr(
        &out, a->rows, a->cols, a->nnz, on_device(a->offsets, a->rows + 1, WORD),
        on_device(a->columns, a->nnz, WORD), on_device(NULL, a->nnz, WORD), ACL_SPARSE_INDEX_32I,
        ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));
    require(aclsparseCreateDnMat(&x, a->rows, k, k,
                                 on_device(small_integers(a->rows * k), a->rows * k, WORD),
                                 ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    require(aclsparseCreateDnMat(&y, a->cols, k, k,
                                 on_device(small_integers(a->cols * k), a->cols * k, WORD),
                                 ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
#define SDDMM                                                                                      \
    handle, ACL_SPARSE_OP_NON_TRANSPOSE, ACL_SPARSE_OP_TRANSPOSE, &one, x, y, &zero, out,          \
        ACL_FLOAT, 0
    require(aclsparseSDDMMGetBufferSize(SDDMM, &bytes));
    void *plan = on_device(NULL, 1, bytes);
    require(aclsparseSDDMMPreprocess(SDDMM, plan));
    start_case();
    require(aclsparseSDDMM(SDDMM, plan));
#undef SDDMM
    end_case(name, a->rows + 1 + 2 * (int64_t)a->nnz + (a->rows + a->cols) * k);
}

static void count_gemm(int64_t m, int64_t n, int64_t k, xishu_schedule schedule, const char *name)
{
    require(xishu_set_gemm_schedule(schedule));
    run(enter_xishu_gemm(
        &(struct problem){m, n, k, .left = small_integers(m * k), .right = small_integers(k * n)}));
    end_case(name, m * k + k * n + m * n);
}

static int32_t *scrambled(int32_t count)
{
    int32_t *indices = allocate(count, WORD);
    for (int32_t i = 0; i < count; i++)
        indices[i] = i * 37 % count; /* Each once, since `count` is a power of two. */
    return indices;
}

static void count_gather(int32_t count)
{
    run(enter_xishu_gather(&(struct problem){count, 1, count, .right = small_integers(count),
                                             .indices = scrambled(count)}));
    end_case("Gather", 3 * (int64_t)count);
}

static void count_zero(int64_t count)
{
    uint64_t bytes;
    aclOpExecutor *executor;
    aclTensor *every_other = aclCreateTensor(&count, 1, ACL_FLOAT, (int64_t[]){2}, 0, ACL_FORMAT_ND,
                                             NULL, 0, on_device(NULL, 2 * count, WORD));
    require(aclnnInplaceZeroGetWorkspaceSize(every_other, &bytes, &executor));
    require(aclnnInplaceZero(NULL, 0, executor, NULL));
    end_case("InplaceZero, strided", count);
}

/* The first half of its rows is dense, and each of the others has one value. */
static xishu_block_tensor table_on_device(int64_t rows, int64_t width)
{
    float *values = allocate(rows * width, WORD);
    for (int64_t i = 0; i < rows * width; i++)
        values[i] = i < rows * width / 2 || i % width == 0 ? 1 : 0;
    const xishu_dense whole = xishu_row_major(values, ACL_FLOAT, rows, width);
    xishu_block_builder *builder;
    xishu_block_info info;
    require(xishu_block_builder_from_dense(&(xishu_block_shape){2, 1, rows, width}, &whole, NULL,
                                           &builder));
    require(xishu_block_builder_describe(builder, &info));
    xishu_block_tensor t = {
        xishu_row_major(allocate(info.dense_rows * width, WORD), ACL_FLOAT, info.dense_rows, width),
        allocate(info.scattered_values, WORD), info.scattered_values, allocate(info.meta_bytes, 1),
        info.meta_bytes};
    require(xishu_block_builder_write(builder, &t));
    t.dense.data = on_device(t.dense.data, info.dense_rows * width, WORD);
    t.scattered = on_device(t.scattered, t.scattered_values, WORD);
    t.meta = on_device(t.meta, t.meta_bytes, 1);
    return t;
}

static void count_table(int64_t rows, int64_t width)
{
    const xishu_block_tensor t = table_on_device(rows, width);
    const xishu_dense indices = xishu_row_major(on_device(scrambled((int32_t)rows), rows, WORD),
                                                ACL_INT32, rows, 1),
                      weights = xishu_row_major(
                          on_device(small_integers(width * width), width * width, WORD), ACL_FLOAT,
                          width, width),
                      out = xishu_row_major(on_device(NULL, rows * width, WORD), ACL_FLOAT, rows,
                                            width);
    const int64_t least =
        rows + t.meta_bytes / WORD + t.dense.rows * width + t.scattered_values + rows * width;
    require(xishu_block_retrieve(&t, &indices, &out));
    end_case("CSR-Block retrieve, half its rows dense", least);
    require(xishu_block_retrieve_mm(&t, &indices, &weights, NULL, XISHU_ACTIVATION_NONE, &out));
    end_case("CSR-Block retrieve_mm", least + width * width);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* Oclgrind's lines come in between. */
    require(xishu_set_device("opencl"));
    const struct pattern a = graph();
    count_spmm(&a, 1, "SpMV");
    count_spmm(&a, 32, "SpMM, width 32");
    count_spmm(&a, 7, "SpMM, width 7");
    count_sddmm(&a, 16, "SDDMM, width 16");
    count_gather(4096);
    count_gemm(256, 128, 64, XISHU_SCHEDULE_SLICED_K, "GEMM 256 × 128 × 64");
    count_gemm(64, 64, 512, XISHU_SCHEDULE_SPLIT_K, "GEMM 64 × 64 × 512, split-K");
    count_zero(4096);
    count_table(256, 64);
    return 0;
}
