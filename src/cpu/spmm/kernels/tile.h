/* A tile: the stretch of one output row that SpMM keeps in registers. */
#ifndef XS_CPU_SPMM_KERNELS_TILE_H
#define XS_CPU_SPMM_KERNELS_TILE_H

#include "cpu/common/kernels/arithmetic.h"
#include "cpu/spmm/kernels/spmm.h"

enum { MAX_VECTORS = 16 };

/* A narrow type may widen faster two vectors at a time, into its even and its odd values. */
#ifndef VALUE_SPLITS
#define VALUE_SPLITS 0
#define vec_load_split(p, odd) vec_load(p)
#define vec_split_factor(factor, odd) ((void)(odd), (factor))
#endif
#ifndef VALUE_JOINS
#define VALUE_JOINS 0
#define vec_join(even, odd) ((vu32)(even))
#endif

/* All but `width` are constants wherever a tile is used.
 *
 * A width that is no multiple of LANES needs no masks: the last load starts early and overlaps
 * the one before. Only a tile narrower than one vector is partial. */
struct tile {
    int vectors;
    bool partial;
    bool split; /* Each load fills two vectors, with its even and its odd values. */
    int64_t width;
};

/* The inverse of vectors_in. */
INLINE struct tile tile_of(int vectors, int64_t width)
{
    return (struct tile){vectors ? vectors : 1, !vectors,
                         VALUE_SPLITS && vectors >= 4 && vectors % 2 == 0,
                         vectors == 1 ? LANES : width};
}

INLINE int64_t tile_offset(struct tile t, int64_t v)
{
    const int64_t from_end = t.vectors - v;
    return v > 0 && from_end <= 1 + t.split ? t.width - from_end * LANES : v * LANES;
}

INLINE int64_t tile_lanes(struct tile t)
{
    if (!t.partial)
        return LANES;
    ASSUME(t.width < LANES);
    return t.width;
}

/* B from some column on. The stride is in bytes, which saves an instruction for each entry. */
struct b_rows {
    uintptr_t first, stride;
};

INLINE struct b_rows b_rows_of(const struct xs_spmm_panel *x, int64_t j)
{
    return (struct b_rows){(uintptr_t)x->b + (uintptr_t)j * sizeof(value),
                           (uintptr_t)x->ldb * sizeof(value)};
}

INLINE const value *b_row_at(struct b_rows b, int32_t col)
{
    return (const value *)(b.first + (uint32_t)col * b.stride);
}

/* The width of the next tile of at most `vectors`, which never leaves a part of one vector. */
INLINE int64_t next_tile_width(int64_t remaining, int64_t vectors)
{
    if (remaining <= vectors * LANES)
        return remaining;
    /* The last few tiles share what is left, so that none is too narrow to keep busy. */
    const int64_t left = xs_ceil_div(remaining, LANES), tiles = xs_ceil_div(left, vectors);
    return xs_ceil_div(left, tiles) * LANES;
}

/* How many tiles of the next one's `width` one call takes. Only wide ones repeat. */
INLINE int64_t count_equal_tiles(int64_t left, int64_t width, int64_t most_vectors)
{
    int64_t tiles = 1;
    while (2 * width > most_vectors * (int64_t)LANES &&
           next_tile_width(left - tiles * width, most_vectors) == width)
        tiles++;
    return tiles;
}

INLINE void tile_clear(vec *total, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = vec_splat(0);
}

INLINE vec tile_load(const value *b_row, struct tile t, int v)
{
    if (t.partial && __builtin_constant_p(t.width) && t.width == 1)
        return vec_factor(b_row); /* A broadcast is cheaper than a masked load. */
    if (t.split)
        return vec_load_split(b_row + tile_offset(t, v & ~1), v & 1);
    return vec_load_n(b_row + tile_offset(t, v), tile_lanes(t));
}

INLINE vec tile_fma(vec factor, vec loaded, const vec *total, struct tile t, int v)
{
    return vec_fma(vec_split_factor(factor, t.split && v % 2), loaded, total[v]);
}

/* total += *a * b_row */
INLINE void tile_add(vec *total, const value *a, const value *b_row, struct tile t)
{
    const vec factor = vec_factor(a);
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = tile_fma(factor, tile_load(b_row, t, v), total, t, v);
}

INLINE void tile_store_sums(const vec *total, sum *out, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        vec_store_sums(out + tile_offset(t, v), total[v], tile_lanes(t));
}

