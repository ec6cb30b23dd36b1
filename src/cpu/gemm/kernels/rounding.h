/* Rounding fp32 factors to the narrower precisions of cubeMathType, in registers. */
#ifndef XS_CPU_GEMM_KERNELS_ROUNDING_H
#define XS_CPU_GEMM_KERNELS_ROUNDING_H

#include "cpu/gemm/kernels/panel.h"
#include "cpu/simd/value.h"

enum { IS_FP32 = _Generic((value)0, float : 1, default : 0) };

INLINE vec round_to_fp16(vec v)
{
    uint16_t halves[LANES32];
    vf32_store_f16(halves, (vf32)v);
    return (vec)vf32_load_f16(halves);
}

/* To nearest, ties to even. A NaN could be carried into a number, so it becomes all ones. */
INLINE vec round_to_hf32(vec v)
{
    const vu32 bits = (vu32)v, is_nan = (vu32)((vf32)v != (vf32)bits);
    return (vec)(((bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000) | is_nan);
}

/* `changes` are XS_PACK_*. Other types than fp32 are never rounded. */
INLINE vec rounded_as(vec v, unsigned changes)
{
    if (!IS_FP32 || LIKELY(!(changes & (XS_PACK_ROUND_TO_FP16 | XS_PACK_ROUND_TO_HF32))))
        return v;
    return changes & XS_PACK_ROUND_TO_FP16 ? round_to_fp16(v) : round_to_hf32(v);
}

#endif
