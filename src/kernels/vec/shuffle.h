/* Shuffles that are stated once for every vector length. The compiler picks the instructions. */
#ifndef XS_KERNELS_VEC_SHUFFLE_H
#define XS_KERNELS_VEC_SHUFFLE_H

#include "vec.h"

/* f(0), f(1), ... for each 32-bit lane. */
#define FOUR_LANES(f, i) f(i), f((i) + 1), f((i) + 2), f((i) + 3)
#if VEC_BYTES == 16
#define EACH_LANE32(f) FOUR_LANES(f, 0)
#elif VEC_BYTES == 32
#define EACH_LANE32(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#else
#define EACH_LANE32(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#endif

/* A vf32 whose lane i is lane from(i) of a followed by b. `from` is a macro, as the lanes must be
 * constant expressions. Wider elements move as several lanes. */
#ifdef __clang__
#define SHUFFLE32(a, b, from) __builtin_shufflevector((vf32)(a), (vf32)(b), EACH_LANE32(from))
#else
#define SHUFFLE32(a, b, from) __builtin_shuffle((vf32)(a), (vf32)(b), (vu32){EACH_LANE32(from)})
#endif

/* vu32_zip for elements of 16 bytes, where a vector holds several. */
INLINE void vu128_zip(vu32 a, vu32 b, vu32 *out)
{
#define LOW_HALVES(i) ((i) / 8 * 4 + (i) % 4 + (i) / 4 % 2 * LANES32)
#define HIGH_HALVES(i) (LOW_HALVES(i) + LANES32 / 2)
    out[0] = (vu32)SHUFFLE32(a, b, LOW_HALVES);
    out[1] = (vu32)SHUFFLE32(a, b, HIGH_HALVES);
#undef LOW_HALVES
#undef HIGH_HALVES
}

#endif
