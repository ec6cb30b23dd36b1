#include "cpu/spmm/kernels/direct.h"

#include "cpu/simd/value.h"

enum {
    IS_FP64 = _Generic((value)0, double : 1, default : 0),
    IS_UNWIDENED = sizeof(value) == sizeof(sum),
    MOST_PIECES = 4,
    UNROLLED = 4, /* Entries, where each has one number to add. */
    ENTRIES_AHEAD = 16,
    STREAM_AHEAD = 256, /* Entries. */
    COLUMNS_AHEAD = 4,
    DIAGONAL_ROWS = 64,
    SELECTED = 512, /* At a time, so that they stay in L1. */
};

/* ---- Tiles ---- */

/* The stretch of a row that is in registers, in pieces of a vector or less. The last may overlap
 * the one before. Nothing is masked, since a load cannot take its data from a masked store. */
struct tile {
    int bytes, pieces; /* Constants. `bytes` are those of one piece's sums. */
    int64_t first, width;
};

INLINE int64_t piece_at(struct tile t, int i)
{
    const int64_t lanes = t.bytes / (int64_t)sizeof(sum);
    return i > 0 && i == t.pieces - 1 ? t.width - lanes : i * lanes;
}

INLINE vec load_piece(const void *p, int bytes)
{
    double __attribute__((vector_size(16))) halves = {0};
    if (bytes == VEC_BYTES)
        return (vec)raw_load(p);
    memcpy(&halves, p, bytes == 16 ? 16 : 8);
    return (vec)(vf64){halves[0], halves[1]};
}

/* One real number is quickest to load into every lane, and a complex one into the first. */
INLINE bool is_one_real(struct tile t)
{
    return t.bytes == sizeof(sum) && !IS_COMPLEX;
}

INLINE bool is_single(struct tile t)
{
    return t.bytes == sizeof(sum) && t.pieces == 1;
}

INLINE void load_sums(vec *total, const sum *row, struct tile t)
{
    UNROLL
    for (int i = 0; i < t.pieces; i++)
        total[i] = is_one_real(t) ? vec_splat(row[piece_at(t, i)])
                                  : load_piece(row + piece_at(t, i), t.bytes);
}

INLINE void store_sums(sum *row, const vec *total, struct tile t)
{
    UNROLL
    for (int i = 0; i < t.pieces; i++) {
        const vec piece = total[i];
        memcpy(row + piece_at(t, i), &piece, (size_t)t.bytes);
    }
}

INLINE void load_b(vec *loaded, const value *row, struct tile t)
{
    UNROLL
    for (int i = 0; i < t.pieces; i++) {
        const value *p = row + piece_at(t, i);
        loaded[i] = is_one_real(t) ? vec_factor(p)
                    : IS_UNWIDENED ? load_piece(p, t.bytes)
                                   : vec_load_n(p, t.bytes / (int64_t)sizeof(sum));
    }
}

INLINE void add_term(vec *total, const struct xs_direct_entries *a, int64_t p, const vec *loaded,
                     struct tile t)
{
    vec factor = IS_FP64 && a->narrow ? vec_splat((sum)((const float *)a->values)[p])
                 : IS_COMPLEX && t.bytes == sizeof(sum)
                     ? load_piece((const value *)a->values + p, t.bytes)
                     : vec_factor((const value *)a->values + p);
    factor = vec_flip(factor, conjugating_signs(IS_COMPLEX && a->conjugate));
    UNROLL
    for (int i = 0; i < t.pieces; i++)
        total[i] = vec_fma(factor, loaded[i], total[i]);
}

INLINE void prefetch_tile(const void *row, int64_t size, struct tile t)
{
    UNROLL
    for (int offset = 0; offset < t.pieces * t.bytes; offset += XS_CACHE_LINE)
        __builtin_prefetch((const char *)row + offset * size / (int64_t)sizeof(sum));
    if (t.bytes > (int)sizeof(sum))
        __builtin_prefetch((const char *)row + t.width * size - 1);
}

