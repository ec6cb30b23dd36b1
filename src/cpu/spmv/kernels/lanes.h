/* What SpMV's loops share: filling, masking and adding up the lanes of one vector. */
#ifndef XS_CPU_SPMV_KERNELS_LANES_H
#define XS_CPU_SPMV_KERNELS_LANES_H

#include "cpu/simd/lanes.h"

enum index_width { INDEX_16, INDEX_32, INDEX_64 };

INLINE int64_t index_at(const void *indices, enum index_width width, int64_t i)
{
    return width == INDEX_16   ? ((const uint16_t *)indices)[i]
           : width == INDEX_32 ? ((const int32_t *)indices)[i]
                               : ((const int64_t *)indices)[i];
}

/* x[indices[first : first + LANES]], by scalar loads, which match or beat the gather instructions.
 */
INLINE vec vec_gather(const sum *x, const void *indices, enum index_width width, int64_t first)
{
    enum { WORDS = (sizeof(sum) + 7) / 8 };
    vf32 singles = {0};
    double doubles[8] = {0};
    uint64_t four = 0;
    UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        /* Loads are what is short, so one fetches four small indices. */
        const bool together = width == INDEX_16 && LANES >= 4;
        if (together && lane % 4 == 0)
            memcpy(&four, (const uint16_t *)indices + first + lane, sizeof four);
        const sum *element = x + (together ? (int64_t)(four >> lane % 4 * 16 & UINT16_MAX)
                                           : index_at(indices, width, first + lane));
        if (sizeof(sum) == 4) {
            singles[lane] = *(const float *)element;
            continue;
        }
        UNROLL
        for (int word = 0; word < WORDS; word++)
            memcpy(&doubles[lane * WORDS + word], (const char *)element + 8L * word, 8);
    }
    if (sizeof(sum) == 4)
        return (vec)singles;
        /* In one step. Lane by lane, gcc takes eight doubles through the stack, at a third of the
         * speed. */
#if VEC_BYTES == 64
    return (vec)(vf64){doubles[0], doubles[1], doubles[2], doubles[3],
                       doubles[4], doubles[5], doubles[6], doubles[7]};
#else
    vf64 all = {0};
    UNROLL
    for (size_t i = 0; i < sizeof all / 8; i++)
        all[i] = doubles[i];
    return (vec)all;
#endif
}

/* The same for values. */
INLINE vec vec_gather_values(const value *values, const int32_t *positions)
{
    if (sizeof(value) == sizeof(sum))
        return vec_gather((const sum *)values, positions, INDEX_32, 0);
    vu16 halves = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        halves[lane] = ((const uint16_t *)values)[positions[lane]];
    const union staging part = {(vu32)halves};
    return vec_load(part.values);
}

/* Zero in each lane whose bit is clear. */
INLINE vec keep_lanes(vec v, uint32_t bits)
{
#define BIT_OF_LANE(i) (1U << (i) / (sizeof(sum) / 4))
    return (vec)((vu32)v & (vu32)(((vu32){EACH_LANE32(BIT_OF_LANE)} & bits) != 0));
#undef BIT_OF_LANE
}

INLINE sum vec_total(vec v)
{
    add_across(&v, 1);
    return vec_first(v);
}

/* x, for indices that count from `base`. */
INLINE const sum *rebased(const void *x, int base)
{
    return (const sum *)((uintptr_t)x - (uintptr_t)base * sizeof(sum));
}

#endif
