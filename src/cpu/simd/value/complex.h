/* What c64.h and c128.h share. A vector holds real and imaginary parts in turn, as memory does. */
#ifndef XS_CPU_SIMD_VALUE_COMPLEX_H
#define XS_CPU_SIMD_VALUE_COMPLEX_H

#include "cpu/simd/vec/shuffle.h"

/* The 32-bit lanes of one part, and where lane i finds each part of its number. */
enum { PART_LANES = sizeof(sum) / 8 };
#define REAL_PART(i) ((i) & ~PART_LANES)
#define IMAGINARY_PART(i) ((i) | PART_LANES)
#define OTHER_PART(i) ((i) ^ PART_LANES)
#define REAL_SIGN(i) ((i) % (2 * PART_LANES) == PART_LANES - 1 ? 0x80000000 : 0)

INLINE vec vec_load(const value *p)
{
    return (vec)raw_load(p);
}

INLINE void vec_store(value *p, vec v)
{
    raw_store(p, (vu32)v);
}

/* The textbook product, lane by lane. What depends on `factor` alone is worked out once when it
 * meets several x, so pass the operand that is reused first. */
INLINE vec vec_fma(vec factor, vec x, vec total)
{
    const vec real = (vec)SHUFFLE32(factor, factor, REAL_PART);
    const vu32 imaginary = (vu32)SHUFFLE32(factor, factor, IMAGINARY_PART);
    const vec crossed = (vec)(imaginary ^ (vu32){EACH_LANE32(REAL_SIGN)});
    return parts_fma(crossed, (vec)SHUFFLE32(x, x, OTHER_PART), parts_fma(real, x, total));
}

#endif
