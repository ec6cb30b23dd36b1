/* Shuffles that are stated once for every vector length. The compiler picks the instructions. */
#ifndef XS_CPU_SIMD_VEC_SHUFFLE_H
#define XS_CPU_SIMD_VEC_SHUFFLE_H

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

/* Transposes the 4 x 4 squares of 32-bit lanes that four vectors hold side by side. */
INLINE void vu32_transpose_squares(vu32 v[4])
{
#define LOW_LANES(i) ((i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * LANES32)
#define HIGH_LANES(i) (LOW_LANES(i) + 2)
#define LOW_PAIRS(i) ((i) / 4 * 4 + (i) % 2 + (i) % 4 / 2 * LANES32)
#define HIGH_PAIRS(i) (LOW_PAIRS(i) + 2)
    const vf32 a = SHUFFLE32(v[0], v[1], LOW_LANES), b = SHUFFLE32(v[0], v[1], HIGH_LANES);
    const vf32 c = SHUFFLE32(v[2], v[3], LOW_LANES), d = SHUFFLE32(v[2], v[3], HIGH_LANES);
    v[0] = (vu32)SHUFFLE32(a, c, LOW_PAIRS);
    v[1] = (vu32)SHUFFLE32(a, c, HIGH_PAIRS);
    v[2] = (vu32)SHUFFLE32(b, d, LOW_PAIRS);
    v[3] = (vu32)SHUFFLE32(b, d, HIGH_PAIRS);
#undef LOW_LANES
#undef HIGH_LANES
#undef LOW_PAIRS
#undef HIGH_PAIRS
}

/* Transposes LANES32 vectors. Shuffles within 16 bytes are the cheap ones, so they do the most. */
INLINE void vu32_transpose(vu32 v[LANES32])
{
    enum { SQUARES = LANES32 / 4 };
    UNROLL
    for (int64_t i = 0; i < LANES32; i += 4)
        vu32_transpose_squares(v + i);
    UNROLL
    for (int round = 1; round < SQUARES; round *= 2) {
        UNROLL
        for (int64_t column = 0; column < 4; column++) {
            vu32 zipped[SQUARES + 1];
            UNROLL
            for (int64_t i = 0; 2 * i < SQUARES; i++)
                vu128_zip(v[4 * i + column], v[4 * (i + SQUARES / 2) + column], &zipped[2 * i]);
            UNROLL
            for (int64_t i = 0; i < SQUARES; i++)
                v[4 * i + column] = zipped[i];
        }
    }
}

#endif
