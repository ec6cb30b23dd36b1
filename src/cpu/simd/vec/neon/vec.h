/* AArch64 Advanced SIMD. portable/vec.h says what each function does. */
#ifndef XS_CPU_SIMD_VEC_NEON_VEC_H
#define XS_CPU_SIMD_VEC_NEON_VEC_H

#include <arm_neon.h>

#define VEC_BYTES 16
#define VEC_REGISTERS 32

#include "cpu/simd/vec/types.h"

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return vfmaq_f32(c, a, b);
}

INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return vfmaq_f64(c, a, b);
}

INLINE vu32 vu32_splat_i8(int8_t x)
{
    return vdupq_n_u32((uint32_t)x);
}

INLINE vu32 vu32_fma_i8(vu32 a, vu32 b, vu32 c)
{
    return vmlaq_u32(c, a, b);
}

INLINE vf32 vf32_load_f16(const uint16_t *p)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}

INLINE vf32 vf32_splat_f16(uint16_t x)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(x)));
}

INLINE void vf32_store_f16(uint16_t *p, vf32 v)
{
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

INLINE vu32 vu32_load_high16(const uint16_t *p)
{
    return vshll_n_u16(vld1_u16(p), 16);
}

INLINE void vu32_store_high16(uint16_t *p, vu32 v)
{
    vst1_u16(p, vshrn_n_u32(v, 16));
}

INLINE vu32 vu32_load_i8(const int8_t *p)
{
    uint32_t four;
    memcpy(&four, p, sizeof four);
    return (vu32)vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(vdup_n_u32(four)))));
}

INLINE void vu32_store_i8(int8_t *p, vu32 v)
{
    const uint16x4_t words = vmovn_u32(v);
    const uint32_t four =
        vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(words, words))), 0);
    memcpy(p, &four, sizeof four);
}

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

INLINE void raw_stream(void *p, vu32 v)
{
    raw_store(p, v); /* Arm cores notice a run of whole-line stores by themselves. */
}

INLINE void raw_stream_fence(void)
{
}

INLINE uint64_t raw_nonzero_bytes(vu32 v)
{
    return nonzero_bytes_by_words(v);
}

INLINE void vu32_zip(vu32 a, vu32 b, vu32 out[2])
{
    out[0] = vzip1q_u32(a, b);
    out[1] = vzip2q_u32(a, b);
}

INLINE void vu64_zip(vu64 a, vu64 b, vu64 out[2])
{
    out[0] = vzip1q_u64(a, b);
    out[1] = vzip2q_u64(a, b);
}

#endif
