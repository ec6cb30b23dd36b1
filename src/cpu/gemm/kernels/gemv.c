#include "cpu/gemm/kernels/gemv.h"

#include "cpu/gemm/kernels/rounding.h"

/* Lines that are read together. A complex factor takes two registers. */
enum { LINES = IS_COMPLEX ? 4 : 8 };

NOINLINE vec load_ragged(const value *p, int64_t n)
{
    return vec_load_n(p, n);
}

/* Without a masked instruction, a partial load is too much code to repeat for every line. */
INLINE vec load(const value *p, int64_t n, unsigned rounding)
{
    const bool masked = VEC_BYTES >= 64 || (VEC_BYTES == 32 && sizeof(value) >= 4);
    return rounded_as(n == LANES || masked ? vec_load_n(p, n) : load_ragged(p, n), rounding);
}

/* A complex factor multiplies part by part, and so do the sums of its products. That leaves the
 * shuffles for the end. A real number uses the first half alone. */
struct parts {
    vec real, imaginary;
};

INLINE struct parts parts_of(vec x)
{
#define REAL_HALF(i) ((i) & ~(sizeof(sum) / 8))
#define IMAGINARY_HALF(i) ((i) | sizeof(sum) / 8)
    if (!IS_COMPLEX)
        return (struct parts){x, x};
    return (struct parts){(vec)SHUFFLE32(x, x, REAL_HALF), (vec)SHUFFLE32(x, x, IMAGINARY_HALF)};
#undef REAL_HALF
#undef IMAGINARY_HALF
}

INLINE vec fused(vec a, vec b, vec c)
{
    return sizeof(component) == sizeof(float) ? (vec)vf32_fma((vf32)a, (vf32)b, (vf32)c)
                                              : (vec)vf64_fma((vf64)a, (vf64)b, (vf64)c);
}

INLINE void add_product(struct parts *total, struct parts factor, vec b)
{
    total->real = fused(factor.real, b, total->real);
    if (IS_COMPLEX)
        total->imaginary = fused(factor.imaginary, b, total->imaginary);
}

/* `signs` conjugates the b that was summed. */
INLINE vec joined(struct parts total, vu32 signs)
{
    if (!IS_COMPLEX)
        return total.real;
    return vec_flip(total.real, signs) + vec_times_i(vec_flip(total.imaginary, signs));
}

INLINE void add_to_vector(sum *y, const value *const row[LINES], const struct parts factor[LINES],
                          int count, int64_t j, int64_t lanes, vu32 signs, unsigned rounding)
{
    /* y joins last, so that narrow rows do not wait for each other. */
    struct parts total = {{0}, {0}};
    UNROLL
    for (int r = 0; r < count; r++)
        add_product(&total, factor[r], load(row[r] + j, lanes, rounding));
    vec_store_sums(y + j, vec_load_sums(y + j, LANES) + joined(total, signs), LANES);
}

INLINE void add_rows(const struct xs_gemv_slab *x, int64_t p, int count, vu32 signs,
                     unsigned rounding)
{
    const value *row[LINES];
    struct parts factor[LINES];
    UNROLL
    for (int r = 0; r < count; r++) {
        row[r] = xs_line(&x->b, p + r);
        factor[r] = parts_of(vec_splat(((const sum *)x->x)[p + r]));
    }

    sum *y = x->y;
    const int64_t n = x->n;
    int64_t j = 0;
    for (; j + LANES <= n; j += LANES)
        add_to_vector(y, row, factor, count, j, LANES, signs, rounding);
    if (j < n)
        add_to_vector(y, row, factor, count, j, n - j, signs, rounding);
}

INLINE void add_all_rows(const struct xs_gemv_slab *x, unsigned rounding)
{
    const vu32 signs = conjugating_signs(x->changes & XS_PACK_CONJUGATE);
    int64_t p = 0;
    for (; p + LINES <= x->k; p += LINES)
        add_rows(x, p, LINES, signs, rounding);
    for (; p < x->k; p++)
        add_rows(x, p, 1, signs, rounding);
}

static void by_rows(const struct xs_gemv_slab *x)
{
    if (IS_FP32 && x->changes & XS_PACK_ROUND_TO_HF32)
        add_all_rows(x, XS_PACK_ROUND_TO_HF32);
    else if (IS_FP32 && x->changes & XS_PACK_ROUND_TO_FP16)
        add_all_rows(x, XS_PACK_ROUND_TO_FP16);
    else
        add_all_rows(x, 0);
}

