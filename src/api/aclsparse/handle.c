#include "aclsparse/handle.h"

#include "api/aclsparse/context.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

aclsparseStatus_t aclsparseCreate(aclsparseHandle_t *handle)
{
    REQUIRE_HANDLE(handle);
    *handle = NULL;
    const xishu_status status = xs_check_environment();
    if (status != XISHU_OK)
        return SPARSE_RESULT(status);
    *handle = xs_alloc_zeroed(1, sizeof **handle);
    return SPARSE_RESULT(*handle ? XISHU_OK : XISHU_ERROR_MEMORY);
}

aclsparseStatus_t aclsparseDestroy(aclsparseHandle_t handle)
{
    xs_free(handle);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSetStream(aclsparseHandle_t handle, aclrtStream stream)
{
    REQUIRE_HANDLE(handle);
    const xishu_status status = xs_stream_check(stream);
    if (status == XISHU_OK)
        handle->stream = stream;
    return SPARSE_RESULT(status);
}

aclsparseStatus_t aclsparseGetStream(aclsparseHandle_t handle, aclrtStream *stream)
{
    REQUIRE_HANDLE(handle);
    GIVE(stream, handle->stream);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSetPointerMode(aclsparseHandle_t handle, aclsparsePointerMode_t mode)
{
    REQUIRE_HANDLE(handle);
    if (mode != ACL_SPARSE_POINTER_MODE_HOST && mode != ACL_SPARSE_POINTER_MODE_DEVICE)
        return SPARSE_RESULT(XS_FAIL(
            XISHU_ERROR_VALUE, "mode is %d, which is not an aclsparsePointerMode_t", (int)mode));
    handle->pointer_mode = mode;
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseGetPointerMode(aclsparseHandle_t handle, aclsparsePointerMode_t *mode)
{
    REQUIRE_HANDLE(handle);
    GIVE(mode, handle->pointer_mode);
    return ACL_SPARSE_STATUS_SUCCESS;
}
