#ifndef XS_CPU_SIMD_VEC_AVX512_EXPAND_H
#define XS_CPU_SIMD_VEC_AVX512_EXPAND_H

#include "cpu/simd/vec/avx512/vec.h"

INLINE vu32 vu32_expand(vu32 v, unsigned mask)
{
    return (vu32)_mm512_maskz_expand_epi32((__mmask16)mask, (__m512i)v);
}

#endif
