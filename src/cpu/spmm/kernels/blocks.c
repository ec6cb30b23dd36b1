#include "cpu/spmm/kernels/blocks.h"

#include "cpu/spmm/kernels/tile.h"

/* Four rows' sums, a row of B and a factor fit the registers. */
enum { MOST_ROWS = 8, WIDEST = VEC_REGISTERS >= 32 ? 4 : 3 };

INLINE struct tile tile_shaped(int vectors, int64_t width)
{
    return (struct tile){.vectors = vectors ? vectors : 1, .partial = !vectors, .width = width};
}

/* Tiles have 1, 2 or `widest` vectors, which is 3 or 4. Four vectors go as one tile or as two even
 * ones. */
INLINE int64_t next_width(int64_t remaining, int widest)
{
    const bool fills_widest = remaining > (widest - 1) * (int64_t)LANES &&
                              (widest == 4 || remaining != 4 * (int64_t)LANES);
    return next_tile_width(remaining, fills_widest ? widest : 2);
}

INLINE void start_sums(vec *total, const sum *sums, bool fresh, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        total[v] = fresh ? vec_splat(0) : vec_load_sums(sums + tile_offset(t, v), tile_lanes(t));
}

INLINE void keep_sums(const vec *total, sum *sums, struct tile t)
{
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        vec_store_sums(sums + tile_offset(t, v), total[v], tile_lanes(t));
}

/* ---- BSR ---- */

/* The blocks [lo, hi), for the rows from `row` and the columns from j. */
struct patch {
    int64_t lo, hi, row, j;
};

/* One column of a block, whose rows are at these offsets, times one row of B. */
INLINE void add_outer_product(vec total[][WIDEST], const value *factors, const int64_t *offset,
                              const value *b, int height, struct tile t)
{
    vec row[WIDEST];
    UNROLL
    for (int v = 0; v < t.vectors; v++)
        row[v] = vec_load_n(b + tile_offset(t, v), tile_lanes(t));
    if (t.vectors > 1) /* For the tile after the next. */
        __builtin_prefetch(
            (const void *)((uintptr_t)b + 2 * (uintptr_t)t.vectors * LANES * sizeof *b));
    UNROLL
    for (int r = 0; r < height; r++) {
        const vec factor = vec_factor(factors + offset[r]);
        UNROLL
        for (int v = 0; v < t.vectors; v++)
            total[r][v] = vec_fma(factor, row[v], total[r][v]);
    }
}

/* `height` is a constant. Rows past the last repeat it. */
INLINE void bsr_tile(const struct xs_block_line *a, const struct xs_block_panel *x, struct patch p,
                     int height, struct tile t)
{
    const int64_t ldb = x->ldb, step = a->col_stride, last = a->rows - 1 - p.row;
    const value *first = (const value *)a->values + p.lo * a->block_area + p.row * a->row_stride;
    sum *sums = (sum *)x->sums + p.row * x->ld_sums + p.j;
    int64_t offset[MOST_ROWS];
    vec total[MOST_ROWS][WIDEST];
    UNROLL
    for (int r = 0; r < height; r++) {
        offset[r] = xs_min(r, last) * a->row_stride;
        start_sums(total[r], sums + xs_min(r, last) * x->ld_sums, p.lo == 0, t);
    }
    for (int64_t block = p.lo; block < p.hi; block++, first += a->block_area) {
        const int64_t col = xs_index(a->columns, block) * a->block_cols;
        const value *b = (const value *)x->b + col * ldb + p.j;
        const value *factors = first;
        for (int64_t k = xs_min(a->block_cols, a->cols - col);; factors += step, b += ldb) {
            add_outer_product(total, factors, offset, b, height, t);
            if (--k == 0)
                break;
        }
    }
    UNROLL
    for (int r = 0; r < height; r++)
        if (r <= last)
            keep_sums(total[r], sums + r * x->ld_sums, t);
}

/* Four rows of row-major blocks of 4 x 4, none at the edge. Here a general loop's bookkeeping would
 * rival the arithmetic. A single vector has two sets of sums, to hide the additions' latency. */
INLINE void small_tile(const struct xs_block_line *a, const struct xs_block_panel *x,
                       struct patch p, struct tile t)
{
    static const int64_t offset[] = {0, 4, 8, 12};
    const int64_t ldb = x->ldb;
    const int32_t *columns = a->columns.data;
    const value *factors = (const value *)a->values + p.lo * 16;
    sum *sums = (sum *)x->sums + p.j;
    vec total[MOST_ROWS][WIDEST];
    UNROLL
    for (int r = 0; r < 4; r++) {
        start_sums(total[r], sums + r * x->ld_sums, p.lo == 0, t);
        total[4 + r][0] = vec_splat(0);
    }
    for (int64_t block = p.lo; block < p.hi; block++, factors += 16) {
        const value *b =
            (const value *)x->b + p.j + (columns[block] - (int64_t)a->columns.base) * 4 * ldb;
        UNROLL
        for (int k = 0; k < 4; k++)
            add_outer_product(total + (t.vectors == 1 ? k % 2 * 4 : 0), factors + k, offset,
                              b + k * ldb, 4, t);
    }
    UNROLL
    for (int r = 0; r < 4; r++) {
        if (t.vectors == 1)
            total[r][0] += total[4 + r][0];
        keep_sums(total[r], sums + r * x->ld_sums, t);
    }
}