/* ---- Sweeps over the entries ---- */

INLINE int64_t size_of_values(const struct xs_direct_entries *a)
{
    return IS_FP64 && a->narrow ? sizeof(float) : sizeof(value);
}

/* Entry p's row within the band, which is past its height if it is outside. */
INLINE uint64_t row_in_band(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                            int64_t p)
{
    return (uint64_t)(xs_stored_index(a->row, p) - (a->row.base + band->lo.row));
}

INLINE uint64_t height_of(const struct xs_direct_band *band)
{
    return (uint64_t)(band->hi.row - band->lo.row);
}

INLINE sum *sums_at(const struct xs_direct_band *band, uint64_t row)
{
    return (sum *)band->sums + (int64_t)row * band->ld;
}

INLINE const value *b_at(const struct xs_direct_band *band, int64_t col)
{
    return (const value *)band->b + col * band->ldb;
}

INLINE int64_t guess_edge(int64_t start, int64_t end, struct xs_band_edge edge)
{
    return start + (int64_t)((double)(end - start) * edge.share);
}

/* Where a column crosses the edge. A search by halves would wait for memory at each step. The two
 * bands find the same place even if the column is not sorted. */
INLINE int64_t find_edge(struct xs_indices row, int64_t start, int64_t end,
                         struct xs_band_edge edge)
{
    if (edge.share == 0 || edge.share == 1)
        return edge.share == 0 ? start : end;
    if (start == end || xs_index(row, start) >= edge.row)
        return start;
    if (xs_index(row, end - 1) < edge.row)
        return end;
    int64_t p = guess_edge(start, end, edge);
    while (p < end && xs_index(row, p) < edge.row)
        p++;
    while (p > start && xs_index(row, p - 1) >= edge.row)
        p--;
    return p;
}

/* The processor's own prefetching stops at each page, and does not follow a band from column to
 * column. `p` may be past the array's end. */
INLINE void prefetch_element(const void *array, int64_t p, int64_t size)
{
    __builtin_prefetch((const void *)((uintptr_t)array + (uintptr_t)(p * size)));
}

INLINE void prefetch_entry(const struct xs_direct_entries *a, int64_t p)
{
    prefetch_element(a->row.data, p, xs_index_size(a->row.wide));
    prefetch_element(a->values, p, size_of_values(a));
}

/* Asks for both ends of the band in column j, and returns where it is likely to start. */
INLINE int64_t prefetch_edges(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                              int64_t j)
{
    const int64_t start = xs_index(a->col, j), end = xs_index(a->col, j + 1), half_a_line = 8;
    const int64_t lo = guess_edge(start, end, band->lo), hi = guess_edge(start, end, band->hi);
    prefetch_entry(a, lo - half_a_line);
    prefetch_entry(a, hi - half_a_line);
    prefetch_entry(a, hi + half_a_line);
    return lo;
}

INLINE bool is_whole(const struct xs_direct_band *band)
{
    return band->lo.share == 0 && band->hi.share == 1;
}

/* sums += entry p * the row of B that is loaded */
INLINE void add_to_row(sum *sums, const struct xs_direct_entries *a, int64_t p, const vec *loaded,
                       struct tile t)
{
    vec total[MOST_PIECES];
    load_sums(total, sums, t);
    add_term(total, a, p, loaded, t);
    store_sums(sums, total, t);
}

/* Adds entries from p on, a constant `count` of them. False if one is outside the band. */
INLINE bool add_to_rows(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                        int64_t p, int count, const vec *loaded, struct tile t)
{
    bool inside = true;
    UNROLL
    for (int q = 0; q < count; q++) {
        const uint64_t row = row_in_band(a, band, p + q);
        inside = inside && (is_whole(band) || row < height_of(band));
        if (LIKELY(inside))
            add_to_row(sums_at(band, row), a, p + q, loaded, t);
    }
    return inside;
}

