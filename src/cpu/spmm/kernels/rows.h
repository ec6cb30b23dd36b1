/* SpMM over rows of CSR. A part of spmm.c.
 *
 * Short rows make this a race of a few instructions and branches for each row, so the usual case
 * has loops of its own with every option compiled out. */
#ifndef XS_CPU_SPMM_KERNELS_ROWS_H
#define XS_CPU_SPMM_KERNELS_ROWS_H

#include "cpu/spmm/kernels/tile.h"

/* A narrow row is one chain of dependent additions, which leaves the multipliers idle. So a long
 * one is summed in several chains, and short ones of one length advance together. */
enum { MAX_CHAINS = 4, NARROW_VECTORS = 2, PAIRED_VECTORS = 4, LEAN_VECTORS = 8 };

enum {
    /* The widest tile leaves registers for a factor and a load. The other repeats across a wider B.
     */
    ROW_VECTORS = VEC_REGISTERS > MAX_VECTORS ? MAX_VECTORS
                  : VEC_BYTES > 16            ? VEC_REGISTERS - 2
                                              : 4,
    REPEATED_VECTORS = ROW_VECTORS == 4 ? 4 : VEC_REGISTERS / 2,
};

/* One call's operands from some column on, in a copy that stores cannot be thought to change. */
struct sweep {
    struct xs_spmm_rows a;
    struct b_rows b;
    struct out_rows out;
    const sum *earlier;
    int64_t ld_earlier, ahead;
    bool in_order; /* If true, val_start is known to equal start. */
};

INLINE void add_entry(vec *total, const struct sweep *s, const int32_t *col, const value *val,
                      struct tile t)
{
    if (s->ahead)
        tile_prefetch(b_row_at(s->b, col[s->ahead]), t);
    tile_add(total, val, b_row_at(s->b, *col), t);
}

INLINE void store_row(vec *total, const struct sweep *s, int64_t i, struct tile t)
{
    const int32_t row = s->a.target[i];
    tile_store(total, s->earlier ? s->earlier + row * s->ld_earlier : NULL, s->out, row, t);
}

/* Row i's values, to be indexed like its columns, which start at p. */
INLINE const value *values_of(const struct sweep *s, int64_t i, int64_t p)
{
    return s->in_order ? s->a.val
                       : (const value *)((uintptr_t)s->a.val +
                                         (uintptr_t)(s->a.val_start[i] - p) * sizeof(value));
}

/* out[row i, tile] = A[i, :] * B[:, tile]. The row starts at p; returns where it ends. */
INLINE int64_t multiply_row(const struct sweep *s, int64_t i, int64_t p, int chains, struct tile t)
{
    const int32_t *col = s->a.col;
    const value *val = values_of(s, i, p);
    const int64_t end = s->a.start[i + 1];
    vec total[MAX_CHAINS][MAX_VECTORS];

    tile_clear(total[0], t);
    if (chains > 1) {
        UNROLL
        for (int c = 1; c < chains; c++)
            tile_clear(total[c], t);
        for (; p + chains <= end; p += chains) {
            UNROLL
            for (int c = 0; c < chains; c++)
                add_entry(total[c], s, col + p + c, val + p + c, t);
        }
        UNROLL
        for (int c = 0; c < chains - 1; c++)
            if (p + c < end)
                add_entry(total[c], s, col + p + c, val + p + c, t);
        UNROLL
        for (int c = 1; c < chains; c++) {
            UNROLL
            for (int v = 0; v < t.vectors; v++)
                total[0][v] += total[c][v];
        }
        p = end;
    } else {
        for (; p < end; p++)
            add_entry(total[0], s, col + p, val + p, t);
    }
    store_row(total[0], s, i, t);
    return p;
}

/* The same for rows i and i + 1, which are equally long. */
INLINE int64_t multiply_pair(const struct sweep *s, int64_t i, int64_t p, int64_t length,
                             struct tile t)
{
    const int32_t *col = s->a.col;
    const value *val[2] = {values_of(s, i, p), values_of(s, i + 1, p + length) + length};
    vec total[2][MAX_VECTORS];

    UNROLL
    for (int r = 0; r < 2; r++)
        tile_clear(total[r], t);
    for (const int64_t end = p + length; p < end; p++) {
        UNROLL
        for (int r = 0; r < 2; r++)
            add_entry(total[r], s, col + r * length + p, val[r] + p, t);
    }
    UNROLL
    for (int r = 0; r < 2; r++)
        store_row(total[r], s, i + r, t);
    return p + length;
}

