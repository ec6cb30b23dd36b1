/* The properties of each value type. */
#ifndef XS_RUNTIME_TYPES_H
#define XS_RUNTIME_TYPES_H

#include "runtime/compiler.h"
#include "runtime/error.h"

enum { XS_TYPE_LIMIT = ACL_BF16 + 1 };

enum xs_kind { XS_NOT_A_NUMBER, XS_INTEGER, XS_REAL, XS_COMPLEX };

struct xs_type {
    const char *name;
    int size, alignment;
    enum xs_kind kind;
    aclDataType sum;    /* What products of this type are added up in, and scaled by. */
    aclDataType result; /* What they are stored as. */
};

extern const struct xs_type xs_types[XS_TYPE_LIMIT];

/* One value of any type. */
union xs_scalar {
    float f32;
    double f64;
    int32_t i32;
    int64_t i64;
    float c64[2];
    double c128[2];
};

/* C = alpha * sums + beta * C, with scalars of the sum type. beta == 0 never reads C. */
struct xs_scaling {
    union xs_scalar alpha, beta;
};

static inline bool xs_is_number_type(aclDataType type)
{
    return (unsigned)type < XS_TYPE_LIMIT && xs_types[type].kind != XS_NOT_A_NUMBER;
}

/* `type` has been checked. */
static inline int64_t xs_size_of(aclDataType type)
{
    return xs_types[type].size;
}

static inline const char *xs_type_name(aclDataType type)
{
    return xs_is_number_type(type) ? xs_types[type].name : "not a number type";
}

static inline xishu_status xs_check_type(aclDataType type, const char *name)
{
    if (xs_is_number_type(type))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s has type %d, which is not a number type", name, (int)type);
}

#endif
