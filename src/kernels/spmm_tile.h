/* A tile: the stretch of one output row that SpMM keeps in registers. */
#ifndef XS_KERNELS_SPMM_TILE_H
#define XS_KERNELS_SPMM_TILE_H

#include "kernels/arithmetic.h"
#include "kernels/spmm.h"

enum { MAX_VECTORS = 8 };

/* `vectors` and `partial` are constants wherever a tile is used.
 *
 * A width that is no multiple of LANES needs no masks: the last vector starts early and overlaps
 * the one before. Only a tile narrower than one vector is partial. */
struct tile {
    int vectors;
    bool partial;
    int64_t width;
};

INLINE int64_t tile_offset(struct tile t, int64_t v)
{
    return v > 0 && v == t.vectors - 1 ? t.width - LANES : v * LANES;
}

INLINE int64_t tile_lanes(struct tile t)
{
    if (!t.partial)
        return LANES;
    ASSUME(t.width < LANES);
    return t.width;
}

/* The width of the next tile of at most `vectors`, which never leaves a part of one vector. */
INLINE int64_t next_tile_width(int64_t remaining, int64_t vectors)
{
    if (remaining <= vectors * LANES)
        return remaining;
    return remaining < (vectors + 1) * LANES ? (vectors + 1) / 2 * LANES : vectors * LANES;
}

INLINE void tile_clear(vec *total, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = vec_splat(0);
}

INLINE vec tile_load(const value *b_row, struct tile t, int v)
{
    return vec_load_n(b_row + tile_offset(t, v), tile_lanes(t));
}

/* total += *a * b_row */
INLINE void tile_add(vec *total, const value *a, const value *b_row, struct tile t)
{
    const vec factor = vec_factor(a);
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = vec_fma(factor, tile_load(b_row, t, v), total[v]);
}

INLINE void tile_store_sums(const vec *total, sum *out, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        vec_store_sums(out + tile_offset(t, v), total[v], tile_lanes(t));
}

/* Writes to the output at `position`, counted in its elements. */
INLINE void tile_store(vec *total, const struct xs_spmm_panel *x, int64_t position, struct tile t)
{
    if (x->store == XS_STORE_SUMS) {
        tile_store_sums(total, (sum *)x->out + position, t);
        return;
    }
    /* Vectors may overlap, so all of the old C is read before any is written. */
    result *c = (result *)x->out + position;
    const struct scaling s = scaling_of(&x->scaling);
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = scale(total[v], s, c + tile_offset(t, v), tile_lanes(t));
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        vec_store_results(c + tile_offset(t, v), total[v], tile_lanes(t));
}

#endif