INLINE bool sweep_columns(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                          struct tile t)
{
    const bool whole = is_whole(band);
    const int64_t prefetch_end = band->prefetch && whole ? a->nnz - ENTRIES_AHEAD : 0;
    vec loaded[MOST_PIECES];
    for (int64_t j = 0, next = xs_index(a->col, 0); j < a->cols; j++) {
        int64_t p = next, end = next = xs_index(a->col, j + 1), ahead = STREAM_AHEAD;
        if (!whole) {
            end = find_edge(a->row, p, next, band->hi);
            p = find_edge(a->row, p, next, band->lo);
            if (p > end)
                return false;
        }
        if (p == end)
            continue;
        if (!whole)
            ahead = prefetch_edges(a, band, xs_min(j + COLUMNS_AHEAD, a->cols - 1)) - p;
        load_b(loaded, b_at(band, j), t);
        for (; is_single(t) && p + UNROLLED <= end; p += UNROLLED) {
            prefetch_entry(a, p + ahead);
            if (!add_to_rows(a, band, p, UNROLLED, loaded, t))
                return false;
        }
        for (; p < end; p++) {
            if (!whole)
                prefetch_entry(a, p + ahead);
            if (band->prefetch && p < prefetch_end)
                prefetch_tile(sums_at(band, row_in_band(a, band, p + ENTRIES_AHEAD)), sizeof(sum),
                              t);
            if (!add_to_rows(a, band, p, 1, loaded, t))
                return false;
        }
    }
    return true;
}

/* Neighbours in one row keep its sums in registers. */
INLINE bool sweep_triplets(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                           struct tile t)
{
    const int64_t prefetch_end = band->prefetch ? a->nnz - ENTRIES_AHEAD : 0;
    vec loaded[MOST_PIECES], total[MOST_PIECES];
    for (int64_t p = 0; p < a->nnz;) {
        const uint64_t row = row_in_band(a, band, p);
        if (UNLIKELY(row >= height_of(band)))
            return false;
        load_sums(total, sums_at(band, row), t);
        do {
            if (band->prefetch && p < prefetch_end) {
                const uint64_t later = row_in_band(a, band, p + ENTRIES_AHEAD);
                prefetch_tile(sums_at(band, later < height_of(band) ? later : 0), sizeof(sum), t);
                prefetch_tile(b_at(band, xs_index(a->col, p + ENTRIES_AHEAD)), sizeof(value), t);
            }
            load_b(loaded, b_at(band, xs_index(a->col, p)), t);
            add_term(total, a, p, loaded, t);
        } while (++p < a->nnz && row_in_band(a, band, p) == row);
        store_sums(sums_at(band, row), total, t);
    }
    return true;
}

INLINE void add_triplet(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                        int64_t p, struct tile t)
{
    vec loaded[MOST_PIECES];
    load_b(loaded, b_at(band, xs_index(a->col, p)), t);
    add_to_row(sums_at(band, row_in_band(a, band, p)), a, p, loaded, t);
}

/* For a whole band, in which neighbours seldom share a row. */
INLINE void scatter_triplets(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                             struct tile t)
{
    int64_t p = 0;
    for (; is_single(t) && p + UNROLLED <= a->nnz; p += UNROLLED) {
        prefetch_entry(a, p + STREAM_AHEAD);
        prefetch_element(a->col.data, p + STREAM_AHEAD, xs_index_size(a->col.wide));
        UNROLL
        for (int q = 0; q < UNROLLED; q++)
            add_triplet(a, band, p + q, t);
    }
    for (; p < a->nnz; p++)
        add_triplet(a, band, p, t);
}

