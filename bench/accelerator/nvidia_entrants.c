/* cuSPARSE and cuBLAS. This file is built only where the CUDA toolkit is installed. */
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusparse.h>
#include <stdio.h>
#include <string.h>

#include "entrants.h"
#include "xishu.h"

/* All three libraries give 0 for success. */
#define REQUIRE_CUDA(call) require_cuda((int)(call), #call)

enum { RESULT, LEFT, RIGHT, OFFSETS, INDICES, PLAN, BLOCKS };

static const float one = 1, zero = 0;
static cusparseHandle_t sparse;
static cublasHandle_t blas;

struct call {
    int m, n, k;
    void *blocks[BLOCKS];
    cusparseSpMMAlg_t algorithm;
    cusparseSpMatDescr_t a;
    cusparseDnMatDescr_t b, c;
    cusparseSpVecDescr_t x;
    cusparseDnVecDescr_t y;
};

static void require_cuda(int status, const char *call)
{
    if (status != 0)
        die("%s gave status %d", call, status);
}

static void record_number(const char *peer, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    record_version(peer, text);
}

bool start_nvidia_peers(void)
{
    xishu_device_info chosen;
    int count = 0, version;
    require(xishu_get_device(&chosen));
    if (!chosen.is_gpu || cudaGetDeviceCount(&count) != cudaSuccess)
        return false;
    for (int i = 0; i < count; i++) {
        struct cudaDeviceProp device;
        REQUIRE_CUDA(cudaGetDeviceProperties(&device, i));
        if (strcmp(device.name, chosen.model) != 0)
            continue;
        REQUIRE_CUDA(cudaSetDevice(i));
        REQUIRE_CUDA(cusparseCreate(&sparse));
        REQUIRE_CUDA(cublasCreate(&blas));
        REQUIRE_CUDA(cusparseGetVersion(sparse, &version));
        record_number("cuSPARSE", version);
        REQUIRE_CUDA(cublasGetVersion(blas, &version));
        record_number("cuBLAS", version);
        return true;
    }
    return false;
}

static void *sent(const void *from, int64_t count, size_t size)
{
    void *block;
    REQUIRE_CUDA(cudaMalloc(&block, (size_t)count * size));
    if (from)
        REQUIRE_CUDA(cudaMemcpy(block, from, (size_t)count * size, cudaMemcpyHostToDevice));
    return block;
}

static struct call *open_call(const struct problem *p)
{
    struct call *x = allocate(1, sizeof *x);
    *x = (struct call){.m = (int)p->m, .n = (int)p->n, .k = (int)p->k};
    x->blocks[RESULT] = sent(NULL, p->m * p->n, sizeof(float));
    x->blocks[RIGHT] = sent(p->right, p->k * p->n, sizeof(float));
    return x;
}

static void finish(void *context, float *result)
{
    struct call *x = context;
    REQUIRE_CUDA(cudaMemcpy(result, x->blocks[RESULT], sizeof *result * x->m * x->n,
                            cudaMemcpyDeviceToHost));
    if (x->a) {
        REQUIRE_CUDA(cusparseDestroySpMat(x->a));
        REQUIRE_CUDA(cusparseDestroyDnMat(x->b));
        REQUIRE_CUDA(cusparseDestroyDnMat(x->c));
    }
    if (x->x) {
        REQUIRE_CUDA(cusparseDestroySpVec(x->x));
        REQUIRE_CUDA(cusparseDestroyDnVec(x->y));
    }
    for (int i = 0; i < BLOCKS; i++)
        REQUIRE_CUDA(cudaFree(x->blocks[i]));
    release(x);
}

#define SPMM_OF(x)                                                                                 \
    sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, (x)->a,      \
        (x)->b, &zero, (x)->c, CUDA_R_32F, (x)->algorithm

static void run_spmm(void *context)
{
    const struct call *x = context;
    REQUIRE_CUDA(cusparseSpMM(SPMM_OF(x), x->blocks[PLAN]));
    REQUIRE_CUDA(cudaDeviceSynchronize());
}

struct entrant enter_cusparse_spmm(const struct problem *p, int algorithm)
{
    static const cusparseSpMMAlg_t algorithms[CUSPARSE_ALGORITHMS] = {
        CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3};
    const struct pattern *a = p->pattern;
    struct call *x = open_call(p);
    void **blocks = x->blocks;
    size_t bytes;
    x->algorithm = algorithms[algorithm];
    blocks[OFFSETS] = sent(a->offsets, a->rows + 1, sizeof(int32_t));
    blocks[INDICES] = sent(a->columns, a->nnz, sizeof(int32_t));
    blocks[LEFT] = sent(p->left, a->nnz, sizeof(float));
    REQUIRE_CUDA(cusparseCreateCsr(&x->a, p->m, p->k, a->nnz, blocks[OFFSETS], blocks[INDICES],
                                   blocks[LEFT], CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    REQUIRE_CUDA(cusparseCreateDnMat(&x->b, p->k, p->n, p->n, blocks[RIGHT], CUDA_R_32F,
                                     CUSPARSE_ORDER_ROW));
    REQUIRE_CUDA(cusparseCreateDnMat(&x->c, p->m, p->n, p->n, blocks[RESULT], CUDA_R_32F,
                                     CUSPARSE_ORDER_ROW));
    REQUIRE_CUDA(cusparseSpMM_bufferSize(SPMM_OF(x), &bytes));
    blocks[PLAN] = sent(NULL, 1, bytes);
    REQUIRE_CUDA(cusparseSpMM_preprocess(SPMM_OF(x), blocks[PLAN]));
    return (struct entrant){{"cuSPARSE", run_spmm, x, 0}, finish};
}

static void run_gather(void *context)
{
    const struct call *x = context;
    REQUIRE_CUDA(cusparseGather(sparse, x->y, x->x));
    REQUIRE_CUDA(cudaDeviceSynchronize());
}

struct entrant enter_cusparse_gather(const struct problem *p)
{
    struct call *x = open_call(p);
    x->blocks[INDICES] = sent(p->indices, p->m, sizeof(int32_t));
    REQUIRE_CUDA(cusparseCreateDnVec(&x->y, p->k, x->blocks[RIGHT], CUDA_R_32F));
    REQUIRE_CUDA(cusparseCreateSpVec(&x->x, p->k, p->m, x->blocks[INDICES], x->blocks[RESULT],
                                     CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    return (struct entrant){{"cuSPARSE", run_gather, x, 0}, finish};
}

/* It is column-major, so it works out the transpose. */
static void run_gemm(void *context)
{
    const struct call *x = context;
    REQUIRE_CUDA(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, x->n, x->m, x->k, &one,
                             x->blocks[RIGHT], x->n, x->blocks[LEFT], x->k, &zero,
                             x->blocks[RESULT], x->n));
    REQUIRE_CUDA(cudaDeviceSynchronize());
}

struct entrant enter_cublas_gemm(const struct problem *p)
{
    struct call *x = open_call(p);
    x->blocks[LEFT] = sent(p->left, p->m * p->k, sizeof(float));
    return (struct entrant){{"cuBLAS", run_gemm, x, 0}, finish};
}
