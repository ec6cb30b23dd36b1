/* Choosing between lanes, and adding across them. */
#ifndef XS_CPU_SIMD_LANES_H
#define XS_CPU_SIMD_LANES_H

#include "cpu/simd/value.h"

/* What a comparison gives: integers as wide as a component, all ones where it holds. */
typedef __typeof__(_Generic((component)0, double : (int64_t)0, default : (int32_t)0)) lane_integer;
typedef lane_integer vmask __attribute__((vector_size(VEC_BYTES)));

INLINE vec vec_select(vmask wanted, vec yes, vec no)
{
    return (vec)(((vmask)yes & wanted) | ((vmask)no & ~wanted));
}

INLINE vec vec_keep(vmask wanted, vec v)
{
    return (vec)((vmask)v & wanted);
}

INLINE vmask vec_is_nan(vec v)
{
    const vec same = v;
    return v != same;
}

INLINE vmask first_lanes(int64_t n)
{
#define LANE_NUMBER(i) ((i)*4 / (int)sizeof(sum))
    return (vmask)((vi32){EACH_LANE32(LANE_NUMBER)} < (int32_t)n);
#undef LANE_NUMBER
}

/* Sets the lanes of a and b side by side in pairs, for the round that starts with `span` lanes
 * already combined. The first rounds stay within 16 bytes, where shuffles are cheapest. */
INLINE void pair_lanes(vec a, vec b, int span, vec *even, vec *odd)
{
    enum { STEP = sizeof(sum) == 4 ? 1 : 2 };
#define NEAR_EVEN(i) ((i) / 4 * 4 + (i) % 2 * (2 / STEP) + (i) / 2 % 2 * LANES32)
#define NEAR_ODD(i) (NEAR_EVEN(i) + STEP)
#define FAR_EVEN(i) ((i) / 4 * 8 + (i) % 4)
#define FAR_ODD(i) (FAR_EVEN(i) + 4)
    const bool near = span * sizeof(sum) < 16;
    *even = (vec)(near ? SHUFFLE32(a, b, NEAR_EVEN) : SHUFFLE32(a, b, FAR_EVEN));
    *odd = (vec)(near ? SHUFFLE32(a, b, NEAR_ODD) : SHUFFLE32(a, b, FAR_ODD));
#undef NEAR_EVEN
#undef NEAR_ODD
#undef FAR_EVEN
#undef FAR_ODD
}

/* Swaps neighbouring pieces of 16 or 32 bytes. */
INLINE vec swap_pieces(vec v, size_t bytes)
{
#define SWAP_16(i) (((i) ^ 4) % LANES32)
#define SWAP_32(i) (((i) ^ 8) % LANES32)
    return (vec)(bytes == 16 ? SHUFFLE32(v, v, SWAP_16) : SHUFFLE32(v, v, SWAP_32));
#undef SWAP_16
#undef SWAP_32
}

/* Adds up each of `count` vectors, a constant power of two. The totals fill the lanes of v[0], v[1]
 * and so on, in order; a single one fills all of v[0]. Sharing the rounds makes four totals cost
 * less than two separate ones. */
INLINE void add_across(vec *v, int count)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        const int left = count >> round > 1 ? count >> round : 1;
        UNROLL
        for (int i = 0; i < left; i += 2) {
            vec even = v[i], odd;
            if (count * sizeof(sum) <= 16 && sizeof(sum) << round >= 16)
                odd = swap_pieces(even, sizeof(sum) << round);
            else
                pair_lanes(v[i], v[left > 1 ? i + 1 : i], 1 << round, &even, &odd);
            v[i / 2] = even + odd;
        }
    }
}

/* The greatest lane, in every lane. */
INLINE vec max_across(vec v)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vec even, odd;
        pair_lanes(v, v, 1 << round, &even, &odd);
        v = vec_select(even > odd, even, odd);
    }
    return v;
}

#endif