INLINE void sweep_blocks(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                         struct tile t)
{
    const struct xs_sparse m = *a->grouped;
    const int64_t down = m.blocks_by_column ? 1 : m.block_cols;
    const int64_t across = m.blocks_by_column ? m.block_rows : 1;
    vec loaded[MOST_PIECES], total[MOST_PIECES];
    for (int64_t line = band->lo.row / m.block_rows; line * m.block_rows < band->hi.row; line++) {
        const int64_t top = line * m.block_rows, bottom = xs_min(top + m.block_rows, band->hi.row);
        const int64_t start = xs_index(m.outer, line), end = xs_index(m.outer, line + 1);
        for (int64_t i = xs_max(top, band->lo.row); i < bottom; i++) {
            sum *sums = sums_at(band, (uint64_t)(i - band->lo.row));
            load_sums(total, sums, t);
            for (int64_t block = start; block < end; block++) {
                const int64_t col = xs_index(m.inner, block) * m.block_cols;
                const int64_t first = block * m.block_rows * m.block_cols + (i - top) * down;
                for (int64_t j = 0, cols = xs_min(m.block_cols, m.cols - col); j < cols; j++) {
                    load_b(loaded, b_at(band, col + j), t);
                    add_term(total, a, first + j * across, loaded, t);
                }
            }
            store_sums(sums, total, t);
        }
    }
}

/* Some rows at a time, whose sums stay in L1 while every diagonal passes. */
INLINE void sweep_diagonals(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                            struct tile t)
{
    const struct xs_sparse m = *a->grouped;
    const bool rows_fill_lanes =
        IS_UNWIDENED && is_single(t) && band->ld == 1 && band->ldb == 1 && !m.masks;
    vec loaded[MOST_PIECES];
    for (int64_t lo = band->lo.row; lo < band->hi.row; lo += DIAGONAL_ROWS)
        for (int64_t d = 0; d < m.count; d++) {
            /* Row i meets column i + step, and has its value at i + shift along the diagonal. */
            const int64_t step = m.transposed ? -xs_index(m.outer, d) : xs_index(m.outer, d);
            const int64_t shift = m.transposed ? 0 : step, first = d * m.block_cols + shift;
            const int64_t hi = xs_min(xs_min(lo + DIAGONAL_ROWS, band->hi.row),
                                      xs_min(m.cols - step, m.block_cols - shift));
            int64_t i = xs_max(lo, -step);
            for (; rows_fill_lanes && i + LANES <= hi; i += LANES) {
                sum *sums = sums_at(band, (uint64_t)(i - band->lo.row));
                const vec factors = vec_flip(vec_load((const value *)a->values + first + i),
                                             conjugating_signs(IS_COMPLEX && a->conjugate));
                const vec total =
                    vec_fma(factors, vec_load(b_at(band, i + step)), vec_load_sums(sums, LANES));
                vec_store_sums(sums, total, LANES);
            }
            for (; i < hi; i++)
                if (LIKELY(xs_is_present(m.masks, first + i))) {
                    load_b(loaded, b_at(band, i + step), t);
                    add_to_row(sums_at(band, (uint64_t)(i - band->lo.row)), a, first + i, loaded,
                               t);
                }
        }
}

/* A short tile has so little to do for an entry that every test shows, so the usual operands get
 * loops without any. AVX-512 is never given short rows. */
INLINE bool has_plain_loops(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                            struct tile t)
{
    return IS_UNWIDENED && VEC_BYTES < XS_CACHE_LINE && t.pieces <= 2 && !band->prefetch &&
           a->row.wide == a->col.wide && !a->row.base && !a->col.base &&
           (!is_single(t) || (band->ld == 1 && band->ldb == 1));
}

/* A guess, which changes no bit. */
INLINE bool comes_by_rows(const struct xs_direct_entries *a)
{
    const int64_t p = a->nnz / 2;
    return p + 2 < a->nnz && (xs_index(a->row, p) == xs_index(a->row, p + 1) ||
                              xs_index(a->row, p + 1) == xs_index(a->row, p + 2));
}

