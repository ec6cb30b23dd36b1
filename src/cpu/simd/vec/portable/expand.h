#ifndef XS_CPU_SIMD_VEC_PORTABLE_EXPAND_H
#define XS_CPU_SIMD_VEC_PORTABLE_EXPAND_H

#include "cpu/simd/vec/expansions.h"
#include "cpu/simd/vec/portable/vec.h"

/* Spreads the first lanes of v over those whose bit is set in the mask. The others are 0. */
INLINE vu32 vu32_expand(vu32 v, unsigned mask)
{
    const vu32 from = vu32_load_i8(xs_expansions[mask]);
    const vu32 picked = {v[from[0] % 4], v[from[1] % 4], v[from[2] % 4], v[from[3] % 4]};
    return picked & (vu32)((vi32)from >= 0);
}

#endif
