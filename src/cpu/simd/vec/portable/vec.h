/* Plain C, for any processor. Also the statement of what every instruction set supplies. */
#ifndef XS_CPU_SIMD_VEC_PORTABLE_VEC_H
#define XS_CPU_SIMD_VEC_PORTABLE_VEC_H

#define VEC_BYTES 16
#define VEC_REGISTERS 16

#include "cpu/simd/vec/types.h"
#include "runtime/half.h"

/* a * b + c. Fused where the processor can. */
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return a * b + c;
}

INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return a * b + c;
}

/* x in the form that vu32_fma_i8 takes as its first factor. */
INLINE vu32 vu32_splat_i8(int8_t x)
{
    return (uint32_t)x + (vu32){0};
}

/* a * b + c, wrapping, where b comes from vu32_load_i8. */
INLINE vu32 vu32_fma_i8(vu32 a, vu32 b, vu32 c)
{
    /* The product fits in 16 bits, and such multiplies are the ones that every vector unit has. */
    return (vu32)((vi32)((vu32)((vu16)a * (vu16)b) << 16) >> 16) + c;
}

/* Loads that widen, and stores that narrow, LANES32 values. */
INLINE vf32 vf32_load_f16(const uint16_t *p)
{
    /* xs_from_f16 without its branches, which every unrolled loop would repeat for every lane. */
    vu16 packed = {0};
    memcpy(&packed, p, LANES32 * sizeof *p);
    const vi32 half = {packed[0], packed[1], packed[2], packed[3]}, magnitude = half & 0x7FFF;
    const vi32 normal = (magnitude << 13) + ((127 - 15) << 23), is_tiny = magnitude < 0x0400;
    const vi32 tiny = (vi32)(__builtin_convertvector(magnitude, vf32) * 0x1p-24F);
    const vi32 bits = (tiny & is_tiny) | (normal & ~is_tiny) | ((magnitude >= 0x7C00) & 0x7F800000);
    return (vf32)((vu32)bits | (vu32)(half ^ magnitude) << 16);
}

INLINE vf32 vf32_splat_f16(uint16_t x)
{
    return xs_from_f16(x) - (vf32){0};
}

INLINE void vf32_store_f16(uint16_t *p, vf32 v)
{
    for (int i = 0; i < LANES32; i++)
        p[i] = xs_to_f16(v[i]);
}

/* Into, and out of, the high half of each lane. */
INLINE vu32 vu32_load_high16(const uint16_t *p)
{
    return (vu32){p[0], p[1], p[2], p[3]} << 16;
}

INLINE void vu32_store_high16(uint16_t *p, vu32 v)
{
    for (int i = 0; i < LANES32; i++)
        p[i] = (uint16_t)(v[i] >> 16);
}

INLINE vu32 vu32_load_i8(const int8_t *p)
{
    return (vu32)(vi32){p[0], p[1], p[2], p[3]};
}

/* Each lane is within the range of int8. */
INLINE void vu32_store_i8(int8_t *p, vu32 v)
{
    for (int i = 0; i < LANES32; i++)
        p[i] = (int8_t)v[i];
}

/* The first `bytes` < VEC_BYTES, a multiple of the constant `unit`. The rest loads as zeros, and
 * memory past them is not touched. */
INLINE vu32 raw_load_part(const void *p, int64_t bytes, int unit)
{
    vu32 v = {0};
    copy_short(&v, p, bytes & -unit);
    return v;
}

INLINE void raw_store_part(void *p, vu32 v, int64_t bytes, int unit)
{
    copy_short(p, &v, bytes & -unit);
}

/* An aligned store that may pass the caches by. Call raw_stream_fence before others read it. */
INLINE void raw_stream(void *p, vu32 v)
{
    raw_store(p, v);
}

INLINE void raw_stream_fence(void)
{
}

/* Bit i says whether byte i is not zero. */
INLINE uint64_t raw_nonzero_bytes(vu32 v)
{
    return nonzero_bytes_by_words(v);
}

/* out = a[0], b[0], a[1], b[1], ... */
INLINE void vu32_zip(vu32 a, vu32 b, vu32 out[2])
{
    out[0] = (vu32){a[0], b[0], a[1], b[1]};
    out[1] = (vu32){a[2], b[2], a[3], b[3]};
}

INLINE void vu64_zip(vu64 a, vu64 b, vu64 out[2])
{
    out[0] = (vu64){a[0], b[0]};
    out[1] = (vu64){a[1], b[1]};
}

#endif
