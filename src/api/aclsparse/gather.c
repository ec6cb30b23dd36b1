#include "aclsparse/gather.h"

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "api/aclsparse/vector_pair.h"
#include "cpu/vector/gather.h"

static xishu_status check_strict(aclsparseHandle_t handle, aclDataType type,
                                 const struct xs_span arrays[XS_PAIR_ARRAYS])
{
    if (!handle->stream)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "the handle has no stream; call aclsparseSetStream first");
    if (xs_types[type].kind != XS_REAL)
        return XS_STRICT_FAIL(XISHU_ERROR_TYPE, "the values are %s, not fp32, fp16, bf16 or fp64",
                              xs_type_name(type));
    for (int i = 0; i < XS_PAIR_ARRAYS; i++)
        XS_TRY(xs_strict_on_device(arrays[i]));
    return XISHU_OK;
}

static xishu_status check_gather(aclsparseHandle_t handle, const struct xs_dense_vector *y,
                                 const struct xs_sparse_vector *x)
{
    struct xs_span arrays[XS_PAIR_ARRAYS];
    XS_TRY(xs_check_pair_shapes(x, y));
    XS_TRY(xs_check_pair_arrays(x, y, arrays));
    XS_TRY(xs_check_apart(arrays[XS_X_VALUES], arrays[XS_Y_VALUES]));
    XS_TRY(xs_check_apart(arrays[XS_X_VALUES], arrays[XS_X_INDICES]));
    return xs_strict() ? check_strict(handle, y->type, arrays) : XISHU_OK;
}

static xishu_status run_gather(const void *job)
{
    return xs_gather(job);
}

aclsparseStatus_t aclsparseGather(aclsparseHandle_t handle, aclsparseConstDnVecDescr_t vecY,
                                  aclsparseSpVecDescr_t vecX)
{
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, vecY);
    REQUIRE(SPARSE_RESULT, vecX);

    const struct xs_gather_job gather = {vecY->view, vecX->view, xs_threads()};
    const struct xs_job job = {__func__, run_gather, &gather, sizeof gather,
                               gather.x.nnz <= XS_TINY_WORK / 4};
    const xishu_status status = check_gather(handle, &gather.y, &gather.x);
    return SPARSE_RESULT(status == XISHU_OK ? xs_submit(handle->stream, &job) : status);
}
