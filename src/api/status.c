#include "api/status.h"

#include "aclsparse/handle.h"

aclError xs_acl_failure(const char *function, xishu_status status)
{
    switch (xs_result(function, status)) {
    case XISHU_ERROR_MEMORY:
        return ACL_ERROR_BAD_ALLOC;
    case XISHU_ERROR_TYPE:
        return ACL_ERROR_UNSUPPORTED_DATA_TYPE;
    case XISHU_ERROR_UNSUPPORTED:
        return ACL_ERROR_FEATURE_UNSUPPORTED;
    default:
        return ACL_ERROR_INVALID_PARAM;
    }
}

aclsparseStatus_t xs_sparse_failure(const char *function, xishu_status status)
{
    switch (xs_result(function, status)) {
    case XISHU_ERROR_MEMORY:
        return ACL_SPARSE_STATUS_ALLOC_FAILED;
    case XISHU_ERROR_TYPE:
    case XISHU_ERROR_UNSUPPORTED:
        return ACL_SPARSE_STATUS_NOT_SUPPORTED;
    default:
        return ACL_SPARSE_STATUS_INVALID_VALUE;
    }
}

const char *aclsparseGetErrorName(aclsparseStatus_t status)
{
    static const char *const names[] = {
        "ACL_SPARSE_STATUS_SUCCESS",
        "ACL_SPARSE_STATUS_NOT_INITIALIZED",
        "ACL_SPARSE_STATUS_ALLOC_FAILED",
        "ACL_SPARSE_STATUS_INVALID_VALUE",
        "ACL_SPARSE_STATUS_ARCH_MISMATCH",
        "ACL_SPARSE_STATUS_MAPPING_ERROR",
        "ACL_SPARSE_STATUS_EXECUTION_FAILED",
        "ACL_SPARSE_STATUS_INTERNAL_ERROR",
        "ACL_SPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED",
        "ACL_SPARSE_STATUS_ZERO_PIVOT",
        "ACL_SPARSE_STATUS_NOT_SUPPORTED",
        "ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES",
        "ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR",
    };
    return (unsigned)status < COUNT_OF(names) ? names[status] : "not an aclsparse status";
}

const char *aclGetRecentErrMsg(void)
{
    return xs_message();
}

const char *xishu_last_error(void)
{
    return xs_message();
}
