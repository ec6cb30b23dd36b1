#include "cpu/gemm/kernels/panel.h"

#include "cpu/common/kernels/activation.h"
#include "cpu/common/kernels/arithmetic.h"
#include "cpu/gemm/kernels/gemm.h"

enum { PANEL_VECTORS = XS_GEMM_TILE_VECTORS(VEC_REGISTERS), PANEL_COLS = PANEL_VECTORS * LANES };
enum { ROWS_TOGETHER = 4 };
enum { IS_FP32 = _Generic((value)0, float : 1, default : 0) };

INLINE value *element(const struct xs_operand *x, int64_t i, int64_t j)
{
    return xs_operand_at(x, i, j, sizeof(value));
}

NOINLINE void transpose(vec square[LANES])
{
    vec_transpose(square);
}

/* ---- pack ---- */

INLINE vec round_to_fp16(vec v)
{
    uint16_t halves[LANES32];
    vf32_store_f16(halves, (vf32)v);
    return (vec)vf32_load_f16(halves);
}

/* To nearest, ties to even. */
INLINE vec round_to_hf32(vec v)
{
    const vu32 bits = (vu32)v, is_nan = (vu32)((vi32)(bits & 0x7FFFFFFF) > 0x7F800000);
    const vu32 rounded = (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000;
    return (vec)((rounded & ~is_nan) | (bits & is_nan));
}

INLINE void put(char *at, vec v, unsigned changes, int64_t row_pitch)
{
    if (IS_COMPLEX && changes & XS_PACK_CONJUGATE)
        v = vec_flip(v, conjugating_signs(true));
    if (IS_FP32 && UNLIKELY(changes & (XS_PACK_ROUND_TO_FP16 | XS_PACK_ROUND_TO_HF32)))
        v = changes & XS_PACK_ROUND_TO_FP16 ? round_to_fp16(v) : round_to_hf32(v);
    raw_store(at, (vu32)v);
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
        for (; i < w.rows; i++)
            pack_whole_panels(from, w, i, 1, to, to.changes);
    }
    to.data += panels * to.panel_pitch;
    if (panels * PANEL_COLS < w.cols)
        pack_rest_of_rows(from, w, panels * PANEL_COLS, to);
}

/* These two pack up to LANES columns. */
static void pack_transposing(const struct xs_operand *from, struct xs_region w, struct xs_packed to)
{
    const value *column[LANES] = {0};
    for (int64_t j = 0; j < w.cols; j++)
        column[j] = element(from, w.i, w.j + j);

    int64_t i = 0;
    const bool plain = w.cols == LANES && !(to.changes & ~XS_PACK_TIMES_I);
    for (; plain && i + LANES <= w.rows; i += LANES) {
        vec square[LANES];
        UNROLL
        for (int j = 0; j < LANES; j++)
            square[j] = vec_load(column[j] + i);
        vec_transpose(square);
        UNROLL
        for (int r = 0; r < LANES; r++)
            put(to.data + (i + r) * to.row_pitch, square[r], to.changes & XS_PACK_TIMES_I,
                to.row_pitch);
    }
    for (; i < w.rows; i += LANES) {
        const int64_t rows = xs_min(w.rows - i, LANES);
        vec square[LANES];
        for (int j = 0; j < LANES; j++)
            square[j] = j < w.cols ? vec_load_n(column[j] + i, rows) : vec_splat(0);
        transpose(square);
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

/* ---- finish ---- */

NOINLINE vec activate(vec v, enum xs_activation activation)
{
    return vec_activate(v, activation);
}

/* One row of an epilogue. */
struct pending {
    const sum *sums, *addend;
    struct scaling s;
    enum xs_activation activation;
};

INLINE struct pending pending_row(const struct xs_epilogue *from, int64_t i)
{
    const struct scaling s = scaling_of(&from->scaling);
    return (struct pending){xs_line(&from->sums, i), s.beta != 0 ? xs_line(&from->addend, i) : NULL,
                            s, from->activation};
}

/* A complex product with 1 would turn an infinite part's neighbour into NaN. */
INLINE vec times(sum factor, vec v)
{
    return IS_COMPLEX && factor == 1 ? v : vec_mul(vec_splat(factor), v);
}

INLINE vec results(const struct pending *row, int64_t j, int64_t n)
{
    vec v = times(row->s.alpha, vec_load_sums(row->sums + j, n));
    if (row->addend)
        v += times(row->s.beta, vec_load_sums(row->addend + j, n));
    return !IS_COMPLEX && row->activation ? activate(v, row->activation) : v;
}

NOINLINE vec results_at(const struct xs_epilogue *from, int64_t i, int64_t j, int64_t n)
{
    const struct pending row = pending_row(from, i);
    return results(&row, j, n);
}

NOINLINE void store_ragged(value *p, vec v, int64_t n)
{
    vec_store_n(p, v, n);
}

static void finish_rows(const struct xs_epilogue *from, const struct xs_operand *to,
                        struct xs_region w)
{
    for (int64_t i = 0; i < w.rows; i++) {
        const struct pending row = pending_row(from, i);
        value *out = element(to, w.i + i, w.j);
        int64_t j = 0;
        for (; j + LANES <= w.cols; j += LANES)
            vec_store(out + j, results(&row, j, LANES));
        if (j < w.cols)
            store_ragged(out + j, results_at(from, i, j, w.cols - j), w.cols - j);
    }
}

static void finish_transposing(const struct xs_epilogue *from, const struct xs_operand *to,
                               struct xs_region w)
{
    for (int64_t j = 0; j < w.cols; j += LANES)
        for (int64_t i = 0; i < w.rows; i += LANES) {
            const int64_t rows = xs_min(w.rows - i, LANES), cols = xs_min(w.cols - j, LANES);
            vec square[LANES];
            for (int64_t r = 0; r < LANES; r++)
                square[r] = r < rows ? results_at(from, i + r, j, cols) : vec_splat(0);
            transpose(square);
            for (int64_t c = 0; c < cols; c++)
                vec_store_n(element(to, w.i + i, w.j + j + c), square[c], rows);
        }
}

static void finish_scattered(const struct xs_epilogue *from, const struct xs_operand *to,
                             struct xs_region w)
{
    for (int64_t i = 0; i < w.rows; i++)
        for (int64_t j = 0; j < w.cols; j += LANES) {
            const int64_t cols = xs_min(w.cols - j, LANES);
            union staging part;
            vec_store(part.values, results_at(from, i, j, cols));
            for (int64_t c = 0; c < cols; c++)
                *element(to, w.i + i, w.j + j + c) = part.values[c];
        }
}

static void finish(const struct xs_epilogue *from, const struct xs_operand *to,
                   const struct xs_region *region)
{
    if (xs_operand_has_contiguous_rows(to))
        finish_rows(from, to, *region);
    else if (xs_operand_has_contiguous_cols(to) && region->rows > 1)
        finish_transposing(from, to, *region);
    else
        finish_scattered(from, to, *region);
}

static void add(void *total, const void *part, int64_t count)
{
    sum *to = total;
    const sum *from = part;
    for (int64_t j = 0; j < count; j += LANES) {
        const int64_t n = xs_min(count - j, LANES);
        vec_store_sums(to + j, vec_load_sums(to + j, n) + vec_load_sums(from + j, n), n);
    }
}

const struct xs_gemm_panel_kernels TABLE = {.pack = pack, .finish = finish, .add = add};
