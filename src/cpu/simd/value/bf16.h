/* bf16, summed in fp32. See cpu/simd/value.h. */
#ifndef XS_CPU_SIMD_VALUE_BF16_H
#define XS_CPU_SIMD_VALUE_BF16_H

#include "vec.h"

typedef uint16_t value, result;
typedef float sum;
typedef vf32 vec;

INLINE vec vec_load(const value *p)
{
    return (vec)vu32_load_high16(p);
}

INLINE void vec_store(value *p, vec v)
{
    /* Not the processor's own conversion, which flushes subnormals to zero. */
    const vu32 bits = (vu32)v, is_nan = (vu32)((vi32)(bits & 0x7FFFFFFF) > 0x7F800000);
    const vu32 rounded = bits + 0x7FFF + (bits >> 16 & 1);
    vu32_store_high16(p, (rounded & ~is_nan) | ((bits | 0x400000) & is_nan));
}

/* A whole vector of values widens with no shuffle, into its even and its odd ones. */
#define VALUE_SPLITS 1
#define VALUE_JOINS 1
#define vec_split_factor(factor, odd) ((void)(odd), (factor))

INLINE vec vec_load_split(const value *p, bool odd)
{
    return (vec)(odd ? raw_load(p) & 0xFFFF0000 : raw_load(p) << 16);
}

/* For results of arithmetic alone: their NaNs are quiet, and so survive being cut short. */
INLINE vu32 round_result(vec v)
{
    const vu32 bits = (vu32)v, is_number = (vu32)(v == (vec)bits);
    return bits + ((0x7FFF + (bits >> 16 & 1)) & is_number);
}

INLINE vu32 vec_join(vec even, vec odd)
{
    return round_result(even) >> 16 | (round_result(odd) & 0xFFFF0000);
}

INLINE vec vec_factor(const value *p)
{
    return (vec)((vu32)(*p + (vu16){0}) << 16);
}

INLINE vec vec_fma(vec factor, vec x, vec total)
{
    return vf32_fma(factor, x, total);
}

#endif