/* For a tile's worth of elements of a constant `size`, from `first` on. */
INLINE void prefetch_elements(uintptr_t first, int64_t size, struct tile t)
{
    const int64_t last = t.width * size - 1, most = t.vectors * size * LANES;
    UNROLL
    for (int64_t offset = 0; offset < most; offset += XS_CACHE_LINE)
        __builtin_prefetch(
            (const void *)(first + (uintptr_t)(offset + XS_CACHE_LINE < most ? offset : last)));
}

INLINE void tile_prefetch(const value *b_row, struct tile t)
{
    prefetch_elements((uintptr_t)b_row, sizeof(value), t);
}

/* The output from some column on. */
struct out_rows {
    uintptr_t first, stride;
    enum xs_spmm_store store;
    struct scaling scaling;
};

INLINE uintptr_t out_size(const struct xs_spmm_panel *x)
{
    return x->store == XS_STORE_SUMS ? sizeof(sum) : sizeof(result);
}

INLINE struct out_rows out_rows_of(const struct xs_spmm_panel *x, int64_t j)
{
    const uintptr_t size = out_size(x);
    return (struct out_rows){(uintptr_t)x->out + (uintptr_t)j * size, (uintptr_t)x->ld_out * size,
                             x->store, scaling_of(&x->scaling)};
}

INLINE void *out_row_at(struct out_rows out, int32_t row)
{
    return (void *)(out.first + (uint32_t)row * out.stride);
}

/* A store that misses holds up those behind it, so the row is fetched ahead. It need not exist. */
INLINE void tile_prefetch_out(struct out_rows out, int32_t row, struct tile t)
{
    prefetch_elements((uintptr_t)out_row_at(out, row), sizeof(result), t);
}

/* Puts a split tile's sums in their usual order. */
INLINE void tile_interleave(vec *total, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v += 2) {
        vu32 zipped[2];
        vu32_zip((vu32)total[v], (vu32)total[v + 1], zipped);
        total[v] = (vec)zipped[0];
        total[v + 1] = (vec)zipped[1];
    }
}

/* Goes on from sums that tile_store_sums left in their usual order. */
INLINE void tile_resume(vec *total, const sum *earlier, struct tile t)
{
#define EVEN_LANES(i) (2 * (i))
#define ODD_LANES(i) (2 * (i) + 1)
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = vec_load_sums(earlier + tile_offset(t, v), tile_lanes(t));
    if (!t.split)
        return;
    UNROLL
    for (int v = 0; v < t.vectors; v += 2) {
        const vec low = total[v], high = total[v + 1];
        total[v] = (vec)SHUFFLE32(low, high, EVEN_LANES);
        total[v + 1] = (vec)SHUFFLE32(low, high, ODD_LANES);
    }
#undef EVEN_LANES
#undef ODD_LANES
}

INLINE bool is_streamed(struct out_rows out, struct tile t)
{
    return !t.partial && out.store == XS_STORE_STREAMED;
}

INLINE void put_results(result *c, vu32 results, bool stream)
{
    if (stream)
        raw_stream(c, results);
    else
        raw_store(c, results);
}

INLINE void tile_scale(vec *total, struct scaling s, const result *c, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = scale(total[v], s, c + tile_offset(t, v), tile_lanes(t));
}

/* out[row, tile] = total, scaled if `out` says so. */
INLINE void tile_store(vec *total, struct out_rows out, int32_t row, struct tile t)
{
    result *c = out_row_at(out, row);

    if (VALUE_JOINS && t.split && out.store != XS_STORE_SUMS && out.scaling.beta == 0) {
        UNROLL
        for (int v = 0; v < t.vectors; v += 2)
            put_results(c + tile_offset(t, v),
                        vec_join(total[v] * out.scaling.alpha, total[v + 1] * out.scaling.alpha),
                        is_streamed(out, t));
        return;
    }
    if (t.split)
        tile_interleave(total, t);
    if (LIKELY(out.store == XS_STORE_SUMS)) {
        tile_store_sums(total, (void *)c, t);
        return;
    }

    /* Vectors may overlap, so all of the old C is read before any is written. Clang 14 can fail
     * to unroll the loop unless beta is tested outside it. */
    if (out.scaling.beta == 0)
        tile_scale(total, (struct scaling){out.scaling.alpha, 0}, c, t);
    else
        tile_scale(total, out.scaling, c, t);
    if (RESULT_IS_SUM && is_streamed(out, t)) {
        UNROLL
        for (int v = 0; v < t.vectors; v++)
            raw_stream(c + v * (int64_t)LANES, (vu32)total[v]);
        return;
    }
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        vec_store_results(c + tile_offset(t, v), total[v], tile_lanes(t));
}

/* How many vectors a tile of this width has; 0 for a partial one. */
INLINE int64_t vectors_in(int64_t width)
{
    return width < LANES ? 0 : xs_ceil_div(width, LANES);
}

#endif