INLINE void sweep_rows(const struct sweep *s, bool in_pairs, struct tile t)
{
    const int32_t *start = s->a.start;
    int64_t i = 0, p = start[0];
    if (t.vectors <= NARROW_VECTORS)
        for (; i < s->a.count && start[i + 1] - p >= s->a.chained_length; i++)
            p = multiply_row(s, i, p, MAX_CHAINS / t.vectors, t);
    if (in_pairs && s->a.binned)
        while (i + 1 < s->a.count) {
            const int64_t length = start[i + 1] - p;
            if (start[i + 2] != p + 2 * length)
                p = multiply_row(s, i++, p, 1, t);
            else
                for (const int64_t last = s->a.count - 2;
                     i <= last && start[i + 2] == p + 2 * length; i += 2)
                    p = multiply_pair(s, i, p, length, t);
        }
    for (; i < s->a.count; i++)
        p = multiply_row(s, i, p, 1, t);
}

/* A row does all its tiles in turn: memory serves a whole row of B best. */
INLINE void sweep_tiles(const struct sweep *s, int64_t tiles, uintptr_t out_size, struct tile t)
{
    const int64_t width = t.width;
    for (int64_t i = 0; i < s->a.count; i++) {
        struct sweep part = *s;
        for (int64_t tile = 0; tile < tiles; tile++) {
            multiply_row(&part, i, s->a.start[i], 1, t);
            part.b.first += (uintptr_t)width * sizeof(value);
            part.out.first += (uintptr_t)width * out_size;
            part.earlier = part.earlier ? part.earlier + width : NULL;
        }
    }
}

INLINE bool values_in_order(const struct xs_spmm_rows *a)
{
    return a->val_start == a->start;
}

/* All the rows, over `tiles` tiles side by side. */
INLINE void multiply_rows(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, int64_t j,
                          int64_t tiles, struct tile t)
{
    const struct sweep s = {*a,
                            b_rows_of(x, j),
                            out_rows_of(x, j),
                            x->earlier ? (const sum *)x->earlier + j : NULL,
                            x->ld_earlier,
                            x->prefetch,
                            false};

    const bool plain = RESULT_IS_SUM && ROW_VECTORS > 4 && !s.ahead && s.out.store == XS_STORE_SUMS;
    struct sweep lean = s;
    lean.ahead = 0;
    lean.out.store = XS_STORE_SUMS;

    if (t.vectors <= PAIRED_VECTORS && plain && !s.earlier) {
        lean.earlier = NULL;
        if (values_in_order(a)) {
            lean.in_order = true;
            sweep_rows(&lean, true, t);
        } else {
            sweep_rows(&lean, true, t);
        }
    } else if (t.vectors > PAIRED_VECTORS && t.vectors <= LEAN_VECTORS && plain &&
               values_in_order(a) && tiles == 1) {
        lean.in_order = true;
        sweep_rows(&lean, false, t);
    } else if (t.vectors >= REPEATED_VECTORS) {
        sweep_tiles(&s, tiles, out_size(x), t);
    } else {
        sweep_rows(&s, false, t);
    }
}

/* A function for each shape: in one body, gcc 12 spills the inner loops' pointers. */
#define DEFINE_ROWS(vectors)                                                                       \
    NOINLINE void rows_##vectors(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x,      \
                                 int64_t j, int64_t tiles, int64_t width)                          \
    {                                                                                              \
        if ((vectors) <= ROW_VECTORS)                                                              \
            multiply_rows(a, x, j, tiles, tile_of(vectors, width));                                \
    }
#define NAME_ROWS(vectors) rows_##vectors,
#define EACH_ROW_SHAPE(F)                                                                          \
    F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16)
EACH_ROW_SHAPE(DEFINE_ROWS)

NOINLINE void single_column(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    multiply_rows(a, x, 0, 1, tile_of(0, 1));
}

static void rows(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    static void (*const by_vectors[])(const struct xs_spmm_rows *, const struct xs_spmm_panel *,
                                      int64_t, int64_t, int64_t) = {EACH_ROW_SHAPE(NAME_ROWS)};
    const int64_t step = REPEATED_VECTORS * (int64_t)LANES, most = ROW_VECTORS * (int64_t)LANES;
    const int64_t fewest = x->n <= most ? 1 : xs_ceil_div(x->n, most);

    if (x->n == 1) {
        single_column(a, x);
    } else if (fewest == 1) {
        by_vectors[vectors_in(x->n)](a, x, 0, 1, x->n);
    } else if (x->n % step == 0) {
        by_vectors[REPEATED_VECTORS](a, x, 0, x->n / step, step);
    } else if (x->n % fewest == 0 && x->n / fewest >= step && x->store != XS_STORE_STREAMED) {
        by_vectors[vectors_in(x->n / fewest)](a, x, 0, fewest, x->n / fewest);
    } else {
        const int64_t tiles = xs_ceil_div(x->n - most, step), left = x->n - tiles * step;
        by_vectors[REPEATED_VECTORS](a, x, 0, tiles, step);
        by_vectors[vectors_in(left)](a, x, x->n - left, 1, left);
    }
    if (x->store == XS_STORE_STREAMED)
        raw_stream_fence();
}

#endif
