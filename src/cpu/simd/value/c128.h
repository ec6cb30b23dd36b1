/* complex128. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_C128_H
#define XS_CPU_SIMD_VALUE_C128_H

#include "cpu/simd/vec/shuffle.h"

typedef double _Complex value, result, sum;
typedef vf64 vec;

INLINE vec vec_factor(const value *p)
{
    double parts[2];
    memcpy(parts, p, sizeof parts);
#define IN_TURN(i) ((i) + (i) / 2 % 2 * LANES32)
    return (vec)SHUFFLE32(parts[0] - (vec){0}, parts[1] - (vec){0}, IN_TURN);
#undef IN_TURN
}

/* a * b + c, part by part. */
INLINE vec parts_fma(vec a, vec b, vec c)
{
    return vf64_fma(a, b, c);
}

#include "cpu/simd/value/complex.h"

#endif
