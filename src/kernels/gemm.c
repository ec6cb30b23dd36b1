#include "kernels/gemm.h"

#include "kernels/value.h"

#ifdef MULTIPLY_PAIRS
#define multiply_add vf32_dot_bf16
#else
#define multiply_add vec_fma
#endif

/* MR x NV accumulators, NV vectors of B and one of A fit in the registers. */
enum { MR = XS_GEMM_TILE_ROWS, NV = VEC_REGISTERS / 8, NR = NV * LANES };

/* Up to MR rows of the block. Those past its end repeat the last, and are not stored. */
struct strip {
    const char *a[MR];
    sum *c[MR];
    const sum *addend[MR];
    int64_t rows, k;
    sum alpha, beta;
    const char *const *fetch, *const *fetch_end;
    int64_t pace; /* Steps of k between prefetches. */
};

/* A pair of bf16 is aligned to only two bytes. */
INLINE vec splat_word(const char *p)
{
    sum word;
    memcpy(&word, p, sizeof word);
    return vec_splat(word);
}

INLINE void step(vec total[MR][NV], const char *const a[MR], int64_t offset, const char *b, int mr,
                 int nv)
{
    vec row[NV];
    UNROLL
    for (int v = 0; v < nv; v++)
        row[v] = (vec)raw_load(b + (int64_t)v * VEC_BYTES);
    UNROLL
    for (int i = 0; i < mr; i++) {
        const vec factor = splat_word(a[i] + offset);
        UNROLL
        for (int v = 0; v < nv; v++)
            total[i][v] = multiply_add(factor, row[v], total[i][v]);
    }
}

INLINE void store_sums(const struct strip *s, int64_t i, int64_t j, vec total, int64_t lanes)
{
    total *= s->alpha;
    if (s->beta != 0)
        total = vec_fma(vec_splat(s->beta), vec_load_sums(s->addend[i] + j, lanes), total);
    vec_store_sums(s->c[i] + j, total, lanes);
}

NOINLINE void store_ragged(const struct strip *s, int64_t j, int64_t cols, vec total[MR][NV])
{
    const int64_t whole = cols / LANES;
    for (int64_t i = 0; i < s->rows; i++) {
        for (int64_t v = 0; v < whole; v++)
            store_sums(s, i, j + v * LANES, total[i][v], LANES);
        if (cols % LANES)
            store_sums(s, i, j + whole * LANES, total[i][whole], cols % LANES);
    }
}

INLINE void store_tile(const struct strip *s, int64_t j, int64_t cols, vec total[MR][NV], int mr,
                       int nv)
{
    if (UNLIKELY(cols < (int64_t)nv * LANES || s->rows < mr)) {
        vec copy[MR][NV]; /* The address of `total` would keep it out of the registers. */
        UNROLL
        for (int i = 0; i < mr * nv; i++)
            copy[i / nv][i % nv] = total[i / nv][i % nv];
        store_ragged(s, j, cols, copy);
        return;
    }
    if (s->alpha != 1) {
        UNROLL
        for (int i = 0; i < mr * nv; i++)
            total[i / nv][i % nv] *= s->alpha;
    }
    if (s->beta != 0) {
        UNROLL
        for (int i = 0; i < mr; i++) {
            UNROLL
            for (int64_t v = 0; v < nv; v++)
                total[i][v] = vec_fma(vec_splat(s->beta), vec_load(s->addend[i] + j + v * LANES),
                                      total[i][v]);
        }
    }
    UNROLL
    for (int i = 0; i < mr; i++) {
        sum *c = s->c[i] + j;
        UNROLL
        for (int64_t v = 0; v < nv; v++)
            vec_store(c + v * LANES, total[i][v]);
    }
}

