#include "kernels/gemv.h"

#include "kernels/value.h"

/* Lines that are read together. A complex factor takes two registers. */
enum { LINES = IS_COMPLEX ? 4 : 8 };

INLINE vec load(const value *p, int64_t n, vu32 signs)
{
    return IS_COMPLEX ? vec_flip(vec_load_n(p, n), signs) : vec_load_n(p, n);
}

NOINLINE vec load_ragged(const value *p, int64_t n, vu32 signs)
{
    return load(p, n, signs);
}

INLINE void add_rows(const struct xs_gemv_block *x, int64_t p, int count, vu32 signs)
{
    const value *row[LINES];
    vec factor[LINES];
    UNROLL
    for (int r = 0; r < count; r++) {
        row[r] = xs_line(&x->b, p + r);
        factor[r] = vec_splat(((const sum *)x->x)[p + r]);
    }

    sum *y = x->y;
    const int64_t n = x->n;
    int64_t j = 0;
    for (; j + LANES <= n; j += LANES) {
        /* y joins last, so that narrow rows do not wait for each other. */
        vec total = vec_splat(0);
        UNROLL
        for (int r = 0; r < count; r++)
            total = vec_fma(factor[r], load(row[r] + j, LANES, signs), total);
        vec_store_sums(y + j, vec_load_sums(y + j, LANES) + total, LANES);
    }
    if (j < n) {
        vec total = vec_splat(0);
        UNROLL
        for (int r = 0; r < count; r++)
            total = vec_fma(factor[r], load(row[r] + j, n - j, signs), total);
        vec_store_sums(y + j, vec_load_sums(y + j, LANES) + total, LANES);
    }
}

static void by_rows(const struct xs_gemv_block *x)
{
    const vu32 signs = conjugating_signs(x->conjugate_b);
    int64_t p = 0;
    for (; p + LINES <= x->k; p += LINES)
        add_rows(x, p, LINES, signs);
    for (; p < x->k; p++)
        add_rows(x, p, 1, signs);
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

/* total[c] = the lanes of x times column j + c. Columns past the last repeat it. */
INLINE void dot_columns(const struct xs_gemv_block *x, int64_t j, vec total[LINES], vu32 signs)
{
    const value *column[LINES];
    vec running[LINES];
    UNROLL
    for (int c = 0; c < LINES; c++) {
        column[c] = xs_line(&x->b, xs_min(j + c, x->n - 1));
        running[c] = vec_splat(0);
    }

    const sum *factors = x->x;
    const int64_t k = x->k;
    int64_t p = 0;
    for (; p + LANES <= k; p += LANES) {
        const vec factor = vec_load_sums(factors + p, LANES);
        UNROLL
        for (int c = 0; c < LINES; c++)
            running[c] = vec_fma(factor, load(column[c] + p, LANES, signs), running[c]);
    }
    UNROLL
    for (int c = 0; c < LINES; c++)
        total[c] = running[c];
    if (p < k) {
        const vec factor = vec_load_sums(factors + p, k - p);
        for (int c = 0; c < LINES; c++)
            total[c] = vec_fma(factor, load_ragged(column[c] + p, k - p, signs), total[c]);
    }
}

static void by_columns(const struct xs_gemv_block *x)
{
    enum { BATCH = (int)LINES > (int)LANES ? (int)LINES : (int)LANES };
    const vu32 signs = conjugating_signs(x->conjugate_b);
    for (int64_t j = 0; j < x->n; j += BATCH) {
        vec total[BATCH];
        for (int64_t c = 0; c < BATCH; c += LINES)
            if (j + c < x->n)
                dot_columns(x, j + c, total + c, signs);
            else
                memset(total + c, 0, LINES * sizeof(vec));
        for (int64_t c = 0; c < BATCH && j + c < x->n; c += LANES) {
            sum *y = (sum *)x->y + j + c;
            vec_store_sums(y, vec_load_sums(y, LANES) + lane_sums(total + c), LANES);
        }
    }
}

const struct xs_gemv_kernels TABLE = {.by_rows = by_rows, .by_columns = by_columns};
