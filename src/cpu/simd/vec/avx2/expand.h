#ifndef XS_CPU_SIMD_VEC_AVX2_EXPAND_H
#define XS_CPU_SIMD_VEC_AVX2_EXPAND_H

#include "cpu/simd/vec/avx2/vec.h"
#include "cpu/simd/vec/expansions.h"

INLINE vu32 vu32_expand(vu32 v, unsigned mask)
{
    const vu32 from = vu32_load_i8(xs_expansions[mask]);
    return (vu32)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)from) & ~(vu32)((vi32)from >> 31);
}

#endif
