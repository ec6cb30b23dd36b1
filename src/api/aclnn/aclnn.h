/* The objects behind aclnn/acl_meta.h, and its statuses. */
#ifndef XS_API_ACLNN_ACLNN_H
#define XS_API_ACLNN_ACLNN_H

#include "aclnn/acl_meta.h"
#include "api/status.h"
#include "core/job.h"

enum { XS_MAX_RANK = 8 };

struct aclTensor {
    void *data;
    aclDataType type;
    aclFormat format;
    int rank;
    int64_t offset;
    int64_t dims[XS_MAX_RANK], strides[XS_MAX_RANK];
};

struct aclScalar {
    double parts[2];
};

/* An operator's tensors, in the order that AclSetTensorAddr counts those that it has. */
enum xs_tensor_role { XS_SELF, XS_LEFT, XS_RIGHT, XS_OUT, XS_ROLES };

struct aclOpExecutor {
    struct xs_addmm_job product; /* Its pointers are set for each run. */
    const char *const *names;
    struct xs_binding {
        void *data;
        int64_t offset;
    } tensors[XS_ROLES];
    bool in_place, repeatable;
};

/* Checks an executor, and registers a copy. Its data may still be NULL. */
xishu_status xs_executor_create(const aclOpExecutor *draft, aclOpExecutor **out);

/* The second phase of the public `function`. */
aclnnStatus xs_executor_run(const char *function, aclOpExecutor *executor, aclrtStream stream);

static inline aclnnStatus xs_aclnn_result(const char *function, xishu_status status)
{
    if (xs_result(function, status) == XISHU_OK)
        return ACLNN_SUCCESS;
    return status == XISHU_ERROR_MEMORY ? ACL_ERROR_BAD_ALLOC : ACLNN_ERR_PARAM_INVALID;
}

static inline aclnnStatus xs_aclnn_null(const char *function, const char *name)
{
    xs_set_message("%s: %s is NULL", function, name);
    return ACLNN_ERR_PARAM_NULLPTR;
}

#define ACLNN_RESULT(status) xs_aclnn_result(__func__, status)
#define ACLNN_REQUIRE(pointer)                                                                     \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return xs_aclnn_null(__func__, #pointer);                                              \
    } while (0)

#endif
