/* AVX-512 F, BW, DQ and VL. portable/vec.h says what each function does. */
#ifndef XS_CPU_SIMD_VEC_AVX512_VEC_H
#define XS_CPU_SIMD_VEC_AVX512_VEC_H

#include <immintrin.h>

#define VEC_BYTES 64
#define VEC_REGISTERS 32

#include "cpu/simd/vec/types.h"

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return _mm512_fmadd_pd(a, b, c);
}

INLINE vu32 vu32_splat_i8(int8_t x)
{
    /* A high half of zero turns the multiply of 16-bit pairs into a single product. */
    return (vu32)_mm512_set1_epi32((uint16_t)x);
}

INLINE vu32 vu32_fma_i8(vu32 a, vu32 b, vu32 c)
{
#ifdef __AVX512VNNI__
    return (vu32)_mm512_dpwssd_epi32((__m512i)c, (__m512i)a, (__m512i)b);
#else
    return (vu32)_mm512_madd_epi16((__m512i)a, (__m512i)b) + c;
#endif
}

#ifdef __AVX512BF16__
/* c + the two products of each lane's pairs of bf16. Subnormals count as zero. */
INLINE vf32 vf32_dot_bf16(vf32 a, vf32 b, vf32 c)
{
    return _mm512_dpbf16_ps(c, (__m512bh)a, (__m512bh)b);
}
#endif

INLINE vf32 vf32_load_f16(const uint16_t *p)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)p));
}

INLINE vf32 vf32_splat_f16(uint16_t x)
{
    return _mm512_cvtph_ps(_mm256_set1_epi16((short)x));
}

INLINE void vf32_store_f16(uint16_t *p, vf32 v)
{
    _mm256_storeu_si256((void *)p, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vu32 vu32_load_high16(const uint16_t *p)
{
    /* One masked permute, where widening and shifting would be two instructions. */
    const vu32 from = (vu32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 16;
    const __m512i halves = _mm512_castsi256_si512(_mm256_loadu_si256((const void *)p));
    return (vu32)_mm512_maskz_permutexvar_epi16(0xAAAAAAAA, (__m512i)from, halves);
}

INLINE void vu32_store_high16(uint16_t *p, vu32 v)
{
    _mm256_storeu_si256((void *)p, _mm512_cvtepi32_epi16((__m512i)(v >> 16)));
}

INLINE vu32 vu32_load_i8(const int8_t *p)
{
    return (vu32)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)p));
}

/* Two values in each lane. vu32_fma_i8 multiplies both halves, and adds the products. */
#define VEC_MULTIPLIES_PAIRS
INLINE vu32 vu32_load_i8_pairs(const int8_t *p)
{
    return (vu32)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)p));
}

INLINE void vu32_store_i8(int8_t *p, vu32 v)
{
    _mm_storeu_si128((void *)p, _mm512_cvtepi32_epi8((__m512i)v));
}

INLINE vu32 raw_load_part(const void *p, int64_t bytes, int unit)
{
    (void)unit;
    return (vu32)_mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)bytes), p);
}

INLINE void raw_store_part(void *p, vu32 v, int64_t bytes, int unit)
{
    (void)unit;
    _mm512_mask_storeu_epi8(p, _bzhi_u64(UINT64_MAX, (unsigned)bytes), (__m512i)v);
}

INLINE void raw_stream(void *p, vu32 v)
{
    _mm512_stream_si512(p, (__m512i)v);
}

INLINE void raw_stream_fence(void)
{
    _mm_sfence();
}

INLINE uint64_t raw_nonzero_bytes(vu32 v)
{
    return _mm512_test_epi8_mask((__m512i)v, (__m512i)v);
}

INLINE void vu32_zip(vu32 a, vu32 b, vu32 out[2])
{
    const vu32 low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    out[0] = (vu32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)low, (__m512i)b);
    out[1] = (vu32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(low + 8), (__m512i)b);
}

INLINE void vu64_zip(vu64 a, vu64 b, vu64 out[2])
{
    const vu64 low = {0, 8, 1, 9, 2, 10, 3, 11};
    out[0] = (vu64)_mm512_permutex2var_epi64((__m512i)a, (__m512i)low, (__m512i)b);
    out[1] = (vu64)_mm512_permutex2var_epi64((__m512i)a, (__m512i)(low + 4), (__m512i)b);
}

#endif
