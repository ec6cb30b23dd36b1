/* SpMM over rows of CSR. A part of spmm.c.
 *
 * Short rows make this a race of a few instructions and branches for each row, so the usual case
 * has loops of its own with every option compiled out. */
#ifndef XS_CPU_SPMM_KERNELS_ROWS_H
#define XS_CPU_SPMM_KERNELS_ROWS_H

#include "cpu/spmm/kernels/tile.h"

/* A narrow row is one chain of dependent additions, which leaves the multipliers idle. So two
 * rows advance together. More would spill their cursors, unless interleaved as slices are. */
enum { MOST_TOGETHER = 2, NARROW_VECTORS = 2, PAIRED_VECTORS = 4, LEAN_VECTORS = 8 };
enum { OUT_ROWS_AHEAD = 2 };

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
    bool prefetch_out;
    bool in_order; /* If true, val_start is known to equal start. */
};

INLINE void add_entry(vec *total, const struct sweep *s, const int32_t *col, const value *val,
                      struct tile t)
{
    if (s->ahead)
        tile_prefetch(b_row_at(s->b, col[s->ahead]), t);
    tile_add(total, val, b_row_at(s->b, *col), t);
}

/* Where its columns and its values start. */
struct row {
    int64_t col, val, length;
};

INLINE struct row start_row(vec *total, const struct sweep *s, int64_t i, struct tile t)
{
    const int64_t p = s->a.start[i];
    if (s->prefetch_out && i + OUT_ROWS_AHEAD < s->a.count)
        tile_prefetch_out(s->out, s->a.target[i + OUT_ROWS_AHEAD], t);
    if (s->earlier)
        tile_resume(total, s->earlier + s->a.target[i] * s->ld_earlier, t);
    else
        tile_clear(total, t);
    return (struct row){p, s->in_order ? p : s->a.val_start[i], s->a.start[i + 1] - p};
}

/* out[rows, tile] = A[rows, :] * B[:, tile], for a constant `count` of rows from the i-th. They
 * advance together as far as the shortest goes. */
INLINE void multiply_together(const struct sweep *s, int64_t i, int count, struct tile t)
{
    const int64_t step = !s->a.one_value;
    vec total[MOST_TOGETHER][MAX_VECTORS];
    struct row rows[MOST_TOGETHER];
    int64_t common = count > 1 ? INT32_MAX : 0;

    UNROLL
    for (int r = 0; r < count; r++) {
        rows[r] = start_row(total[r], s, i + r, t);
        common = count > 1 ? xs_min(common, rows[r].length) : 0;
    }
    const int32_t *col = (const int32_t *)s->a.col;
    const value *val = (const value *)s->a.val;
    for (const int32_t *end = col + common; col < end; col++, val += step) {
        UNROLL
        for (int r = 0; r < count; r++)
            add_entry(total[r], s, col + rows[r].col, val + rows[r].val, t);
    }
    UNROLL
    for (int r = 0; r < count; r++) {
        for (int64_t p = common; p < rows[r].length; p++)
            add_entry(total[r], s, (const int32_t *)s->a.col + rows[r].col + p,
                      (const value *)s->a.val + rows[r].val + p * step, t);
        tile_store(total[r], s->out, s->a.target[i + r], t);
    }
}

INLINE void sweep_rows(const struct sweep *s, struct tile t)
{
    const int64_t grouped = s->a.alike ? s->a.count : 0;
    int64_t i = 0;
    if (t.vectors <= (s->in_order ? PAIRED_VECTORS : NARROW_VECTORS))
        for (; i + 2 <= grouped; i += 2)
            multiply_together(s, i, 2, t);
    for (; i < s->a.count; i++)
        multiply_together(s, i, 1, t);
}

/* A row does all its tiles in turn: memory serves a whole row of B best. */
INLINE void sweep_tiles(const struct sweep *s, int64_t tiles, uintptr_t out_size, struct tile t)
{
    const int64_t width = t.width;
    for (int64_t i = 0; i < s->a.count; i++) {
        struct sweep part = *s;
        for (int64_t tile = 0; tile < tiles; tile++) {
            multiply_together(&part, i, 1, t);
            part.b.first += (uintptr_t)width * sizeof(value);
            part.out.first += (uintptr_t)width * out_size;
            part.earlier = part.earlier ? part.earlier + width : NULL;
        }
    }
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
                            x->prefetch_out,
                            false};

    const bool plain = RESULT_IS_SUM && ROW_VECTORS > 4 && t.vectors <= LEAN_VECTORS && !s.ahead &&
                       s.out.store == XS_STORE_SUMS && !s.earlier && tiles == 1 &&
                       a->val_start == a->start && !a->one_value;
    if (plain && (t.vectors <= PAIRED_VECTORS || !s.prefetch_out)) {
        struct sweep lean = s;
        lean.ahead = 0;
        lean.out.store = XS_STORE_SUMS;
        lean.earlier = NULL;
        lean.a.one_value = lean.prefetch_out = false;
        lean.in_order = true;
        sweep_rows(&lean, t);
    } else if (t.vectors >= REPEATED_VECTORS) {
        sweep_tiles(&s, tiles, out_size(x), t);
    } else {
        sweep_rows(&s, t);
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
