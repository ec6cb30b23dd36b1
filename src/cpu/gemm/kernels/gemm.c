#include "cpu/gemm/kernels/gemm.h"

#include "cpu/simd/value.h"

#ifdef MULTIPLY_PAIRS
#define multiply_add vf32_dot_bf16
#else
#define multiply_add vec_fma
#endif

enum { MR = XS_GEMM_TILE_ROWS, NV = XS_GEMM_TILE_VECTORS(VEC_REGISTERS), NR = NV * LANES };
enum { TILE_BYTES = NV * VEC_BYTES };

/* What all the tiles of a slab share. */
struct progress {
    const struct xs_gemm_slab *slab;
    sum alpha, beta;
    int64_t pace;                /* Bytes of a row of A between prefetches; 0 for none. */
    int64_t fetched, fetch_step; /* In 65536ths of a piece, so that the list lasts to the end. */
};

/* Up to MR rows of the slab. An odd number repeats the last, which is not stored twice. */
struct strip {
    char *a[MR], *c[MR], *addend[MR];
    int64_t rows;
};

/* Rows of B, `pitch` bytes apart. */
struct panel {
    const char *b;
    int64_t pitch;
};

/* A pair of bf16 is aligned to only two bytes. */
INLINE vec splat_word(const char *p)
{
    sum word;
    memcpy(&word, p, sizeof word);
    return vec_splat(word);
}

INLINE void step(vec total[MR][NV], const char *const a[MR], int64_t offset, const char *b,
                 vec (*copy)[NV], int mr, int nv)
{
    vec row[NV];
    UNROLL
    for (int v = 0; v < nv; v++) {
        row[v] = (vec)raw_load(b + (int64_t)v * VEC_BYTES);
        if (copy)
            copy[(uint64_t)offset / sizeof(sum)][v] = row[v];
    }
    UNROLL
    for (int i = 0; i < mr; i++) {
        const vec factor = splat_word(a[i] + offset);
        UNROLL
        for (int v = 0; v < nv; v++)
            total[i][v] = multiply_add(factor, row[v], total[i][v]);
    }
}

INLINE void store_sums(const struct progress *x, const struct strip *s, int64_t i, int64_t j,
                       vec total, int64_t lanes)
{
    total *= x->alpha;
    if (x->beta != 0)
        total =
            vec_fma(vec_splat(x->beta), vec_load_sums((const sum *)s->addend[i] + j, lanes), total);
    vec_store_sums((sum *)s->c[i] + j, total, lanes);
}

NOINLINE void store_ragged(const struct progress *x, const struct strip *s, int64_t j, int64_t cols,
                           vec total[MR][NV])
{
    const int64_t whole = cols / LANES;
    for (int64_t i = 0; i < s->rows; i++) {
        for (int64_t v = 0; v < whole; v++)
            store_sums(x, s, i, j + v * LANES, total[i][v], LANES);
        if (cols % LANES)
            store_sums(x, s, i, j + whole * LANES, total[i][whole], cols % LANES);
    }
}

INLINE void store_tile(const struct progress *x, const struct strip *s, int64_t j, int64_t cols,
                       vec total[MR][NV], int mr, int nv)
{
    if (UNLIKELY(cols < (int64_t)nv * LANES || s->rows < mr)) {
        vec copy[MR][NV]; /* The address of `total` would keep it out of the registers. */
        UNROLL
        for (int i = 0; i < mr * nv; i++)
            copy[i / nv][i % nv] = total[i / nv][i % nv];
        store_ragged(x, s, j, cols, copy);
        return;
    }
    if (x->alpha != 1) {
        UNROLL
        for (int i = 0; i < mr * nv; i++)
            total[i / nv][i % nv] *= x->alpha;
    }
    if (x->beta != 0) {
        UNROLL
        for (int i = 0; i < mr; i++) {
            UNROLL
            for (int64_t v = 0; v < nv; v++)
                total[i][v] =
                    vec_fma(vec_splat(x->beta), vec_load((const sum *)s->addend[i] + j + v * LANES),
                            total[i][v]);
        }
    }
    UNROLL
    for (int i = 0; i < mr; i++) {
        sum *c = (sum *)s->c[i] + j;
        UNROLL
        for (int64_t v = 0; v < nv; v++)
            vec_store(c + v * LANES, total[i][v]);
    }
}

