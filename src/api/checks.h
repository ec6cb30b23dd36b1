/* Checks of the arguments that several families of xishu_ functions take. */
#ifndef XS_API_CHECKS_H
#define XS_API_CHECKS_H

#include "runtime/error.h"
#include "runtime/types.h"
#include "xishu/dense.h"

static inline xishu_status xs_check_index_type(aclDataType type, const char *name)
{
    if (type == ACL_INT32 || type == ACL_INT64)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s; it must be ACL_INT32 or ACL_INT64", name,
                   xs_type_name(type));
}

static inline xishu_status xs_check_known_flags(unsigned flags, unsigned known)
{
    if (flags & ~known)
        return XS_FAIL(XISHU_ERROR_VALUE, "flags is %#x, which has unknown bits", flags);
    return XISHU_OK;
}

/* Fields that a later release may give a meaning. */
static inline xishu_status xs_check_reserved(const int64_t *reserved, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (reserved[i] != 0)
            return XS_FAIL(XISHU_ERROR_VALUE, "reserved[%zu] is %" PRId64 "; it must be 0", i,
                           reserved[i]);
    return XISHU_OK;
}

/* The one overlap that an operator which works in place allows. */
static inline bool xs_is_same_view(const xishu_dense *x, const xishu_dense *y)
{
    return x->data == y->data && x->type == y->type && x->rows == y->rows && x->cols == y->cols &&
           (x->rows <= 1 || x->row_stride == y->row_stride) &&
           (x->cols <= 1 || x->col_stride == y->col_stride);
}

#endif
