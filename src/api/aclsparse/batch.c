#include "aclsparse/batch.h"

#include "api/aclsparse/descriptors.h"

/* Gives the stride that a batch keeps. */
static xishu_status take_stride(int count, int64_t stride, const char *name, int64_t *out)
{
    if (count < 1)
        return XS_FAIL(XISHU_ERROR_VALUE, "batchCount is %d; it must be at least 1", count);
    XS_TRY(xs_check_count(stride, name));
    if (stride > 0 && count - 1 > XS_MAX_COUNT / stride)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 ", so a batch of %d reaches past 2^48 elements", name,
                       stride, count);
    *out = count > 1 ? stride : 0;
    return XISHU_OK;
}

static xishu_status set_sparse_batch(aclsparseSpMatDescr_t descr, xishu_format format, int count,
                                     const int64_t strides[2], const char *const names[2])
{
    struct xs_batch batch = {.count = count};
    if (!descr || format != XISHU_FORMAT_CSR || descr->view.format != XISHU_FORMAT_CSC)
        XS_TRY(xs_check_descr_format(descr, format));
    XS_TRY(take_stride(count, strides[0], names[0], &batch.outer_stride));
    XS_TRY(take_stride(count, strides[1], names[1], &batch.stride));
    descr->view.batch = batch;
    xs_retire_plans(descr);
    return XISHU_OK;
}

aclsparseStatus_t aclsparseDnMatSetStridedBatch(aclsparseDnMatDescr_t descr, int batchCount,
                                                int64_t batchStride)
{
    REQUIRE(SPARSE_RESULT, descr);
    const xishu_status status =
        take_stride(batchCount, batchStride, "batchStride", &descr->view.stride);
    if (status == XISHU_OK) {
        descr->view.count = batchCount;
        descr->batch_stride = batchStride;
    }
    return SPARSE_RESULT(status);
}

aclsparseStatus_t aclsparseDnMatGetStridedBatch(aclsparseConstDnMatDescr_t descr, int *batchCount,
                                                int64_t *batchStride)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(batchCount, (int)descr->view.count);
    GIVE(batchStride, descr->batch_stride);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseCsrSetStridedBatch(aclsparseSpMatDescr_t descr, int batchCount,
                                              int64_t offsetsBatchStride,
                                              int64_t columnsValuesBatchStride)
{
    static const char *const names[] = {"offsetsBatchStride", "columnsValuesBatchStride"};
    const int64_t strides[] = {offsetsBatchStride, columnsValuesBatchStride};
    return SPARSE_RESULT(set_sparse_batch(descr, XISHU_FORMAT_CSR, batchCount, strides, names));
}

aclsparseStatus_t aclsparseCooSetStridedBatch(aclsparseSpMatDescr_t descr, int batchCount,
                                              int64_t batchStride)
{
    static const char *const names[] = {"batchStride", "batchStride"};
    const int64_t strides[] = {batchStride, batchStride};
    return SPARSE_RESULT(set_sparse_batch(descr, XISHU_FORMAT_COO, batchCount, strides, names));
}

aclsparseStatus_t aclsparseSpMatGetStridedBatch(aclsparseConstSpMatDescr_t descr, int *batchCount)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(batchCount, (int)xs_max(descr->view.batch.count, 1));
    return ACL_SPARSE_STATUS_SUCCESS;
}
