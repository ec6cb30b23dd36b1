/* The arithmetic of float and double. See built_in.h. */
#ifndef XS_CPU_SPGEMM_KERNELS_SEMIRING_REAL_H
#define XS_CPU_SPGEMM_KERNELS_SEMIRING_REAL_H

#include <math.h>

#include "runtime/compiler.h"

typedef NUMBER number;

#define GREATEST ((number)INFINITY)
#define LEAST ((number)-INFINITY)

INLINE number plus(number x, number y)
{
    return x + y;
}

INLINE number times(number x, number y)
{
    return x * y;
}

INLINE number extend(number x, number y, number infinity)
{
    (void)infinity;
    return x + y;
}

/* A NaN in x fails the comparison, and so stays. */
INLINE number lesser(number x, number y)
{
    return UNLIKELY(isnan(y)) ? y : y < x ? y : x;
}

INLINE number greater(number x, number y)
{
    return UNLIKELY(isnan(y)) ? y : y > x ? y : x;
}

#include "cpu/spgemm/kernels/semiring/built_in.h"

#endif
