#include "cpu/table/kernels/int8.h"

#include "cpu/simd/value.h"

enum { TILE_VECTORS = 8 };

INLINE vec load_codes(const int8_t *codes, int64_t lanes)
{
    int8_t part[VEC_BYTES];
    if (lanes < LANES) {
        raw_store(part, raw_load_part(codes, lanes, 1));
        codes = part;
    }
    return __builtin_convertvector((vi32)vu32_load_i8(codes), vec);
}

INLINE struct xs_table_trailer trailer_of(const int8_t *codes, int64_t width)
{
    struct xs_table_trailer trailer;
    memcpy(&trailer, codes + width, sizeof trailer);
    return trailer;
}

/* Rows are not aligned, so the last byte may be in one more line. */
INLINE void prefetch_row(const char *row, int64_t width)
{
    const int64_t last = width + (int64_t)sizeof(struct xs_table_trailer) - 1;
    __builtin_prefetch(row);
    for (int64_t at = XS_CACHE_LINE; at + (int64_t)sizeof(struct xs_table_trailer) <= last;
         at += XS_CACHE_LINE)
        __builtin_prefetch(row + at);
    __builtin_prefetch(row + last);
}

/* The offsets are the same in every column, so they are added up apart. */
INLINE void add_tile(int64_t width, const struct xs_table_sum *x, int64_t j, int vectors,
                     int64_t lanes)
{
    const struct xs_table_run run = x->run;
    const bool prefetches = x->ahead && j == 0;
    struct xs_lookahead ahead = prefetches ? *x->ahead : (struct xs_lookahead){0};
    float *sums = x->sums, *out = x->out ? x->out : sums, offsets = 0;
    vec total[TILE_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        total[v] = x->resume ? vec_load_sums(sums + j + v * LANES, lanes) : vec_splat(0);
    for (int64_t i = 0; i < run.count; i++) {
        if (run.rows[i].count != XS_DENSE_ROW)
            continue;
        const int8_t *codes = run.rows[i].values;
        if (prefetches)
            prefetch_row(xs_look_ahead(&ahead, codes), width);
        const struct xs_table_trailer trailer = trailer_of(codes, width);
        const float factor = x->factors ? (float)x->factors[i] : 1;
        const vec scale = vec_splat(factor * trailer.scale);
        offsets += factor * trailer.offset;
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            total[v] = vec_fma(scale, load_codes(codes + j + v * LANES, lanes), total[v]);
    }
    if (prefetches)
        *x->ahead = ahead;
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        const vec whole = total[v] + offsets;
        vec_store_sums(out + j + v * LANES, x->divisor != 0 ? whole / (float)x->divisor : whole,
                       lanes);
    }
}

static void add_up(const struct xs_table_view *t, const struct xs_table_sum *x)
{
    const int64_t width = t->width;
    int64_t j = 0;
    for (; width - j >= (int64_t)TILE_VECTORS * LANES; j += (int64_t)TILE_VECTORS * LANES)
        add_tile(width, x, j, TILE_VECTORS, LANES);
    UNROLL
    for (int halvings = 1; halvings <= 3; halvings++) {
        const int vectors = TILE_VECTORS >> halvings;
        if (width - j >= (int64_t)vectors * LANES) {
            add_tile(width, x, j, vectors, LANES);
            j += (int64_t)vectors * LANES;
        }
    }
    if (j < width)
        add_tile(width, x, j, 1, (width - j) % LANES);
}

static void expand(const struct xs_table_view *t, const struct xs_table_row *rows, int64_t count,
                   float *out, int64_t ld)
{
    enum { AHEAD = 32 };
    const int64_t width = t->width;
    for (int64_t q = 0; q < count; q++) {
        if (q + AHEAD < count && rows[q + AHEAD].count == XS_DENSE_ROW)
            prefetch_row(rows[q + AHEAD].values, width);
        if (rows[q].count != XS_DENSE_ROW)
            continue;
        const int8_t *codes = rows[q].values;
        const struct xs_table_trailer trailer = trailer_of(codes, width);
        const vec scale = vec_splat(trailer.scale), offset = vec_splat(trailer.offset);
        for (int64_t j = 0; j < width; j += LANES) {
            const int64_t n = xs_min(width - j, LANES);
            vec_store_sums(out + q * ld + j, vec_fma(scale, load_codes(codes + j, n), offset), n);
        }
    }
}

const struct xs_table_int8_kernels TABLE = {.add_up = add_up, .expand = expand};
