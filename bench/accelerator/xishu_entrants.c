#include "acl/acl.h"
#include "cann_ops_sparse.h"
#include "entrants.h"
#include "xishu.h"

enum { RESULT, LEFT, RIGHT, OFFSETS, INDICES, PLAN, BLOCKS };

static const float one = 1, zero = 0;

struct call {
    int64_t m, n, k;
    void *blocks[BLOCKS];
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t b, c;
    aclsparseSpVecDescr_t x;
    aclsparseDnVecDescr_t y;
};

void *on_device(const void *from, int64_t count, size_t size)
{
    const size_t bytes = (size_t)count * size;
    void *block;
    require(aclrtMalloc(&block, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    if (from)
        require(aclrtMemcpy(block, bytes, from, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return block;
}

float *small_integers(int64_t count)
{
    float *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(random_bits() % 5) - 2;
    return values;
}

static struct call *open_call(const struct problem *p)
{
    struct call *x = allocate(1, sizeof *x);
    *x = (struct call){.m = p->m, .n = p->n, .k = p->k};
    x->blocks[RESULT] = on_device(NULL, p->m * p->n, sizeof(float));
    x->blocks[RIGHT] = on_device(p->right, p->k * p->n, sizeof(float));
    require(aclsparseCreate(&x->handle));
    return x;
}

static void finish(void *context, float *result)
{
    struct call *x = context;
    const size_t bytes = (size_t)(x->m * x->n) * sizeof *result;
    require(aclrtMemcpy(result, bytes, x->blocks[RESULT], bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    aclsparseDestroySpMat(x->a);
    aclsparseDestroyDnMat(x->b);
    aclsparseDestroyDnMat(x->c);
    aclsparseDestroySpVec(x->x);
    aclsparseDestroyDnVec(x->y);
    aclsparseDestroy(x->handle);
    for (int i = 0; i < BLOCKS; i++)
        require(aclrtFree(x->blocks[i]));
    release(x);
}

#define SPMM_OF(x)                                                                                 \
    (x)->handle, ACL_SPARSE_OP_NON_TRANSPOSE, ACL_SPARSE_OP_NON_TRANSPOSE, &one, (x)->a, (x)->b,   \
        &zero, (x)->c, ACL_FLOAT, ACL_SPARSE_SPMM_ALG_DEFAULT

static void run_spmm(void *context)
{
    const struct call *x = context;
    require(aclsparseSpMM(SPMM_OF(x), x->blocks[PLAN]));
}

struct entrant enter_xishu_spmm(const struct problem *p)
{
    const struct pattern *a = p->pattern;
    struct call *x = open_call(p);
    void **blocks = x->blocks;
    size_t bytes;
    blocks[OFFSETS] = on_device(a->offsets, a->rows + 1, sizeof(int32_t));
    blocks[INDICES] = on_device(a->columns, a->nnz, sizeof(int32_t));
    blocks[LEFT] = on_device(p->left, a->nnz, sizeof(float));
    require(aclsparseCreateCsr(&x->a, p->m, p->k, a->nnz, blocks[OFFSETS], blocks[INDICES],
                               blocks[LEFT], ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                               ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));
    require(aclsparseCreateDnMat(&x->b, p->k, p->n, p->n, blocks[RIGHT], ACL_FLOAT,
                                 ACL_SPARSE_ORDER_ROW));
    require(aclsparseCreateDnMat(&x->c, p->m, p->n, p->n, blocks[RESULT], ACL_FLOAT,
                                 ACL_SPARSE_ORDER_ROW));
    require(aclsparseSpMMGetBufferSize(SPMM_OF(x), &bytes));
    blocks[PLAN] = on_device(NULL, 1, bytes);
    require(aclsparseSpMMPreprocess(SPMM_OF(x), blocks[PLAN]));
    return (struct entrant){{"Xishu", run_spmm, x, 0}, finish};
}

static void run_gemm(void *context)
{
    const struct call *x = context;
    const xishu_dense a = xishu_row_major(x->blocks[LEFT], ACL_FLOAT, x->m, x->k),
                      b = xishu_row_major(x->blocks[RIGHT], ACL_FLOAT, x->k, x->n),
                      c = xishu_row_major(x->blocks[RESULT], ACL_FLOAT, x->m, x->n);
    require(xishu_gemm(1, &a, &b, 0, &c));
}

struct entrant enter_xishu_gemm(const struct problem *p)
{
    struct call *x = open_call(p);
    x->blocks[LEFT] = on_device(p->left, p->m * p->k, sizeof(float));
    return (struct entrant){{"Xishu", run_gemm, x, 0}, finish};
}

static void run_gather(void *context)
{
    const struct call *x = context;
    require(aclsparseGather(x->handle, x->y, x->x));
}

struct entrant enter_xishu_gather(const struct problem *p)
{
    struct call *x = open_call(p);
    x->blocks[INDICES] = on_device(p->indices, p->m, sizeof(int32_t));
    require(aclsparseCreateDnVec(&x->y, p->k, x->blocks[RIGHT], ACL_FLOAT));
    require(aclsparseCreateSpVec(&x->x, p->k, p->m, x->blocks[INDICES], x->blocks[RESULT],
                                 ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));
    return (struct entrant){{"Xishu", run_gather, x, 0}, finish};
}
