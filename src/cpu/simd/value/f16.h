/* fp16, summed in fp32. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_F16_H
#define XS_CPU_SIMD_VALUE_F16_H

#include "vec.h"

typedef uint16_t value, result;
typedef float sum;
typedef vf32 vec;

INLINE vec vec_load(const value *p)
{
    return vf32_load_f16(p);
}

INLINE void vec_store(value *p, vec v)
{
    vf32_store_f16(p, v);
}

INLINE vec vec_factor(const value *p)
{
    return vf32_splat_f16(*p);
}

INLINE vec vec_fma(vec factor, vec x, vec total)
{
    return vf32_fma(factor, x, total);
}

#endif
