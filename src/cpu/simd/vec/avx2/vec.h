/* AVX2 with FMA and F16C. portable/vec.h says what each function does. */
#ifndef XS_CPU_SIMD_VEC_AVX2_VEC_H
#define XS_CPU_SIMD_VEC_AVX2_VEC_H

#include <immintrin.h>

#define VEC_BYTES 32
#define VEC_REGISTERS 16

#include "cpu/simd/vec/types.h"

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return _mm256_fmadd_pd(a, b, c);
}

INLINE vu32 vu32_splat_i8(int8_t x)
{
    /* A high half of zero turns the multiply of 16-bit pairs into a single product. */
    return (vu32)_mm256_set1_epi32((uint16_t)x);
}

INLINE vu32 vu32_fma_i8(vu32 a, vu32 b, vu32 c)
{
    return (vu32)_mm256_madd_epi16((__m256i)a, (__m256i)b) + c;
}

INLINE vf32 vf32_load_f16(const uint16_t *p)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)p));
}

INLINE vf32 vf32_splat_f16(uint16_t x)
{
    return _mm256_cvtph_ps(_mm_set1_epi16((short)x));
}

INLINE void vf32_store_f16(uint16_t *p, vf32 v)
{
    _mm_storeu_si128((void *)p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vu32 vu32_load_high16(const uint16_t *p)
{
    /* The load does the broadcast, which leaves one shuffle. A set top bit selects zero. */
    const vu32 from = 0x01008080 + 0x02020000 * (vu32){0, 1, 2, 3, 4, 5, 6, 7};
    const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)p));
    return (vu32)_mm256_shuffle_epi8(twice, (__m256i)from);
}

INLINE void vu32_store_high16(uint16_t *p, vu32 v)
{
    const __m256i low = (__m256i)(v >> 16);
    _mm_storeu_si128(
        (void *)p, _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE vu32 vu32_load_i8(const int8_t *p)
{
    return (vu32)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)p));
}

/* Two values in each lane. vu32_fma_i8 multiplies both halves, and adds the products. */
#define VEC_MULTIPLIES_PAIRS
INLINE vu32 vu32_load_i8_pairs(const int8_t *p)
{
    return (vu32)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)p));
}

INLINE void vu32_store_i8(int8_t *p, vu32 v)
{
    const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v),
                                          _mm256_extracti128_si256((__m256i)v, 1));
    _mm_storel_epi64((void *)p, _mm_packs_epi16(words, words));
}

INLINE vu32 raw_load_part(const void *p, int64_t bytes, int unit)
{
    vu32 v = {0};
    if (unit % 4 == 0) {
        const vi32 wanted = (vi32){0, 4, 8, 12, 16, 20, 24, 28} < (int32_t)bytes;
        return (vu32)_mm256_maskload_epi32(p, (__m256i)wanted);
    }
    copy_short(&v, p, bytes & -unit);
    return v;
}

INLINE void raw_store_part(void *p, vu32 v, int64_t bytes, int unit)
{
    copy_short(p, &v, bytes & -unit); /* AMD's masked store is microcoded. */
}

INLINE void raw_stream(void *p, vu32 v)
{
    _mm256_stream_si256(p, (__m256i)v);
}

INLINE void raw_stream_fence(void)
{
    _mm_sfence();
}

INLINE uint64_t raw_nonzero_bytes(vu32 v)
{
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8((__m256i)v, _mm256_setzero_si256()));
}

INLINE void vu32_zip(vu32 a, vu32 b, vu32 out[2])
{
    const __m256i low = _mm256_unpacklo_epi32((__m256i)a, (__m256i)b);
    const __m256i high = _mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
    out[0] = (vu32)_mm256_permute2x128_si256(low, high, 0x20);
    out[1] = (vu32)_mm256_permute2x128_si256(low, high, 0x31);
}

INLINE void vu64_zip(vu64 a, vu64 b, vu64 out[2])
{
    const __m256i low = _mm256_unpacklo_epi64((__m256i)a, (__m256i)b);
    const __m256i high = _mm256_unpackhi_epi64((__m256i)a, (__m256i)b);
    out[0] = (vu64)_mm256_permute2x128_si256(low, high, 0x20);
    out[1] = (vu64)_mm256_permute2x128_si256(low, high, 0x31);
}

#endif
