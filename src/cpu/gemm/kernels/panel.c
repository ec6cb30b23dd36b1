#include "cpu/gemm/kernels/panel.h"

#include "cpu/gemm/kernels/gemm.h"
#include "cpu/gemm/kernels/rounding.h"

enum { PANEL_VECTORS = XS_GEMM_TILE_VECTORS(VEC_REGISTERS), PANEL_COLS = PANEL_VECTORS * LANES };
enum { ROWS_TOGETHER = 4 };

INLINE value *element(const struct xs_operand *x, int64_t i, int64_t j)
{
    return xs_operand_at(x, i, j, sizeof(value));
}

INLINE void put(char *at, vec v, unsigned changes, int64_t row_pitch)
{
    if (IS_COMPLEX && changes & XS_PACK_CONJUGATE)
        v = vec_flip(v, conjugating_signs(true));
    raw_store(at, (vu32)rounded_as(v, changes));
    if (IS_COMPLEX && changes & XS_PACK_TIMES_I)
        raw_store(at + row_pitch / 2, (vu32)vec_times_i(v));
}

NOINLINE vec load_ragged(const value *p, int64_t n)
{
    return vec_load_n(p, n);
}

/* Columns [first, w.cols), which lie in one panel. */
static void pack_rest_of_rows(const struct xs_operand *from, struct xs_region w, int64_t first,
                              struct xs_packed to)
{
    for (int64_t i = 0; i < w.rows; i++) {
        const value *row = element(from, w.i + i, w.j);
        char *at = to.data + i * to.row_pitch;
        int64_t j = first;
        for (; j + LANES <= w.cols; j += LANES, at += VEC_BYTES)
            put(at, vec_load(row + j), to.changes, to.row_pitch);
        if (j < w.cols)
            put(at, load_ragged(row + j, w.cols - j), to.changes, to.row_pitch);
    }
}

/* `count` rows at a time fill whole lines of a panel, and are as many streams to prefetch. */
INLINE void pack_whole_panels(const struct xs_operand *from, struct xs_region w, int64_t i,
                              int count, struct xs_packed to, unsigned changes)
{
    const value *row[ROWS_TOGETHER];
    UNROLL
    for (int r = 0; r < count; r++)
        row[r] = element(from, w.i + i + r, w.j);
    char *panel = to.data + i * to.row_pitch;
    for (int64_t j = 0; j + PANEL_COLS <= w.cols; j += PANEL_COLS, panel += to.panel_pitch) {
        UNROLL
        for (int r = 0; r < count; r++) {
            UNROLL
            for (int64_t v = 0; v < PANEL_VECTORS; v++)
                put(panel + r * to.row_pitch + v * VEC_BYTES, vec_load(row[r] + j + v * LANES),
                    changes, to.row_pitch);
        }
    }
}

static void pack_rows(const struct xs_operand *from, struct xs_region w, struct xs_packed to)
{
    const int64_t panels = to.panel_pitch ? w.cols / PANEL_COLS : 0;
    if (panels) {
        int64_t i = 0;
        for (; i + ROWS_TOGETHER <= w.rows && to.changes == XS_PACK_TIMES_I; i += ROWS_TOGETHER)
            pack_whole_panels(from, w, i, ROWS_TOGETHER, to, XS_PACK_TIMES_I);
        for (; i + ROWS_TOGETHER <= w.rows && IS_FP32; i += ROWS_TOGETHER)
            pack_whole_panels(from, w, i, ROWS_TOGETHER, to, to.changes);
        for (; i < w.rows; i++)
            pack_whole_panels(from, w, i, 1, to, to.changes);
    }
    to.data += panels * to.panel_pitch;
    if (panels * PANEL_COLS < w.cols)
        pack_rest_of_rows(from, w, panels * PANEL_COLS, to);
}

INLINE void pack_square(const value *const column[LANES], int64_t i, struct xs_packed to,
                        unsigned changes)
{
    vec square[LANES];
    UNROLL
    for (int j = 0; j < LANES; j++)
        square[j] = vec_load(column[j] + i);
    vec_transpose(square);
    UNROLL
    for (int r = 0; r < LANES; r++)
        put(to.data + (i + r) * to.row_pitch, square[r], changes, to.row_pitch);
}

/* These two pack up to LANES columns. */
static void pack_transposing(const struct xs_operand *from, struct xs_region w, struct xs_packed to)
{
    const value *column[LANES] = {0};
    for (int64_t j = 0; j < w.cols; j++)
        column[j] = element(from, w.i, w.j + j);

    int64_t i = 0;
    for (; w.cols == LANES && i + LANES <= w.rows; i += LANES) {
        if (!(to.changes & ~XS_PACK_TIMES_I))
            pack_square(column, i, to, to.changes & XS_PACK_TIMES_I);
        else if (IS_FP32 && to.changes & XS_PACK_ROUND_TO_HF32)
            pack_square(column, i, to, XS_PACK_ROUND_TO_HF32);
        else
            break;
    }
    for (; i < w.rows; i += LANES) {
        const int64_t rows = xs_min(w.rows - i, LANES);
        vec square[LANES];
        for (int j = 0; j < LANES; j++)
            square[j] = j < w.cols ? vec_load_n(column[j] + i, rows) : vec_splat(0);
        vec_transpose(square);
        for (int r = 0; r < rows; r++)
            put(to.data + (i + r) * to.row_pitch, square[r], to.changes, to.row_pitch);
    }
}

static void pack_scattered(const struct xs_operand *from, struct xs_region w, struct xs_packed to)
{
    const bool repeated = from->col_stride == 0 && !from->cols && w.cols == LANES;
    union staging part = {{0}};
    for (int64_t i = 0; i < w.rows; i++) {
        for (int64_t j = 0; j < w.cols && !repeated; j++)
            part.values[j] = *element(from, w.i + i, w.j + j);
        const vec v = repeated ? vec_factor(element(from, w.i + i, 0)) : vec_load(part.values);
        put(to.data + i * to.row_pitch, v, to.changes, to.row_pitch);
    }
}

static void pack(const struct xs_operand *from, const struct xs_region *region,
                 const struct xs_packed *to)
{
    if (xs_operand_has_contiguous_rows(from)) {
        pack_rows(from, *region, *to);
        return;
    }
    for (int64_t j = 0; j < region->cols; j += LANES) {
        const struct xs_region w = {region->i, region->j + j, region->rows,
                                    xs_min(region->cols - j, LANES)};
        struct xs_packed part = *to;
        const int64_t panel = to->panel_pitch ? j / PANEL_COLS : 0;
        part.data += panel * to->panel_pitch + (j - panel * PANEL_COLS) * (int64_t)sizeof(sum);
        if (xs_operand_has_contiguous_cols(from))
            pack_transposing(from, w, part);
        else
            pack_scattered(from, w, part);
    }
}

const struct xs_gemm_panel_kernels TABLE = {.pack = pack};
