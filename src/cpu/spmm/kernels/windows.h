/* SpMM over windows of rows, where one load of B feeds several rows. A part of spmm.c. */
#ifndef XS_CPU_SPMM_KERNELS_WINDOWS_H
#define XS_CPU_SPMM_KERNELS_WINDOWS_H

#include "cpu/spmm/kernels/tile.h"

struct cursor {
    const int32_t *col;
    const value *val;
    int64_t ahead;
};

/* Adds the next column, which the rows of the constant `mask` share. */
INLINE void add_column(vec total[][XS_WINDOW_VECTORS], int mask, struct cursor *at, struct b_rows b,
                       struct tile t)
{
    if (t.vectors >= XS_WINDOW_VECTORS - 1 && at->ahead)
        tile_prefetch(b_row_at(b, at->col[at->ahead]), t);
    const value *b_row = b_row_at(b, *at->col++);
    vec factor[XS_WINDOW_HEIGHT];
    UNROLL
    for (int r = 0; r < XS_WINDOW_HEIGHT; r++)
        if (mask >> r & 1)
            factor[r] = vec_factor(at->val++);
    UNROLL
    for (int v = 0; v < t.vectors; v++) {
        const vec loaded = tile_load(b_row, t, v);
        UNROLL
        for (int r = 0; r < XS_WINDOW_HEIGHT; r++)
            if (mask >> r & 1)
                total[r][v] = tile_fma(factor[r], loaded, total[r], t, v);
    }
}

/* A single vector needs a second chain of additions to keep the multipliers busy. */
INLINE void add_group(vec total[][XS_WINDOW_VECTORS], vec spare[][XS_WINDOW_VECTORS], int mask,
                      int64_t columns, struct cursor *at, struct b_rows b, struct tile t)
{
    const int32_t *end = at->col + columns;
    if (t.vectors == 1 && mask == XS_WINDOW_MASKS - 1)
        while (at->col + 1 < end) {
            add_column(total, mask, at, b, t);
            add_column(spare, mask, at, b, t);
        }
    while (at->col < end)
        add_column(total, mask, at, b, t);
}

INLINE void multiply_window(const struct xs_row_window *window, struct cursor *at,
                            const struct xs_spmm_panel *x, int64_t row, int64_t j, struct tile t)
{
    const struct b_rows b = b_rows_of(x, j);
    vec total[XS_WINDOW_HEIGHT][XS_WINDOW_VECTORS], spare[XS_WINDOW_HEIGHT][XS_WINDOW_VECTORS];
    UNROLL
    for (int r = 0; r < XS_WINDOW_HEIGHT; r++) {
        tile_clear(total[r], t);
        tile_clear(spare[r], t);
    }
    UNROLL
    for (int mask = 1; mask < XS_WINDOW_MASKS; mask++)
        add_group(total, spare, mask, window->columns[mask - 1], at, b, t);
    UNROLL
    for (int r = 0; r < XS_WINDOW_HEIGHT; r++)
        if (t.vectors == 1)
            total[r][0] += spare[r][0];
    UNROLL
    for (int r = 0; r < XS_WINDOW_HEIGHT; r++)
        if (r < window->height)
            tile_store(total[r], NULL, out_rows_of(x, j), (int32_t)row + r, t);
}

/* A window does all its tiles in turn, while its entries and its rows of B are close by. */
INLINE void multiply_windows(const struct xs_spmm_windows *a, const struct xs_spmm_panel *panel,
                             int64_t j, int64_t tiles, struct tile t)
{
    const struct xs_spmm_panel x = *panel;
    struct cursor first = {a->col, a->val, x.prefetch}, at = first;
    int64_t row = 0;
    for (const struct xs_row_window *w = a->windows, *end = w + a->count; w < end;
         row += w++->height, first = at)
        for (int64_t tile = 0; tile < (t.vectors < XS_WINDOW_VECTORS - 1 ? 1 : tiles); tile++) {
            at = first;
            multiply_window(w, &at, &x, row, j + tile * t.width, t);
        }
}

#define DEFINE_WINDOWS(vectors)                                                                    \
    NOINLINE void windows_##vectors(const struct xs_spmm_windows *a,                               \
                                    const struct xs_spmm_panel *x, int64_t j, int64_t tiles,       \
                                    int64_t width)                                                 \
    {                                                                                              \
        multiply_windows(a, x, j, tiles, tile_of(vectors, width));                                 \
    }
DEFINE_WINDOWS(0)
DEFINE_WINDOWS(1)
DEFINE_WINDOWS(2)
DEFINE_WINDOWS(3)
DEFINE_WINDOWS(4)

static void windows(const struct xs_spmm_windows *a, const struct xs_spmm_panel *x)
{
    static void (*const by_vectors[XS_WINDOW_VECTORS + 1])(
        const struct xs_spmm_windows *, const struct xs_spmm_panel *, int64_t, int64_t,
        int64_t) = {windows_0, windows_1, windows_2, windows_3, windows_4};

    for (int64_t j = 0, width, tiles; j < x->n; j += tiles * width) {
        width = next_tile_width(x->n - j, XS_WINDOW_VECTORS);
        for (tiles = 1; width >= (XS_WINDOW_VECTORS - 1) * (int64_t)LANES &&
                        next_tile_width(x->n - j - tiles * width, XS_WINDOW_VECTORS) == width;)
            tiles++;
        by_vectors[vectors_in(width)](a, x, j, tiles, width);
    }
    if (x->store == XS_STORE_STREAMED)
        raw_stream_fence();
}

#endif
