/* SpMM over windows of rows, where one load of B feeds several rows. A part of spmm.c. */
#ifndef XS_CPU_SPMM_KERNELS_WINDOWS_H
#define XS_CPU_SPMM_KERNELS_WINDOWS_H

#include "cpu/spmm/kernels/tile.h"

/* The sums of three rows leave a register for each row's factor, and one for B. */
enum { WINDOW_VECTORS = VEC_REGISTERS / 4 };

struct cursor {
    const uint16_t *run;
    const int32_t *col;
    const value *val;
    int64_t ahead;
};

/* Adds the next column, which the rows of the constant `mask` share. */
INLINE void add_column(vec total[][WINDOW_VECTORS], int mask, struct cursor *at, struct b_rows b,
                       struct tile t)
{
    if (t.vectors >= 3 && at->ahead)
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

INLINE void add_run(vec total[][WINDOW_VECTORS], int mask, int64_t columns, struct cursor *at,
                    struct b_rows b, struct tile t)
{
    do
        add_column(total, mask, at, b, t);
    while (--columns);
}

/* Returns its height. */
INLINE int multiply_window(struct cursor *at, const struct xs_spmm_panel *x, int64_t row, int64_t j,
                           struct tile t)
{
    const struct b_rows b = b_rows_of(x, j);
    vec total[XS_WINDOW_HEIGHT][WINDOW_VECTORS];
    unsigned run;
    UNROLL
    for (int r = 0; r < XS_WINDOW_HEIGHT; r++) {
        tile_clear(total[r], t);
        if (x->prefetch_out)
            tile_prefetch_out(out_rows_of(x, j), (int32_t)row + XS_WINDOW_HEIGHT + r, t);
    }

    while ((run = *at->run++) % XS_WINDOW_MASKS) {
#define ADD_RUN(mask)                                                                              \
    case mask:                                                                                     \
        add_run(total, mask, run >> XS_WINDOW_HEIGHT, at, b, t);                                   \
        break;
        switch (run % XS_WINDOW_MASKS) {
            ADD_RUN(1)
            ADD_RUN(2)
            ADD_RUN(3)
            ADD_RUN(4)
            ADD_RUN(5)
            ADD_RUN(6)
        default:
            add_run(total, XS_WINDOW_MASKS - 1, run >> XS_WINDOW_HEIGHT, at, b, t);
        }
#undef ADD_RUN
    }
    const int height = (int)(run >> XS_WINDOW_HEIGHT);
    UNROLL
    for (int r = 0; r < XS_WINDOW_HEIGHT; r++)
        if (r < height)
            tile_store(total[r], out_rows_of(x, j), (int32_t)row + r, t);
    return height;
}

/* A window does all its tiles in turn, while its entries and its rows of B are close by. */
INLINE void multiply_windows(const struct xs_spmm_windows *a, const struct xs_spmm_panel *panel,
                             int64_t j, int64_t tiles, struct tile t)
{
    const struct xs_spmm_panel x = *panel;
    struct cursor first = {a->runs, a->col, a->val, x.prefetch}, at = first;
    for (int64_t row = 0, rows = a->rows, height = 0; row < rows; row += height, first = at)
        for (int64_t tile = 0; tile < (2 * t.vectors > WINDOW_VECTORS ? tiles : 1); tile++) {
            at = first;
            height = multiply_window(&at, &x, row, j + tile * t.width, t);
        }
}

#define DEFINE_WINDOWS(vectors)                                                                    \
    NOINLINE void windows_##vectors(const struct xs_spmm_windows *a,                               \
                                    const struct xs_spmm_panel *x, int64_t j, int64_t tiles,       \
                                    int64_t width)                                                 \
    {                                                                                              \
        if ((vectors) <= WINDOW_VECTORS)                                                           \
            multiply_windows(a, x, j, tiles, tile_of(vectors, width));                             \
    }
#define NAME_WINDOWS(vectors) windows_##vectors,
#define EACH_WINDOW_SHAPE(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8)
EACH_WINDOW_SHAPE(DEFINE_WINDOWS)

static void windows(const struct xs_spmm_windows *a, const struct xs_spmm_panel *x)
{
    static void (*const by_vectors[])(const struct xs_spmm_windows *, const struct xs_spmm_panel *,
                                      int64_t, int64_t,
                                      int64_t) = {EACH_WINDOW_SHAPE(NAME_WINDOWS)};

    for (int64_t j = 0, width, tiles; j < x->n; j += tiles * width) {
        width = next_tile_width(x->n - j, WINDOW_VECTORS);
        tiles = count_equal_tiles(x->n - j, width, WINDOW_VECTORS);
        by_vectors[vectors_in(width)](a, x, j, tiles, width);
    }
    if (x->store == XS_STORE_STREAMED)
        raw_stream_fence();
}

#endif
