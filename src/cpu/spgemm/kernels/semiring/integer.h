/* The arithmetic of integers. See built_in.h. */
#ifndef XS_CPU_SPGEMM_KERNELS_SEMIRING_INTEGER_H
#define XS_CPU_SPGEMM_KERNELS_SEMIRING_INTEGER_H

#include "runtime/compiler.h"

typedef NUMBER number;

enum { IS_SIGNED = (number)-1 < 1 };

#define GREATEST ((number)(UINT64_MAX >> (64 - 8 * sizeof(number) + IS_SIGNED)))
#define LEAST ((number)~GREATEST)

INLINE number plus(number x, number y)
{
    return (number)((uint64_t)x + (uint64_t)y);
}

INLINE number times(number x, number y)
{
    return (number)((uint64_t)x * (uint64_t)y);
}

INLINE number extend(number x, number y, number infinity)
{
    number length;
    if (infinity != 0 && (x == infinity || y == infinity)) /* An unsigned 0 is just a length. */
        return infinity;
    if (UNLIKELY(__builtin_add_overflow(x, y, &length)))
        return y > 0 ? GREATEST : LEAST;
    return length;
}

INLINE number lesser(number x, number y)
{
    return y < x ? y : x;
}

INLINE number greater(number x, number y)
{
    return y > x ? y : x;
}

#include "cpu/spgemm/kernels/semiring/built_in.h"

#endif
