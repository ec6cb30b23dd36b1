#ifndef XS_CPU_SIMD_VEC_NEON_EXPAND_H
#define XS_CPU_SIMD_VEC_NEON_EXPAND_H

#include "cpu/simd/vec/expansions.h"
#include "cpu/simd/vec/neon/vec.h"

INLINE vu32 vu32_expand(vu32 v, unsigned mask)
{
    /* The bytes of lane -1 are out of range, and so give 0. */
    const vu32 bytes = vu32_load_i8(xs_expansions[mask]) * 0x04040404 + 0x03020100;
    return (vu32)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)bytes);
}

#endif