/* Lane c of the result is the sum of v[c]'s lanes. Each adds up in the same order. */
INLINE vec lane_sums(vec v[LANES])
{
    /* A round adds neighbours, and so fits two vectors into one. The first rounds keep within 16
     * bytes, where shuffles are cheap; later ones add whole such pieces. */
    enum { WORDS = sizeof(sum) / 4 };
#define NEAR_EVEN(i) ((i) / 4 * 4 + (i) % 4 / 2 * LANES32 + (WORDS == 1 ? (i) % 2 * 2 : (i) % 2))
#define NEAR_ODD(i) (NEAR_EVEN(i) + WORDS % 4)
#define FAR_EVEN(i) ((i) + (i) / 4 * 4)
#define FAR_ODD(i) (FAR_EVEN(i) + 4)
    UNROLL
    for (int64_t left = LANES / 2; left > 0; left /= 2) {
        UNROLL
        for (int64_t c = 0; c < left; c++) {
            const vec a = v[2 * c], b = v[2 * c + 1];
            v[c] = left >= VEC_BYTES / 16
                       ? (vec)SHUFFLE32(a, b, NEAR_EVEN) + (vec)SHUFFLE32(a, b, NEAR_ODD)
                       : (vec)SHUFFLE32(a, b, FAR_EVEN) + (vec)SHUFFLE32(a, b, FAR_ODD);
        }
    }
#undef NEAR_EVEN
#undef NEAR_ODD
#undef FAR_EVEN
#undef FAR_ODD
    return v[0];
}

INLINE void dot_step(struct parts total[LINES], const sum *x, const value *const column[LINES],
                     int64_t p, int64_t lanes, unsigned rounding)
{
    const struct parts factor = parts_of(vec_load_sums(x + p, lanes));
    UNROLL
    for (int c = 0; c < LINES; c++)
        add_product(&total[c], factor, load(column[c] + p, lanes, rounding));
}

/* out[c] = the lanes of x times column j + c. Columns past the last repeat it. */
INLINE void dot_columns(const struct xs_gemv_slab *x, int64_t j, vec out[LINES], vu32 signs,
                        unsigned rounding)
{
    const value *column[LINES];
    struct parts total[LINES];
    UNROLL
    for (int c = 0; c < LINES; c++) {
        column[c] = xs_line(&x->b, xs_min(j + c, x->n - 1));
        total[c] = (struct parts){{0}, {0}};
    }

    const int64_t k = x->k;
    int64_t p = 0;
    for (; p + LANES <= k; p += LANES)
        dot_step(total, x->x, column, p, LANES, rounding);
    if (p < k)
        dot_step(total, x->x, column, p, k - p, rounding);
    UNROLL
    for (int c = 0; c < LINES; c++)
        out[c] = joined(total[c], signs);
}

INLINE void dot_all_columns(const struct xs_gemv_slab *x, unsigned rounding)
{
    enum { BATCH = (int)LINES > (int)LANES ? (int)LINES : (int)LANES };
    const vu32 signs = conjugating_signs(x->changes & XS_PACK_CONJUGATE);
    for (int64_t j = 0; j < x->n; j += BATCH) {
        vec total[BATCH];
        for (int64_t c = 0; c < BATCH; c += LINES)
            if (j + c < x->n)
                dot_columns(x, j + c, total + c, signs, rounding);
            else
                memset(total + c, 0, LINES * sizeof(vec));
        for (int64_t c = 0; c < BATCH && j + c < x->n; c += LANES) {
            sum *y = (sum *)x->y + j + c;
            vec_store_sums(y, vec_load_sums(y, LANES) + lane_sums(total + c), LANES);
        }
    }
}

static void by_columns(const struct xs_gemv_slab *x)
{
    if (IS_FP32 && x->changes & XS_PACK_ROUND_TO_HF32)
        dot_all_columns(x, XS_PACK_ROUND_TO_HF32);
    else if (IS_FP32 && x->changes & XS_PACK_ROUND_TO_FP16)
        dot_all_columns(x, XS_PACK_ROUND_TO_FP16);
    else
        dot_all_columns(x, 0);
}

const struct xs_gemv_kernels TABLE = {.by_rows = by_rows, .by_columns = by_columns};
