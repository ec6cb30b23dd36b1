/* SpMM as an NPU program does it, on a stream and in device memory: the second differences of two
 * sampled curves, x^2 and x^3. It also runs under XISHU_STRICT=1. */
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"
#include "cann_ops_sparse.h"

enum { M = 4, K = M + 2, N = 2, NNZ = 3 * M };

/* Both kinds of status are 0 for success. */
static void require(int status)
{
    if (status != 0) {
        fprintf(stderr, "%s\n", aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

static void *to_device(const void *host, size_t bytes)
{
    void *device;
    require(aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    if (host)
        require(aclrtMemcpy(device, bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return device;
}

int main(void)
{
    const int32_t offsets[M + 1] = {0, 3, 6, 9, 12};
    const int32_t columns[NNZ] = {0, 1, 2, 1, 2, 3, 2, 3, 4, 3, 4, 5};
    const float values[NNZ] = {1, -2, 1, 1, -2, 1, 1, -2, 1, 1, -2, 1};
    const float curves[K][N] = {{0, 0}, {1, 1}, {4, 8}, {9, 27}, {16, 64}, {25, 125}};
    const float alpha = 1, beta = 0;
    float result[M][N];

    aclrtStream stream;
    aclsparseHandle_t handle;
    require(aclInit(NULL));
    require(aclrtSetDevice(0));
    require(aclrtCreateStream(&stream));
    require(aclsparseCreate(&handle));
    require(aclsparseSetStream(handle, stream));

    enum { OFFSETS, COLUMNS, VALUES, B, C, BUFFER, BLOCKS };
    void *device[BLOCKS] = {to_device(offsets, sizeof offsets), to_device(columns, sizeof columns),
                            to_device(values, sizeof values), to_device(curves, sizeof curves),
                            to_device(NULL, sizeof result)};
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t b, c;
    require(aclsparseCreateCsr(&a, M, K, NNZ, device[OFFSETS], device[COLUMNS], device[VALUES],
                               ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                               ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));
    require(aclsparseCreateDnMat(&b, K, N, N, device[B], ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    require(aclsparseCreateDnMat(&c, M, N, N, device[C], ACL_FLOAT, ACL_SPARSE_ORDER_ROW));

    const aclsparseOperation_t as_is = ACL_SPARSE_OP_NON_TRANSPOSE;
    const aclsparseSpMMAlg_t alg = ACL_SPARSE_SPMM_ALG_DEFAULT;
    size_t bytes;
    require(aclsparseSpMMGetBufferSize(handle, as_is, as_is, &alpha, a, b, &beta, c, ACL_FLOAT, alg,
                                       &bytes));
    device[BUFFER] = to_device(NULL, bytes);
    require(aclsparseSpMMPreprocess(handle, as_is, as_is, &alpha, a, b, &beta, c, ACL_FLOAT, alg,
                                    device[BUFFER]));
    require(aclsparseSpMM(handle, as_is, as_is, &alpha, a, b, &beta, c, ACL_FLOAT, alg,
                          device[BUFFER]));
    require(aclrtSynchronizeStream(stream));
    require(
        aclrtMemcpy(result, sizeof result, device[C], sizeof result, ACL_MEMCPY_DEVICE_TO_HOST));

    int wrong = 0;
    for (int x = 1; x <= M; x++) {
        printf("x = %d: (x^2)'' = %g, (x^3)'' = %g\n", x, result[x - 1][0], result[x - 1][1]);
        wrong += result[x - 1][0] != 2 || result[x - 1][1] != (float)(6 * x);
    }

    aclsparseDestroySpMat(a);
    aclsparseDestroyDnMat(b);
    aclsparseDestroyDnMat(c);
    aclsparseDestroy(handle);
    for (int i = 0; i < BLOCKS; i++)
        aclrtFree(device[i]);
    aclrtDestroyStream(stream);
    aclrtResetDevice(0);
    aclFinalize();
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
