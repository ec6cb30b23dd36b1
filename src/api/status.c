#include "api/status.h"

#include "aclsparse/handle.h"

aclError xs_acl_failure(const char *function, xishu_status status)
{
    switch ((int)xs_result(function, status)) {
    case XS_ERROR_NO_DEVICE:
        return ACL_ERROR_UNINITIALIZE;
    case XISHU_ERROR_MEMORY:
        return ACL_ERROR_BAD_ALLOC;
    case XISHU_ERROR_TYPE:
        return ACL_ERROR_UNSUPPORTED_DATA_TYPE;
    case XISHU_ERROR_UNSUPPORTED:
        return ACL_ERROR_FEATURE_UNSUPPORTED;
    case XISHU_ERROR_IO: /* A device's driver. */
        return ACL_ERROR_INTERNAL_ERROR;
    default:
        return ACL_ERROR_INVALID_PARAM;
    }
}

aclsparseStatus_t xs_sparse_failure(const char *function, xishu_status status)
{
    switch ((int)xs_result(function, status)) {
    case XS_ERROR_NO_DEVICE:
        return ACL_SPARSE_STATUS_NOT_INITIALIZED;
    case XS_ERROR_SHORT_BUFFER:
        return ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES;
    case XISHU_ERROR_MEMORY:
        return ACL_SPARSE_STATUS_ALLOC_FAILED;
    case XISHU_ERROR_TYPE:
    case XISHU_ERROR_UNSUPPORTED:
        return ACL_SPARSE_STATUS_NOT_SUPPORTED;
    case XISHU_ERROR_IO:
        return ACL_SPARSE_STATUS_EXECUTION_FAILED;
    default:
        return ACL_SPARSE_STATUS_INVALID_VALUE;
    }
}

struct status_text {
    const char *name, *meaning;
};

static struct status_text text_of(aclsparseStatus_t status)
{
#define TEXT(status, meaning) [status] = { #status, meaning }
    static const struct status_text texts[] = {
        TEXT(ACL_SPARSE_STATUS_SUCCESS, "success"),
        TEXT(ACL_SPARSE_STATUS_NOT_INITIALIZED, "no device is set"),
        TEXT(ACL_SPARSE_STATUS_ALLOC_FAILED, "out of memory"),
        TEXT(ACL_SPARSE_STATUS_INVALID_VALUE, "an argument is wrong"),
        TEXT(ACL_SPARSE_STATUS_ARCH_MISMATCH, "the device lacks a feature"),
        TEXT(ACL_SPARSE_STATUS_MAPPING_ERROR, "memory could not be mapped"),
        TEXT(ACL_SPARSE_STATUS_EXECUTION_FAILED, "the work failed as it ran"),
        TEXT(ACL_SPARSE_STATUS_INTERNAL_ERROR, "the library failed"),
        TEXT(ACL_SPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED, "the kind of matrix is not supported"),
        TEXT(ACL_SPARSE_STATUS_ZERO_PIVOT, "a pivot is zero"),
        TEXT(ACL_SPARSE_STATUS_NOT_SUPPORTED, "the type, format or option is not supported"),
        TEXT(ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES, "a buffer is too short"),
        TEXT(ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "the handle is NULL"),
    };
    static const char unknown[] = "not an aclsparse status";
    return (unsigned)status < COUNT_OF(texts) ? texts[status]
                                              : (struct status_text){unknown, unknown};
}

const char *aclsparseGetErrorName(aclsparseStatus_t status)
{
    return text_of(status).name;
}

const char *aclsparseGetErrorString(aclsparseStatus_t status)
{
    return text_of(status).meaning;
}

const char *aclGetRecentErrMsg(void)
{
    return xs_message();
}

const char *xishu_last_error(void)
{
    return xs_message();
}
