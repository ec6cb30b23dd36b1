#include "cpu/spmm/kernels/slices.h"

#include "cpu/spmm/kernels/tile.h"

enum {
    HEIGHT = XS_SLICE_HEIGHT,
    /* The widest tile is for two rows at a time. All four go together if their sums leave a quarter
     * of the registers. */
    SLICE_VECTORS = VEC_REGISTERS / 4,
    VECTORS_FOR_FOUR = VEC_REGISTERS * 3 / 4 / HEIGHT,
    NARROW_VECTORS = 2, /* Up to here, an entry costs more than its arithmetic. */
    OUT_ROWS_AHEAD = 2 * HEIGHT,
};

/* Where the values are. ROW_BY_ROW also serves rows that have one each. */
enum form { INTERLEAVED, ROW_BY_ROW, ONE_A_ROW };

/* One call's operands from some column on, in a copy that stores cannot be thought to change. */
struct sweep {
    struct xs_spmm_rows a;
    struct b_rows b;
    struct out_rows out;
    const sum *earlier;
    int64_t ld_earlier, ahead;
    int64_t prefetching_rows; /* Those before it ask for the output of a later slice. */
};

/* The rows [lo, hi) of a slice. All but `tile.width` are constants. */
struct shape {
    int lo, hi;
    enum form form;
    bool small_b; /* Offsets in it fit in 32 bits. */
    struct tile tile;
};

struct cursor {
    int64_t entry, step, next;
    /* Unless they are interleaved, a row's next value is val[row][next]. */
    const value *val[HEIGHT];
    vec factor[HEIGHT], total[HEIGHT][SLICE_VECTORS];
};

/* The r-th of the `active` rows of B that `col` names. In a small B, one load and one
 * multiplication find two. */
INLINE const value *row_of_step(struct b_rows b, const int32_t *col, int r, int active, bool small)
{
    uint64_t both;
    uint32_t offsets[2];
    if (!small || (r | 1) >= active)
        return b_row_at(b, col[r]);
    memcpy(&both, col + (r & ~1), sizeof both);
    both *= b.stride;
    memcpy(offsets, &both, sizeof both);
    return (const value *)(b.first + offsets[r & 1]);
}

INLINE vec factor_of_step(const struct cursor *at, const struct sweep *s, enum form form, int r)
{
    if (form == INTERLEAVED)
        return vec_factor((const value *)s->a.val + at->entry + r);
    return form == ONE_A_ROW ? at->factor[r] : vec_factor(at->val[r] + at->next);
}

/* Takes the steps in which the first `active` rows have an entry, and no others. */
INLINE void take_steps(struct cursor *at, const struct sweep *s, const int32_t *start, int active,
                       bool prefetch, struct shape shape)
{
    const struct tile t = shape.tile;
    const int hi = shape.hi < active ? shape.hi : active;
    const int64_t length = start[active] - start[active - 1];
    for (; shape.lo < hi && at->step < length; at->step++, at->entry += active) {
        const int32_t *col = (const int32_t *)s->a.col + at->entry;
        if (UNLIKELY(prefetch)) {
            UNROLL
            for (int r = shape.lo; r < hi; r++)
                tile_prefetch(row_of_step(s->b, col + s->ahead, r, active, shape.small_b), t);
        }
        UNROLL
        for (int r = shape.lo; r < hi; r++) {
            const value *b_row = row_of_step(s->b, col, r, active, shape.small_b);
            const vec factor = factor_of_step(at, s, shape.form, r);
            UNROLL
            for (int v = 0; v < t.vectors; v++)
                at->total[r][v] = tile_fma(factor, tile_load(b_row, t, v), at->total[r], t, v);
        }
        at->next += !s->a.one_value;
    }
}

/* out[rows, tile] = A[rows, :] * B[:, tile], for the slice that starts at the i-th row. */
INLINE void multiply_slice(const struct sweep *s, int64_t i, struct shape shape)
{
    const int32_t *start = s->a.start + i, *target = s->a.target + i;
    struct cursor at;
    at.entry = start[0];
    at.step = at.next = 0;
    UNROLL
    for (int r = shape.lo; r < shape.hi; r++) {
        if (shape.form != INTERLEAVED)
            at.val[r] = (const value *)s->a.val + s->a.val_start[i + r];
        if (shape.form == ONE_A_ROW)
            at.factor[r] = vec_factor(at.val[r]);
        tile_clear(at.total[r], shape.tile);
    }
    if (i < s->prefetching_rows) {
        UNROLL
        for (int r = shape.lo; r < shape.hi; r++)
            tile_prefetch_out(s->out, target[OUT_ROWS_AHEAD + r], shape.tile);
    }
    if (s->earlier) {
        UNROLL
        for (int r = shape.lo; r < shape.hi; r++)
            tile_resume(at.total[r], s->earlier + target[r] * s->ld_earlier, shape.tile);
    }

    /* A narrow step is short enough for one more test to show. */
    if (shape.tile.vectors <= NARROW_VECTORS && shape.small_b && LIKELY(!s->ahead))
        take_steps(&at, s, start, HEIGHT, false, shape);
    else
        take_steps(&at, s, start, HEIGHT, s->ahead, shape);
    if (at.entry < start[HEIGHT]) {
        take_steps(&at, s, start, 3, s->ahead, shape);
        take_steps(&at, s, start, 2, s->ahead, shape);
        take_steps(&at, s, start, 1, s->ahead, shape);
    }
    if (LIKELY(RESULT_IS_SUM && !shape.tile.split && s->out.store == XS_STORE_SUMS)) {
        UNROLL
        for (int r = shape.lo; r < shape.hi; r++)
            tile_store_sums(at.total[r], out_row_at(s->out, target[r]), shape.tile);
        return;
    }
    /* The other stores are long, so the rows share one copy of them, through memory. */
    vec sums[HEIGHT][SLICE_VECTORS];
    UNROLL
    for (int r = shape.lo; r < shape.hi; r++) {
        UNROLL
        for (int v = 0; v < shape.tile.vectors; v++)
            sums[r][v] = at.total[r][v];
    }
    for (int r = shape.lo; r < shape.hi; r++)
        tile_store(sums[r], s->out, target[r], shape.tile);
}

