/* The value type that a kernel is being compiled for. The build names its header, which gives:
 *
 *   value, sum, result   an input as stored; what products add up in; an output as stored
 *   vec                  LANES sums
 *   vec_load, vec_store  LANES values, widened to sums and rounded back
 *   vec_factor, vec_fma  one value in every lane, and total + factor * x for a loaded x
 *
 * For a complex type, + and - work on a vec, but * is part by part: use vec_mul. */
#ifndef XS_CPU_SIMD_VALUE_H
#define XS_CPU_SIMD_VALUE_H

#include VALUE_HEADER
#include "cpu/simd/vec/shuffle.h"

/* A sum, or the real or imaginary part of one. */
typedef __typeof__((vec){0}[0]) component;

enum { LANES = VEC_BYTES / sizeof(sum), IS_COMPLEX = sizeof(sum) > sizeof(component) };

/* Subtracting zero keeps the sign of -0, and so compiles to a bare broadcast. */
INLINE vec vec_splat(sum x)
{
    return IS_COMPLEX ? vec_factor((const void *)&x) : (component)x - (vec){0};
}

/* The products of sums, lane by lane. */
INLINE vec vec_mul(vec a, vec b)
{
    return IS_COMPLEX ? vec_fma(a, b, -(vec){0}) : a * b;
}

/* Bits for vec_flip: the signs of the imaginary parts if `conjugate`, and otherwise none. */
INLINE vu32 conjugating_signs(bool conjugate)
{
#define LAST_OF_SUM(i) (IS_COMPLEX && ((i) + 1) % (sizeof(sum) / 4) == 0 ? 0x80000000 : 0)
    return conjugate ? (vu32){EACH_LANE32(LAST_OF_SUM)} : (vu32){0};
#undef LAST_OF_SUM
}

INLINE vec vec_flip(vec v, vu32 signs)
{
    return (vec)((vu32)v ^ signs);
}

/* i * v, for a complex type. */
INLINE vec vec_times_i(vec v)
{
#define SWAP_PARTS(i) ((i) ^ sizeof(sum) / 8)
    return (vec)SHUFFLE32(vec_flip(v, conjugating_signs(true)), v, SWAP_PARTS);
#undef SWAP_PARTS
}

/* The first lane. */
INLINE sum vec_first(vec v)
{
    sum first;
    memcpy(&first, &v, sizeof first);
    return first;
}

/* One value as a sum. */
INLINE sum widened(const value *p)
{
    return _Generic((value)0, sum : *(const sum *)p, default : vec_first(vec_factor(p)));
}

/* A vector that can be read as values without breaking the aliasing rules. */
union staging {
    vu32 raw;
    value values[VEC_BYTES / sizeof(value)];
};

/* The _n forms move the first n <= LANES, and touch no memory past them. */
INLINE vec vec_load_n(const value *p, int64_t n)
{
    if (n == LANES)
        return vec_load(p);
    const union staging part = {raw_load_part(p, n * (int64_t)sizeof *p, sizeof *p)};
    return vec_load(part.values);
}

INLINE void vec_store_n(value *p, vec v, int64_t n)
{
    if (n == LANES) {
        vec_store(p, v);
    } else {
        union staging part = {{0}};
        vec_store(part.values, v);
        raw_store_part(p, part.raw, n * (int64_t)sizeof *p, sizeof *p);
    }
}

INLINE vec vec_load_sums(const sum *p, int64_t n)
{
    return (vec)(n == LANES ? raw_load(p) : raw_load_part(p, n * (int64_t)sizeof *p, sizeof *p));
}

INLINE void vec_store_sums(sum *p, vec v, int64_t n)
{
    if (n == LANES)
        raw_store(p, (vu32)v);
    else
        raw_store_part(p, (vu32)v, n * (int64_t)sizeof *p, sizeof *p);
}

/* A result is stored either as a sum or as a value. */
enum { RESULT_IS_SUM = _Generic((result)0, sum : 1, default : 0) };

INLINE vec vec_load_results(const result *p, int64_t n)
{
    return RESULT_IS_SUM ? vec_load_sums((const sum *)p, n) : vec_load_n((const value *)p, n);
}

INLINE void vec_store_results(result *p, vec v, int64_t n)
{
    if (RESULT_IS_SUM)
        vec_store_sums((sum *)p, v, n);
    else
        vec_store_n((value *)p, v, n);
}

/* Transposes LANES vectors in place. */
INLINE void vec_transpose(vec v[LANES])
{
    union {
        vec all[LANES32];
        vu32 narrow[LANES32];
        vu64 wide[LANES32];
    } u;
    if (sizeof(sum) == 4) {
        UNROLL
        for (int i = 0; i < LANES; i++)
            u.all[i] = v[i];
        vu32_transpose(u.narrow);
        UNROLL
        for (int i = 0; i < LANES; i++)
            v[i] = u.all[i];
        return;
    }
    UNROLL
    for (int round = 1; round < LANES; round *= 2) { /* Perfect shuffles. */
        UNROLL
        for (int64_t i = 0; i < LANES / 2; i++)
            if (sizeof(sum) == 8)
                vu64_zip((vu64)v[i], (vu64)v[i + LANES / 2], &u.wide[2 * i]);
            else
                vu128_zip((vu32)v[i], (vu32)v[i + LANES / 2], &u.narrow[2 * i]);
        UNROLL
        for (int i = 0; i < LANES; i++)
            v[i] = u.all[i];
    }
}

#endif
