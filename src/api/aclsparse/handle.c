#include "api/aclsparse/handle.h"

#include <string.h>

#include "aclsparse/handle.h"
#include "api/strict.h"
#include "runtime/memory.h"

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

xishu_status xs_check_unused_buffer(const void *buffer, const char *name)
{
    return buffer && xs_strict()
               ? xs_strict_on_device(xs_span_of(buffer, XS_UNUSED_BUFFER_BYTES, name))
               : XISHU_OK;
}

static union xs_scalar load_scalar(const void *pointer, aclDataType type)
{
    union xs_scalar value = {.c128 = {0, 0}};
    if (xs_size_of(type) == sizeof value.f32) /* The usual size, without a call. */
        memcpy(&value, pointer, sizeof value.f32);
    else
        memcpy(&value, pointer, (size_t)xs_size_of(type));
    return value;
}

xishu_status xs_capture_scalar(const struct aclsparseContext *handle, const void *pointer,
                               aclDataType type, const char *name, struct xs_scalar_argument *out)
{
    XS_TRY(xs_check_not_null(pointer, name));
    if (handle->pointer_mode == ACL_SPARSE_POINTER_MODE_HOST) {
        *out = (struct xs_scalar_argument){.value = load_scalar(pointer, type)};
        return XISHU_OK;
    }
    *out = (struct xs_scalar_argument){.on_device = pointer};
    return xs_strict() ? xs_strict_on_device(xs_span_of(pointer, xs_size_of(type), name))
                       : XISHU_OK;
}

union xs_scalar xs_read_scalar(const struct xs_scalar_argument *argument, aclDataType type)
{
    return argument->on_device ? load_scalar(argument->on_device, type) : argument->value;
}
