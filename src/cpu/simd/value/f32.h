/* fp32. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_F32_H
#define XS_CPU_SIMD_VALUE_F32_H

#include "vec.h"

typedef float value, result, sum;
typedef vf32 vec;

INLINE vec vec_load(const value *p)
{
    return (vec)raw_load(p);
}

INLINE void vec_store(value *p, vec v)
{
    raw_store(p, (vu32)v);
}

INLINE vec vec_factor(const value *p)
{
    return *p - (vec){0};
}

INLINE vec vec_fma(vec factor, vec x, vec total)
{
    return vf32_fma(factor, x, total);
}

#endif