INLINE void bsr_strip(const struct xs_block_line *a, const struct xs_block_panel *x, struct patch p,
                      int vectors, int64_t width)
{
    const struct tile t = tile_shaped(vectors, width);
    if (vectors && 4 * vectors <= VEC_REGISTERS / 2 && a->rows == 4 && a->row_stride == 4 &&
        a->block_area == 16 && a->col_stride == 1 && a->cols % 4 == 0 && !a->columns.wide) {
        small_tile(a, x, p, t);
        return;
    }
    for (; vectors == 1 && a->rows - p.row > 4; p.row += MOST_ROWS)
        bsr_tile(a, x, p, MOST_ROWS, t);
    for (; a->rows - p.row > (vectors > 1 ? 2 : 0); p.row += 4)
        bsr_tile(a, x, p, 4, t);
    if (vectors > 1 && p.row < a->rows)
        bsr_tile(a, x, p, 2, t);
}

/* Apart, each shape has the registers to itself. */
#define STRIP(name, vectors)                                                                       \
    NOINLINE void name(const struct xs_block_line *a, const struct xs_block_panel *x,              \
                       struct patch p, int64_t n)                                                  \
    {                                                                                              \
        bsr_strip(a, x, p, vectors, n);                                                            \
    }
STRIP(partial_strip, 0)
STRIP(single_strip, 1)
STRIP(double_strip, 2)
STRIP(widest_strip, WIDEST)

static void multiply_bsr(const struct xs_block_line *a, const struct xs_block_panel *x)
{
    const int64_t at_a_time = xs_max(x->depth / a->block_cols, 1);
    for (int64_t lo = 0; lo == 0 || lo < a->count; lo += at_a_time)
        for (int64_t j = 0, width; j < x->n; j += width) {
            const struct patch p = {lo, xs_min(lo + at_a_time, a->count), 0, j};
            width = next_width(x->n - j, WIDEST);
            if (width < LANES)
                partial_strip(a, x, p, width);
            else if (width == LANES)
                single_strip(a, x, p, width);
            else if (width <= 2 * (int64_t)LANES)
                double_strip(a, x, p, width);
            else
                widest_strip(a, x, p, width);
        }
}

/* ---- Bitmap blocks: some at a time are unpacked into a list for each row ---- */

enum { BLOCKS_AT_A_TIME = 24, LIST_VECTORS = 4 };

struct term {
    const value *factor, *b_row;
};

INLINE void add_terms(const struct term *term, const struct term *end, int64_t j, sum *sums,
                      bool fresh, struct tile t)
{
    vec total[LIST_VECTORS];
    start_sums(total, sums + j, fresh, t);
    for (; term < end; term++) {
        const vec factor = vec_factor(term->factor);
        UNROLL
        for (int v = 0; v < t.vectors; v++)
            total[v] = vec_fma(
                factor, vec_load_n(term->b_row + j + tile_offset(t, v), tile_lanes(t)), total[v]);
    }
    keep_sums(total, sums + j, t);
}

static void add_list(const struct term *list, const struct term *end, int64_t n, sum *sums,
                     bool fresh)
{
    for (int64_t j = 0, width; j < n; j += width) {
        width = next_width(n - j, LIST_VECTORS);
        if (width < LANES)
            add_terms(list, end, j, sums, fresh, tile_shaped(0, width));
        else if (width == LANES)
            add_terms(list, end, j, sums, fresh, tile_shaped(1, LANES));
        else if (width <= 2 * (int64_t)LANES)
            add_terms(list, end, j, sums, fresh, tile_shaped(2, width));
        else
            add_terms(list, end, j, sums, fresh, tile_shaped(LIST_VECTORS, width));
    }
}

static int64_t multiply_bitmap(const struct xs_block_line *line, const struct xs_block_panel *panel)
{
    const struct xs_block_line a = *line;
    const struct xs_block_panel x = *panel;
    const int64_t room = BLOCKS_AT_A_TIME * a.block_cols;
    const int inverse = (int)(4096 / a.block_cols) + 1; /* Divides a bit's number exactly. */
    struct term terms[BLOCKS_AT_A_TIME * 64];
    int64_t used = 0;
    for (int64_t lo = 0; lo == 0 || lo < a.count; lo += BLOCKS_AT_A_TIME) {
        uint16_t lengths[64] = {0};
        for (int64_t block = lo; block < xs_min(lo + BLOCKS_AT_A_TIME, a.count); block++) {
            const int64_t col = xs_index(a.columns, block) * a.block_cols;
            for (uint64_t mask = a.masks[block]; mask; mask &= mask - 1) {
                const int bit = __builtin_ctzll(mask), r = bit * inverse >> 12;
                terms[r * room + lengths[r]++] =
                    (struct term){(const value *)a.values + used++,
                                  (const value *)x.b + (col + bit - r * a.block_cols) * x.ldb};
            }
        }
        for (int64_t r = 0; r < a.rows; r++)
            if (lo == 0 || lengths[r] > 0)
                add_list(terms + r * room, terms + r * room + lengths[r], x.n,
                         (sum *)x.sums + r * x.ld_sums, lo == 0);
    }
    return used;
}

const struct xs_bsr_spmm_kernels TABLE = {.bsr = multiply_bsr, .bitmap = multiply_bitmap};
