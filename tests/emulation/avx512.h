/* Lets an AVX2 processor run the AVX-512 kernels, slowly. The `emulated` preset includes this ahead
 * of each. SIMDe supplies the intrinsics; those that it lacks are spelt out below. */
#ifndef TESTS_EMULATION_AVX512_H
#define TESTS_EMULATION_AVX512_H

#pragma GCC system_header

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#ifdef EMULATE_AVX512VNNI
#define __AVX512VNNI__ 1
#endif
#ifdef EMULATE_AVX512BF16
#define __AVX512BF16__ 1
#endif

/* SIMDe 0.7.4 gives this alias the wrong arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

typedef union {
    simde__m512i whole;
    simde__m512 whole_f32;
    __m256 half_f32[2];
    uint8_t u8[64];
    uint16_t u16[32];
    uint32_t u32[16];
    float f32[16];
} lanes512;

typedef union {
    __m256i whole;
    __m128i half[2];
    uint16_t u16[16];
} lanes256;

#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps emulated_cvtph_ps
static inline simde__m512 emulated_cvtph_ps(__m256i a)
{
    const lanes256 in = {a};
    return (lanes512){.half_f32 = {_mm256_cvtph_ps(in.half[0]), _mm256_cvtph_ps(in.half[1])}}
        .whole_f32;
}

#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(a, rounding)                                                               \
    _mm256_set_m128i(_mm256_cvtps_ph((lanes512){.whole_f32 = (a)}.half_f32[1], rounding),          \
                     _mm256_cvtps_ph((lanes512){.whole_f32 = (a)}.half_f32[0], rounding))

#undef _mm512_cvtepi32_epi16
#define _mm512_cvtepi32_epi16 emulated_cvtepi32_epi16
static inline __m256i emulated_cvtepi32_epi16(simde__m512i a)
{
    lanes256 out;
    for (int i = 0; i < 16; i++)
        out.u16[i] = (uint16_t)(lanes512){a}.u32[i];
    return out.whole;
}

#undef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8 emulated_cvtepi32_epi8
static inline __m128i emulated_cvtepi32_epi8(simde__m512i a)
{
    uint8_t out[16];
    for (int i = 0; i < 16; i++)
        out[i] = (uint8_t)(lanes512){a}.u32[i];
    return _mm_loadu_si128((const void *)out);
}

#undef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32 emulated_cvtepi8_epi32
static inline simde__m512i emulated_cvtepi8_epi32(__m128i a)
{
    lanes512 out;
    for (int i = 0; i < 16; i++)
        out.u32[i] = (uint32_t)((__v16qs)a)[i];
    return out.whole;
}

#undef _mm512_maskz_loadu_epi8
#define _mm512_maskz_loadu_epi8 emulated_maskz_loadu_epi8
static inline simde__m512i emulated_maskz_loadu_epi8(uint64_t mask, const void *p)
{
    lanes512 out = {0};
    for (; mask; mask &= mask - 1)
        out.u8[__builtin_ctzll(mask)] = ((const uint8_t *)p)[__builtin_ctzll(mask)];
    return out.whole;
}

#undef _mm512_maskz_expand_epi32
#define _mm512_maskz_expand_epi32 emulated_maskz_expand_epi32
static inline simde__m512i emulated_maskz_expand_epi32(unsigned mask, simde__m512i a)
{
    const lanes512 in = {a};
    lanes512 out = {0};
    for (int next = 0; mask; mask &= mask - 1)
        out.u32[__builtin_ctz(mask)] = in.u32[next++];
    return out.whole;
}

#undef _mm512_mask_storeu_epi8
#define _mm512_mask_storeu_epi8 emulated_mask_storeu_epi8
static inline void emulated_mask_storeu_epi8(void *p, uint64_t mask, simde__m512i a)
{
    const lanes512 in = {a};
    for (; mask; mask &= mask - 1)
        ((uint8_t *)p)[__builtin_ctzll(mask)] = in.u8[__builtin_ctzll(mask)];
}

#undef _mm512_stream_si512
#define _mm512_stream_si512 emulated_stream_si512
static inline void emulated_stream_si512(void *p, simde__m512i a)
{
    if ((uintptr_t)p % 64)
        __builtin_trap(); /* As the instruction would. */
    __builtin_memcpy(p, &a, sizeof a);
}

#endif