/* Columns [j, j + cols) of the strip, in mr x nv registers. */
INLINE void tile(struct strip *s, const char *b, int64_t b_pitch, int64_t j, int64_t cols, int mr,
                 int nv)
{
    vec total[MR][NV];
    const char *a[MR];
    UNROLL
    for (int i = 0; i < mr; i++) {
        a[i] = s->a[i];
        UNROLL
        for (int v = 0; v < nv; v++)
            total[i][v] = vec_splat(0);
        UNROLL
        for (int at = 0; at < nv * LANES; at += XS_CACHE_LINE / sizeof(sum))
            __builtin_prefetch(s->c[i] + j + at);
    }

    const int64_t end = s->k * (int64_t)sizeof(sum);
    int64_t offset = 0;
    do {
        int64_t stop = end;
        if (s->fetch != s->fetch_end) {
            const char *piece = *s->fetch++;
            UNROLL
            for (int at = 0; at < XS_GEMM_FETCH_BYTES; at += XS_CACHE_LINE)
                __builtin_prefetch(piece + at, 0, 2);
            stop = xs_min(offset + s->pace * (int64_t)sizeof(sum), end);
        }
        do {
            step(total, a, offset, b, mr, nv);
            b += b_pitch;
            offset += sizeof(sum);
        } while (offset != stop);
    } while (offset != end);
    store_tile(s, j, cols, total, mr, nv);
}

INLINE void multiply_strip(const struct xs_gemm_block *x, struct strip *s, int mr)
{
    const char *b = x->b;
    int64_t b_pitch = x->b_pitch;
    for (int64_t j = 0; j < x->n; j += NR, b += x->panel_pitch) {
        const int64_t cols = x->n - j;
        if (cols <= NR && x->last_panel) {
            b = x->last_panel;
            b_pitch = (int64_t)NV * VEC_BYTES;
        }
        if (LIKELY(cols > NR - LANES))
            tile(s, b, b_pitch, j, xs_min(cols, NR), mr, NV);
        else if (NV > 3 && cols > (int64_t)2 * LANES)
            tile(s, b, b_pitch, j, cols, mr, NV - 1);
        else if (NV > 2 && cols > LANES)
            tile(s, b, b_pitch, j, cols, mr, 2);
        else
            tile(s, b, b_pitch, j, cols, mr, 1);
    }
}

INLINE void open_strip(const struct xs_gemm_block *x, struct strip *s, int64_t i, int mr)
{
    UNROLL
    for (int r = 0; r < mr; r++) {
        const int64_t row = i + (r < mr - 1 ? r : s->rows - 1);
        s->a[r] = xs_line(&x->a, row);
        s->c[r] = xs_line(&x->c, row);
        if (s->beta != 0)
            s->addend[r] = xs_line(&x->addend, row);
    }
}

NOINLINE void multiply_6_rows(const struct xs_gemm_block *x, struct strip *s, int64_t i)
{
    open_strip(x, s, i, 6);
    multiply_strip(x, s, 6);
}

NOINLINE void multiply_4_rows(const struct xs_gemm_block *x, struct strip *s, int64_t i)
{
    open_strip(x, s, i, 4);
    multiply_strip(x, s, 4);
}

NOINLINE void multiply_2_rows(const struct xs_gemm_block *x, struct strip *s, int64_t i)
{
    open_strip(x, s, i, 2);
    multiply_strip(x, s, 2);
}

static void multiply(const struct xs_gemm_block *x)
{
    struct strip s;
    s.k = s.pace = x->k;
    s.alpha = (sum)x->alpha;
    s.beta = (sum)x->beta;
    s.fetch = s.fetch_end = x->fetch;
    if (x->fetch_count) {
        const int64_t tiles = xs_ceil_div(x->m, MR) * xs_ceil_div(x->n, NR);
        s.fetch_end += x->fetch_count;
        s.pace = xs_ceil_div(x->k, xs_ceil_div(x->fetch_count, tiles));
    }

    for (int64_t i = 0; i < x->m; i += s.rows) {
        const int64_t left = x->m - i;
        /* Two rows are too few to hide the latency of a multiply, so 8 is 4 + 4. */
        s.rows = left == 7 || left == 8 ? 4 : xs_min(left, MR);
        if (s.rows > 4)
            multiply_6_rows(x, &s, i);
        else if (s.rows > 2)
            multiply_4_rows(x, &s, i);
        else
            multiply_2_rows(x, &s, i);
    }
}

static void pair_rows(void *panel, int64_t rows)
{
    vu32(*row)[NV] = panel;
    for (int64_t p = 0; p < rows; p += 2)
        for (int v = 0; v < NV; v++)
            row[p / 2][v] = row[p][v] >> 16 | (p + 1 < rows ? row[p + 1][v] : (vu32){0});
}

const struct xs_gemm_kernels TABLE = {.vector_bytes = VEC_BYTES,
                                      .tile_bytes = (int64_t)NV * VEC_BYTES,
                                      .multiply = multiply,
                                      .pair_rows = pair_rows};