/* Columns [j, j + cols) of the strip, in mr x nv registers. It may pack the panel as it goes. */
INLINE void tile(struct progress *x, const struct strip *s, struct panel from, vec (*copy)[NV],
                 int64_t j, int64_t cols, int mr, int nv)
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
            __builtin_prefetch((sum *)s->c[i] + j + at);
    }

    const int64_t end = x->slab->k * (int64_t)sizeof(sum);
    int64_t offset = 0;
    do {
        int64_t stop = end;
        if (x->pace) {
            const char *piece = x->slab->fetch[x->fetched >> 16];
            x->fetched += x->fetch_step;
            UNROLL
            for (int at = 0; at < XS_GEMM_FETCH_BYTES; at += XS_CACHE_LINE)
                __builtin_prefetch(piece + at, 0, 2);
            stop = xs_min(offset + x->pace, end);
        }
        do {
            step(total, a, offset, from.b, copy, mr, nv);
            from.b += from.pitch;
            offset += sizeof(sum);
        } while (offset != stop);
    } while (offset != end);
    store_tile(x, s, j, cols, total, mr, nv);
}

/* Columns [lo, hi) of the strip, starting at the given panel. */
INLINE void tiles(struct progress *x, const struct strip *s, struct panel from, int64_t lo,
                  int64_t hi, int mr)
{
    for (int64_t j = lo; j < hi; j += NR, from.b += x->slab->panel_pitch) {
        const int64_t cols = hi - j;
        if (LIKELY(cols > NR - LANES))
            tile(x, s, from, NULL, j, xs_min(cols, NR), mr, NV);
        else if (NV > 3 && cols > (int64_t)2 * LANES)
            tile(x, s, from, NULL, j, cols, mr, NV - 1);
        else if (NV > 2 && cols > LANES)
            tile(x, s, from, NULL, j, cols, mr, 2);
        else
            tile(x, s, from, NULL, j, cols, mr, 1);
    }
}

NOINLINE void tiles_of_6_rows(struct progress *x, const struct strip *s, struct panel from,
                              int64_t lo, int64_t hi)
{
    tiles(x, s, from, lo, hi, 6);
}

NOINLINE void tiles_of_4_rows(struct progress *x, const struct strip *s, struct panel from,
                              int64_t lo, int64_t hi)
{
    tiles(x, s, from, lo, hi, 4);
}

NOINLINE void tiles_of_2_rows(struct progress *x, const struct strip *s, struct panel from,
                              int64_t lo, int64_t hi)
{
    tiles(x, s, from, lo, hi, 2);
}

NOINLINE void tile_that_packs(struct progress *x, const struct strip *s, struct panel from,
                              int64_t j)
{
    vec(*copy)[NV] = x->slab->panel_buffer;
    ASSUME(copy);
    tile(x, s, from, copy, j, NR, MR, NV);
}

INLINE void multiply_strip(struct progress *x, const struct strip *s, struct panel from, int64_t lo,
                           int64_t hi)
{
    if (s->rows > 4)
        tiles_of_6_rows(x, s, from, lo, hi);
    else if (s->rows > 2)
        tiles_of_4_rows(x, s, from, lo, hi);
    else
        tiles_of_2_rows(x, s, from, lo, hi);
}

INLINE void point_at_rows(char *row[MR], const struct xs_lines *lines, int64_t i, int64_t rows)
{
    if (LIKELY(rows == MR && !lines->table)) {
        UNROLL
        for (int r = 0; r < MR; r++)
            row[r] = lines->first + (i + r) * lines->pitch;
        return;
    }
    UNROLL
    for (int r = 0; r < MR; r++)
        row[r] = xs_line(lines, i + xs_min(r, rows - 1));
}

INLINE void open_strip(const struct xs_gemm_slab *slab, int64_t i, struct strip *s)
{
    const int64_t left = slab->m - i;
    /* Two rows are too few to hide the latency of a multiply, so 8 is 4 + 4. */
    s->rows = left == 8 ? 4 : xs_min(left, MR);
    point_at_rows(s->a, &slab->a, i, s->rows);
    point_at_rows(s->c, &slab->c, i, s->rows);
    if (slab->beta != 0)
        point_at_rows(s->addend, &slab->addend, i, s->rows);
}

/* Takes the first `cols` columns panel by panel. The first strip packs each into L1 for the rest.
 */
