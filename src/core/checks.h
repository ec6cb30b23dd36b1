/* Checks of the arguments that several operators take. */
#ifndef XS_CORE_CHECKS_H
#define XS_CORE_CHECKS_H

#include <inttypes.h>

#include "runtime/error.h"
#include "runtime/types.h"

static inline xishu_status xs_check_index_type(aclDataType type, const char *name)
{
    if (type == ACL_INT32 || type == ACL_INT64)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s; it must be ACL_INT32 or ACL_INT64", name,
                   xs_type_name(type));
}

static inline xishu_status xs_check_floating(aclDataType type, const char *name)
{
    XS_TRY(xs_check_type(type, name));
    if (xs_types[type].kind != XS_INTEGER)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, not floating point", name, xs_type_name(type));
}

static inline xishu_status xs_check_same_type(aclDataType type, const char *name, aclDataType other,
                                              const char *other_name)
{
    if (type == other)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but %s is %s", name, xs_type_name(type), other_name,
                   xs_type_name(other));
}

/* `what` is counted, as in "x has 2 heads, but y has 3". */
static inline xishu_status xs_check_same_count(const char *what, int64_t count, const char *name,
                                               int64_t other, const char *other_name)
{
    if (count == other)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s has %" PRId64 " %s, but %s has %" PRId64, name, count,
                   what, other_name, other);
}

/* Gives `status` back, and if it is a failure says which operand it concerns. */
static inline xishu_status xs_about(const char *name, xishu_status status)
{
    if (status != XISHU_OK)
        xs_prefix_message("%s", name);
    return status;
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

#endif
