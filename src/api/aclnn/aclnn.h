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

/* What a tensor is to its operator. */
enum xs_tensor_role { XS_SELF, XS_LEFT, XS_RIGHT, XS_OUT, XS_ROLES };

/* What sets one operator apart from the others. */
struct xs_front {
    const char *name;            /* Of its second phase. */
    const char *names[XS_ROLES]; /* NULL for a tensor that it lacks. */
    int left_rank, right_rank;   /* 0 for any. */
    const char *shapes;
    bool in_place;
    bool self_follows_factors; /* Among the arguments, which AclSetTensorAddr counts. */
};

/* A dimension, and how many elements each tensor moves for a step along it. */
struct xs_axis {
    int64_t count, strides[XS_ROLES];
};

/* A job has three dimensions. It is repeated along any others. */
struct xs_loops {
    int rank;
    struct xs_axis axes[XS_MAX_RANK];
};

struct aclOpExecutor {
    const struct xs_front *front;
    struct xs_addmm_job product; /* Its pointers are set for each run. */
    struct xs_loops loops;
    struct xs_binding {
        void *data;
        int64_t offset;
    } tensors[XS_ROLES];
    bool repeatable;
};

/* InplaceZero has no factors, and only `out` in its job. */
static inline bool xs_only_clears(const struct xs_front *front)
{
    return !front->names[XS_LEFT];
}

static inline xishu_stack *xs_view_of(struct xs_addmm_job *j, enum xs_tensor_role role)
{
    xishu_stack *const views[XS_ROLES] = {&j->addend, &j->a, &j->b, &j->out};
    return views[role];
}

/* Its format, and that every element's offset can be computed. */
xishu_status xs_check_tensor(const aclTensor *t, const char *name);

/* Checks an executor, and registers a copy. Its data may still be NULL. */
xishu_status xs_executor_create(const aclOpExecutor *draft, uint64_t *workspace_bytes,
                                aclOpExecutor **out);

static inline aclnnStatus xs_aclnn_result(const char *function, xishu_status status)
{
    if (xs_result(function, status) == XISHU_OK)
        return ACLNN_SUCCESS;
    return status == XISHU_ERROR_MEMORY   ? ACL_ERROR_BAD_ALLOC
           : status == XISHU_ERROR_IO     ? ACL_ERROR_INTERNAL_ERROR
           : status == XS_ERROR_NO_DEVICE ? ACL_ERROR_UNINITIALIZE
                                          : ACLNN_ERR_PARAM_INVALID;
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
