/* int8, summed in 32 bits that wrap. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_I8_H
#define XS_CPU_SIMD_VALUE_I8_H

#include "vec.h"

typedef int8_t value;
typedef uint32_t result, sum;
typedef vu32 vec;

INLINE vec vec_load(const value *p)
{
    return vu32_load_i8(p);
}

INLINE void vec_store(value *p, vec v)
{
    vu32_store_i8(p, v);
}

INLINE vec vec_factor(const value *p)
{
    return vu32_splat_i8(*p);
}

#ifdef VEC_MULTIPLIES_PAIRS
/* Values widen only to 16 bits, and the half that holds the factor picks the even or the odd. */
#define VALUE_SPLITS 1
#define vec_load_split(p, odd) vu32_load_i8_pairs(p)
#define vec_split_factor(factor, odd) ((odd) ? (factor) << 16 : (factor))
#endif

INLINE vec vec_fma(vec factor, vec x, vec total)
{
    return vu32_fma_i8(factor, x, total);
}

#endif