/* `wide` and `narrow` are constants. */
INLINE bool sweep_plainly(struct xs_direct_entries a, struct xs_direct_band band, bool wide,
                          bool narrow, struct tile t)
{
    a.row = (struct xs_indices){a.row.data, wide, 0};
    a.col = (struct xs_indices){a.col.data, wide, 0};
    a.narrow = narrow;
    band.prefetch = false;
    if (is_single(t))
        band.ld = band.ldb = 1;
    if (!is_whole(&band) || (a.cols < 0 && comes_by_rows(&a)))
        return a.cols < 0 ? sweep_triplets(&a, &band, t) : sweep_columns(&a, &band, t);
    band.lo = (struct xs_band_edge){0, 0};
    band.hi.share = 1;
    if (a.cols >= 0)
        return sweep_columns(&a, &band, t);
    scatter_triplets(&a, &band, t);
    return true;
}

/* Works on copies, which stores cannot be thought to change. */
INLINE bool sweep(struct xs_direct_entries a, struct xs_direct_band band, struct tile t)
{
    band.b = (const value *)band.b + t.first;
    band.sums = (sum *)band.sums + t.first;
    if (a.grouped) {
        a.narrow = false;
        if (a.grouped->format == XISHU_FORMAT_BSR)
            sweep_blocks(&a, &band, t);
        else
            sweep_diagonals(&a, &band, t);
        return true;
    }
    if (!has_plain_loops(&a, &band, t))
        return a.cols < 0 ? sweep_triplets(&a, &band, t) : sweep_columns(&a, &band, t);
    if (IS_FP64 && a.narrow)
        return a.row.wide ? sweep_plainly(a, band, true, true, t)
                          : sweep_plainly(a, band, false, true, t);
    return a.row.wide ? sweep_plainly(a, band, true, false, t)
                      : sweep_plainly(a, band, false, false, t);
}

NOINLINE bool sweep_single(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                           int64_t first)
{
    return sweep(*a, *band, (struct tile){sizeof(sum), 1, first, 1});
}

#define DEFINE_SWEEP(name, bytes, pieces)                                                          \
    NOINLINE bool name(const struct xs_direct_entries *a, const struct xs_direct_band *band,       \
                       int64_t first, int64_t width)                                               \
    {                                                                                              \
        const bool occurs = (bytes) >= sizeof(sum) && (size_t)(pieces) * (bytes) > sizeof(sum);    \
        return occurs && sweep(*a, *band, (struct tile){bytes, pieces, first, width});             \
    }
DEFINE_SWEEP(sweep_8, 8, 1)
DEFINE_SWEEP(sweep_8_twice, 8, 2)
DEFINE_SWEEP(sweep_16, 16, 1)
DEFINE_SWEEP(sweep_16_twice, 16, 2)
DEFINE_SWEEP(sweep_1_vector, VEC_BYTES, 1)
DEFINE_SWEEP(sweep_2_vectors, VEC_BYTES, 2)
DEFINE_SWEEP(sweep_3_vectors, VEC_BYTES, 3)
DEFINE_SWEEP(sweep_4_vectors, VEC_BYTES, 4)

static bool sweep_tile(const struct xs_direct_entries *a, const struct xs_direct_band *band,
                       int64_t first, int64_t width)
{
    static bool (*const by_vectors[MOST_PIECES])(
        const struct xs_direct_entries *, const struct xs_direct_band *, int64_t,
        int64_t) = {sweep_1_vector, sweep_2_vectors, sweep_3_vectors, sweep_4_vectors};
    const int64_t bytes = width * (int64_t)sizeof(sum);
    if (width == 1)
        return sweep_single(a, band, first);
    if (width >= LANES)
        return by_vectors[(width - 1) / LANES](a, band, first, width);
    if (bytes >= 16)
        return (bytes == 16 ? sweep_16 : sweep_16_twice)(a, band, first, width);
    return (bytes == 8 ? sweep_8 : sweep_8_twice)(a, band, first, width);
}

