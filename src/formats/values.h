/* Moving, testing and adding values of any type. */
#ifndef XS_FORMATS_VALUES_H
#define XS_FORMATS_VALUES_H

#include <string.h>

#include "runtime/types.h"

/* to[i] = from[p], without a call even if `size` is no constant. */
INLINE void xs_copy_value(const void *to, int64_t i, const void *from, int64_t p, int64_t size)
{
    if (size == 4)
        memcpy((char *)to + 4 * i, (const char *)from + 4 * p, 4);
    else if (size == 8)
        memcpy((char *)to + 8 * i, (const char *)from + 8 * p, 8);
    else if (size == 2)
        memcpy((char *)to + 2 * i, (const char *)from + 2 * p, 2);
    else if (size == 16)
        memcpy((char *)to + 16 * i, (const char *)from + 16 * p, 16);
    else
        ((char *)to)[i] = ((const char *)from)[p];
}

/* The bits of a value that are not signs of zero; for complex128, of each part. */
static inline uint64_t xs_magnitude_bits(aclDataType type)
{
    if (xs_types[type].kind == XS_INTEGER)
        return UINT64_MAX;
    if (type == ACL_COMPLEX64)
        return 0x7FFFFFFF7FFFFFFF;
    return UINT64_MAX >> (65 - 8 * xs_min(xs_size_of(type), 8));
}

INLINE bool xs_is_zero(const void *values, int64_t p, int64_t size, uint64_t magnitude_bits)
{
    uint64_t words[2] = {0, 0};
    xs_copy_value(words, 0, values, p, size);
    return !((words[0] | words[1]) & magnitude_bits);
}

/* *total = the sum of `count` values, added in fp64 or wider. Fails if the type cannot hold it.
 * `total` may be one of them. */
xishu_status xs_sum_values(const void *values, int64_t count, aclDataType type, void *total);

/* Negates the imaginary parts, if there are any. */
void xs_conjugate_values(void *values, int64_t count, aclDataType type);

#endif
