/* A linear layer, y = x @ w.T + bias, with aclnnAddmm. It is C and C++ alike. */
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_addmm.h"

static void check(int status)
{
    if (status != 0) {
        fprintf(stderr, "%s\n", aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

static void *on_device(const float *values, size_t bytes)
{
    void *block;
    check(aclrtMalloc(&block, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(block, bytes, values, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return block;
}

static aclTensor *matrix(void *data, int64_t rows, int64_t cols, int64_t row_stride,
                         int64_t col_stride)
{
    const int64_t dims[] = {rows, cols}, strides[] = {row_stride, col_stride};
    aclTensor *tensor =
        aclCreateTensor(dims, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, dims, 2, data);
    check(!tensor);
    return tensor;
}

int main(void)
{
    const float x[] = {1, 2, 3, 4, 5, 6}, w[] = {1, 0, -1, 1, 1, 1}, bias[] = {10, 20};
    float y[4] = {0};
    aclrtStream stream;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));

    void *data[] = {on_device(bias, sizeof bias), on_device(x, sizeof x), on_device(w, sizeof w),
                    on_device(y, sizeof y)};
    aclTensor *t[] = {matrix(data[0], 1, 2, 2, 1), matrix(data[1], 2, 3, 3, 1),
                      matrix(data[2], 3, 2, 1, 3), /* A transpose is swapped strides. */
                      matrix(data[3], 2, 2, 2, 1)};

    uint64_t size;
    aclOpExecutor *executor;
    void *workspace = NULL;
    check(aclnnAddmmGetWorkspaceSize(t[0], t[1], t[2], NULL, NULL, t[3], 0, &size, &executor));
    if (size > 0)
        check(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclnnAddmm(workspace, size, executor, stream));
    check(aclrtSynchronizeStream(stream));
    check(aclrtMemcpy(y, sizeof y, data[3], sizeof y, ACL_MEMCPY_DEVICE_TO_HOST));
    printf("y = [[%g, %g], [%g, %g]]\n", y[0], y[1], y[2], y[3]);

    for (int i = 0; i < 4; i++) {
        check(aclDestroyTensor(t[i]));
        check(aclrtFree(data[i]));
    }
    if (size > 0)
        check(aclrtFree(workspace));
    check(aclrtDestroyStream(stream));
    check(aclFinalize());
    return y[0] == 8 && y[1] == 26 && y[2] == 8 && y[3] == 35 ? EXIT_SUCCESS : EXIT_FAILURE;
}