/* Tiles are of nearly one width, so that none is too narrow to keep busy. */
static bool sweep_tiles(const struct xs_direct_entries *a, const struct xs_direct_band *band)
{
    const int64_t most =
        band->n >= LANES ? (int64_t)MOST_PIECES * LANES : 32 / (int64_t)sizeof(sum);
    for (int64_t j = 0, width; j < band->n; j += width) {
        const int64_t left = band->n - j;
        width = left <= most ? left : xs_ceil_div(left, xs_ceil_div(left, most));
        width = left > most && band->n >= LANES ? xs_round_up(width, LANES) : width;
        if (!sweep_tile(a, band, j, width))
            return false;
    }
    return true;
}

/* ---- A band's entries ---- */

/* By halves, so a later row never gives an earlier place, even if COO is not sorted. */
static int64_t first_triplet(const struct xs_direct_entries *a, struct xs_band_edge edge)
{
    int64_t lo = edge.share == 1 ? a->nnz : 0;
    for (int64_t hi = edge.share == 0 ? 0 : a->nnz; lo < hi;) {
        const int64_t middle = lo + (hi - lo) / 2;
        if (xs_index(a->row, middle) < edge.row)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

static bool add_sorted(const struct xs_direct_entries *a, const struct xs_direct_band *band)
{
    if (a->grouped || a->cols >= 0)
        return sweep_tiles(a, band);
    const int64_t first = first_triplet(a, band->lo);
    struct xs_direct_entries part = *a;
    part.nnz = first_triplet(a, band->hi) - first;
    part.row = xs_indices_from(a->row, first);
    part.col = xs_indices_from(a->col, first);
    part.values = xs_at(a->values, first * size_of_values(a));
    return sweep_tiles(&part, band);
}

/* The band's entries as COO, some at a time. */
struct selection {
    int64_t rows[SELECTED], cols[SELECTED];
    value values[SELECTED];
};

/* Writes every entry down, and keeps only the band's, so that no branch depends on a row. */
INLINE int64_t select_entry(struct selection *s, int64_t count, const struct xs_direct_entries *a,
                            const struct xs_direct_band *band, int64_t p, int64_t col)
{
    const uint64_t row = row_in_band(a, band, p);
    s->rows[count] = (int64_t)row;
    s->cols[count] = col;
    if (IS_FP64 && a->narrow)
        s->values[count] = (value)((const float *)a->values)[p];
    else
        s->values[count] = ((const value *)a->values)[p];
    return count + (row < height_of(band));
}

static void add_selected(const struct xs_direct_entries *entries,
                         const struct xs_direct_band *given)
{
    const struct xs_direct_entries a = *entries;
    const struct xs_direct_band band = *given;
    struct xs_direct_band from_zero = band;
    struct selection s;
    from_zero.lo.row = 0;
    from_zero.hi.row = (int64_t)height_of(&band);
    for (int64_t p = a.cols < 0 ? 0 : xs_index(a.col, 0), j = 0; p < a.nnz;) {
        const int64_t last = xs_min(p + SELECTED, a.nnz);
        int64_t count = 0;
        for (; a.cols < 0 && p < last; p++)
            count = select_entry(&s, count, &a, &band, p, xs_index(a.col, p));
        for (; p < last; j += p < last)
            for (const int64_t end = xs_min(xs_index(a.col, j + 1), last); p < end; p++)
                count = select_entry(&s, count, &a, &band, p, j);
        sweep_tiles(&(struct xs_direct_entries){count,
                                                -1,
                                                {s.rows, true, 0},
                                                {s.cols, true, 0},
                                                s.values,
                                                .conjugate = a.conjugate},
                    &from_zero);
    }
}

static void widen(const float *narrow, int64_t count, double *out)
{
    typedef float half_vector __attribute__((vector_size(VEC_BYTES / 2)));
    int64_t i = 0;
    for (half_vector v; i + LANES64 <= count; i += LANES64) {
        memcpy(&v, narrow + i, sizeof v);
        raw_store(out + i, (vu32) __builtin_convertvector(v, vf64));
    }
    for (; i < count; i++)
        out[i] = narrow[i];
}

const struct xs_direct_kernels TABLE = {add_sorted, add_selected, IS_FP64 ? widen : NULL};