NOINLINE void multiply_while_packing(struct progress *x, int64_t cols)
{
    const struct xs_gemm_slab *slab = x->slab;
    struct strip strips[XS_GEMM_MAX_GROUP / MR];
    int count = 0;
    ASSUME(slab->m > MR);
    for (int64_t i = 0; i < slab->m; i += strips[count++].rows)
        open_strip(slab, i, &strips[count]);

    const struct panel packed = {slab->panel_buffer, TILE_BYTES};
    struct panel from = {slab->b, slab->b_pitch};
    for (int64_t j = 0; j < cols; j += NR, from.b += slab->panel_pitch) {
        tile_that_packs(x, &strips[0], from, j);
        for (int s = 1; s < count; s++)
            multiply_strip(x, &strips[s], packed, j, j + NR);
    }
}

/* Rows [0, rows) of a slab one tile wide, where opening a strip would cost as much as its sums. */
INLINE void column_of_tiles(const struct progress *x, int64_t rows, int nv)
{
    const struct xs_gemm_slab *slab = x->slab;
    const struct xs_lines a = slab->a, c = slab->c, addend = slab->addend;
    const int64_t end = slab->k * (int64_t)sizeof(sum), b_pitch = slab->b_pitch;
    for (int64_t i = 0; i < rows; i += MR) {
        vec total[MR][NV];
        const char *row[MR], *b = slab->b;
        UNROLL
        for (int r = 0; r < MR; r++) {
            row[r] = a.first + (i + r) * a.pitch;
            UNROLL
            for (int v = 0; v < nv; v++)
                total[r][v] = vec_splat(0);
        }
        for (int64_t offset = 0; offset != end; offset += sizeof(sum), b += b_pitch)
            step(total, row, offset, b, NULL, MR, nv);

        struct strip s = {.rows = MR};
        UNROLL
        for (int r = 0; r < MR; r++) {
            s.c[r] = c.first + (i + r) * c.pitch;
            s.addend[r] = x->beta != 0 ? addend.first + (i + r) * addend.pitch : NULL;
        }
        store_tile(x, &s, 0, (int64_t)nv * LANES, total, MR, nv);
    }
}

/* Does the whole strips of a tall slab that suits column_of_tiles, and returns their rows. */
NOINLINE int64_t multiply_tall(struct progress x)
{
    const struct xs_gemm_slab *slab = x.slab;
    if ((slab->n != LANES && slab->n != (int64_t)2 * LANES) || slab->fetch_count || slab->a.table ||
        slab->c.table || (x.beta != 0 && slab->addend.table))
        return 0;
    const int64_t rows = slab->m / MR * MR;
    if (slab->n == LANES)
        column_of_tiles(&x, rows, 1);
    else
        column_of_tiles(&x, rows, 2);
    return rows;
}

static void multiply(const struct xs_gemm_slab *slab)
{
    struct progress x = {slab, (sum)slab->alpha, (sum)slab->beta, 0, 0, 0};
    if (slab->fetch_count) {
        const int64_t tile_count = xs_ceil_div(slab->m, MR) * xs_ceil_div(slab->n, NR);
        /* A power of two tends to divide k, and loops of one length are predicted. */
        const int64_t most = xs_ceil_div(slab->k, xs_ceil_div(slab->fetch_count, tile_count));
        const int64_t steps = (int64_t)1 << (63 - __builtin_clzll((uint64_t)most));
        x.pace = steps * (int64_t)sizeof(sum);
        x.fetch_step = (slab->fetch_count << 16) / (tile_count * xs_ceil_div(slab->k, steps));
    }

    const int64_t n = slab->n, whole = n / NR * NR;
    const int64_t lo = slab->panel_buffer ? whole : 0, hi = slab->last_panel ? whole : n;
    if (lo > 0)
        multiply_while_packing(&x, lo);
    const struct panel first = {slab->b + lo / NR * slab->panel_pitch, slab->b_pitch};
    struct strip s;
    const int64_t done = slab->m > XS_GEMM_MAX_GROUP ? multiply_tall(x) : 0;
    for (int64_t i = done; i < slab->m && lo < n; i += s.rows) {
        open_strip(slab, i, &s);
        multiply_strip(&x, &s, first, lo, hi);
        if (hi < n)
            multiply_strip(&x, &s, (struct panel){slab->last_panel, TILE_BYTES}, hi, n);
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
                                      .tile_bytes = TILE_BYTES,
                                      .multiply = multiply,
                                      .pair_rows = pair_rows};
