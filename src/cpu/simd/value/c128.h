/* complex128. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_C128_H
#define XS_CPU_SIMD_VALUE_C128_H

#include "cpu/simd/vec/shuffle.h"

typedef double _Complex value, result, sum;
typedef vf64 vec;

INLINE vec vec_factor(const value *p)
{
    /* gcc 12 would make a shuffle of the two parts in memory, and wait for its stores. */
    uint64_t parts[2];
    memcpy(parts, p, sizeof parts);
#define IS_REAL(i) ((i) / 2 % 2 ? 0 : UINT32_MAX)
    const vu64 real = (vu64)(vu32){EACH_LANE32(IS_REAL)};
#undef IS_REAL
    return (vec)(((parts[0] + (vu64){0}) & real) | ((parts[1] + (vu64){0}) & ~real));
}

/* a * b + c, part by part. */
INLINE vec parts_fma(vec a, vec b, vec c)
{
    return vf64_fma(a, b, c);
}

#include "cpu/simd/value/complex.h"

#endif
