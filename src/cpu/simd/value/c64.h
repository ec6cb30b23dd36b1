/* complex64. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_C64_H
#define XS_CPU_SIMD_VALUE_C64_H

#include "vec.h"

typedef float _Complex value, result, sum;
typedef vf32 vec;

INLINE vec vec_factor(const value *p)
{
    uint64_t both;
    memcpy(&both, p, sizeof both);
    return (vec)(both + (vu64){0});
}

/* a * b + c, part by part. */
INLINE vec parts_fma(vec a, vec b, vec c)
{
    return vf32_fma(a, b, c);
}

#include "cpu/simd/value/complex.h"

#endif