/* A slice does all its tiles in turn: memory serves a whole row of B best. */
INLINE void sweep_slices(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, int64_t j,
                         int64_t tiles, enum form form, bool small_b, struct tile t)
{
    const bool repeats = !small_b || 2 * t.vectors > SLICE_VECTORS;
    const int together = t.vectors <= VECTORS_FOR_FOUR ? HEIGHT : HEIGHT / 2;
    const uintptr_t out_step = (uintptr_t)t.width * out_size(x);
    const struct sweep s = {*a,
                            b_rows_of(x, j),
                            out_rows_of(x, j),
                            x->earlier ? (const sum *)x->earlier + j : NULL,
                            x->ld_earlier,
                            x->prefetch,
                            x->prefetch_out ? a->count - OUT_ROWS_AHEAD : 0};

    for (int64_t i = 0; i < s.a.count; i += HEIGHT) {
        struct sweep part = s;
        for (int64_t tile = 0; tile < (repeats ? tiles : 1); tile++) {
            multiply_slice(&part, i, (struct shape){0, together, form, small_b, t});
            if (together < HEIGHT)
                multiply_slice(&part, i, (struct shape){together, HEIGHT, form, small_b, t});
            part.b.first += (uintptr_t)t.width * sizeof(value);
            part.out.first += out_step;
            part.earlier = part.earlier ? part.earlier + t.width : NULL;
        }
    }
}

INLINE void multiply_slices(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, int64_t j,
                            int64_t tiles, bool small_b, struct tile t)
{
    if (a->val_start == a->start)
        sweep_slices(a, x, j, tiles, INTERLEAVED, small_b, t);
    else if (a->one_value && sizeof(value) == sizeof(sum) && small_b && !t.partial &&
             t.vectors <= NARROW_VECTORS)
        sweep_slices(a, x, j, tiles, ONE_A_ROW, small_b, t);
    else
        sweep_slices(a, x, j, tiles, ROW_BY_ROW, small_b, t);
}

/* A function for each shape, as for rows. Only a partial tile takes any B. */
#define DEFINE_SLICES(vectors)                                                                     \
    NOINLINE void slices_##vectors(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x,    \
                                   int64_t j, int64_t tiles, int64_t width)                        \
    {                                                                                              \
        if ((vectors) <= SLICE_VECTORS)                                                            \
            multiply_slices(a, x, j, tiles, (vectors) > 0, tile_of(vectors, width));               \
    }
#define NAME_SLICES(vectors) slices_##vectors,
#define EACH_SLICE_SHAPE(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8)
EACH_SLICE_SHAPE(DEFINE_SLICES)

/* For a B that spans 4 GiB, or runs backwards. */
NOINLINE void slices_of_large_b(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    const int64_t tiles = x->n / LANES, left = x->n % LANES;
    multiply_slices(a, x, 0, tiles, false, tile_of(1, LANES));
    if (left)
        slices_0(a, x, x->n - left, 1, left);
}

static void slices_of_small_b(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    static void (*const by_vectors[])(const struct xs_spmm_rows *, const struct xs_spmm_panel *,
                                      int64_t, int64_t, int64_t) = {EACH_SLICE_SHAPE(NAME_SLICES)};
    for (int64_t j = 0, width, tiles; j < x->n; j += tiles * width) {
        width = next_tile_width(x->n - j, SLICE_VECTORS);
        tiles = count_equal_tiles(x->n - j, width, SLICE_VECTORS);
        by_vectors[vectors_in(width)](a, x, j, tiles, width);
    }
}

static void slices(const struct xs_spmm_rows *a, int64_t cols, const struct xs_spmm_panel *x)
{
    const uint64_t stride = (uint64_t)x->ldb * sizeof(value);
    if (stride <= UINT32_MAX && stride * (uint64_t)cols <= UINT32_MAX)
        slices_of_small_b(a, x);
    else
        slices_of_large_b(a, x);
    if (x->store == XS_STORE_STREAMED)
        raw_stream_fence();
}

const struct xs_spmm_slice_kernels TABLE = {slices};
