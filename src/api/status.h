/* The last step of every public function: name it in the message, and speak its header's status. */
#ifndef XS_API_STATUS_H
#define XS_API_STATUS_H

#include "aclsparse/types.h"
#include "runtime/compiler.h"
#include "runtime/error.h"

/* Failures that only the acl headers have statuses for. */
#define XS_ERROR_SHORT_BUFFER ((xishu_status)14)
#define XS_ERROR_NO_DEVICE ((xishu_status)15)

__attribute__((cold)) aclError xs_acl_failure(const char *function, xishu_status status);
__attribute__((cold)) aclsparseStatus_t xs_sparse_failure(const char *function,
                                                          xishu_status status);

static inline xishu_status xs_result(const char *function, xishu_status status)
{
    if (status != XISHU_OK)
        xs_prefix_message("%s", function);
    return status;
}

static inline aclError xs_acl_result(const char *function, xishu_status status)
{
    return status == XISHU_OK ? ACL_SUCCESS : xs_acl_failure(function, status);
}

static inline aclsparseStatus_t xs_sparse_result(const char *function, xishu_status status)
{
    return status == XISHU_OK ? ACL_SPARSE_STATUS_SUCCESS : xs_sparse_failure(function, status);
}

#define XISHU_RESULT(status) xs_result(__func__, status)
#define ACL_RESULT(status) xs_acl_result(__func__, status)
#define SPARSE_RESULT(status) xs_sparse_result(__func__, status)

/* Returns RESULT's status for a NULL argument. */
#define REQUIRE(RESULT, pointer)                                                                   \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return RESULT(XS_FAIL(XISHU_ERROR_VALUE, "%s is NULL", #pointer));                     \
    } while (0)

/* Fills a getter's output, if the caller wants it. */
#define GIVE(out, value) ((out) ? (void)(*(out) = (value)) : (void)0)

#endif
