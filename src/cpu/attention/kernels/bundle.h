/* Bundles of entries, and the two products that fused attention takes over them.
 *
 * A bundle is some whole rows, or a piece of one long row. Pieces count from their row's start, so
 * no bit of a row depends on its neighbours. Steps between the products work on flat arrays, which
 * have a sum for each entry and each head of a group. `group` is 1 or GROUP. */
#ifndef XS_CPU_ATTENTION_KERNELS_BUNDLE_H
#define XS_CPU_ATTENTION_KERNELS_BUNDLE_H

#include "cpu/attention/kernels/fused.h"
#include "cpu/simd/lanes.h"

enum { BUNDLE = 64, GROUP = XS_GROUP_BYTES / sizeof(sum) };
enum { TWO_VECTORS = 2 * LANES, WISH_STEP = 2 * XS_CACHE_LINE };

/* A sum for each entry, or each row, and head. A whole vector may start at any of them. */
struct flat {
    _Alignas(VEC_BYTES) sum at[BUNDLE * GROUP + LANES];
};

/* Up to BUNDLE, the entries past the last are also valid ones, whose results are dropped. */
struct bundle {
    int64_t row_lo, entry_lo, rows, entries;
    bool opens, closes; /* Whether its rows start here, and whether they end here. */
    uint8_t starts[BUNDLE + 1], row_of[2 * BUNDLE];
    int64_t columns[2 * BUNDLE]; /* They go on into the next bundle. */
};

/* The rows of a group of heads. Counts but the width are of bytes. */
struct lines {
    char *first;
    int64_t pitch, head_pitch, width;
};

/* A part of an operand's rows. With each entry, a product asks for it BUNDLE entries ahead. */
struct wish {
    const char *first;
    int64_t pitch, bytes;
};

/* ---- Cutting ---- */

INLINE struct bundle before_first_bundle(const struct xs_row_range *a)
{
    return (struct bundle){a->lo, xs_index(a->offsets, a->lo), .closes = true};
}

INLINE void list_columns(int64_t *restrict to, struct xs_indices from, bool wide)
{
    from.wide = wide;
    for (int64_t e = 0; e < 2 * (int64_t)BUNDLE; e++)
        to[e] = xs_index(from, e);
}

/* False at the end of the range. `nnz` is that of the whole pattern. */
NOINLINE bool next_bundle(struct bundle *b, const struct xs_row_range *a, int64_t nnz)
{
    const struct xs_indices offsets = a->offsets;
    const int64_t row = b->row_lo + (b->closes ? b->rows : 0), entry = b->entry_lo + b->entries;
    if (row == a->hi)
        return false;
    const int64_t left = xs_index(offsets, row + 1) - entry;
    int64_t rows = 0, entries = xs_min(left, BUNDLE);
    b->opens = b->closes;
    b->closes = left <= BUNDLE;
    const int64_t most_rows = b->opens && b->closes ? xs_min(a->hi - row, BUNDLE) : 1;
    memset(b->row_of, 0, BUNDLE);
    b->starts[0] = 0;
    while (b->starts[++rows] = (uint8_t)entries, rows < most_rows) {
        const int64_t end = xs_index(offsets, row + rows + 1) - entry;
        if (end > BUNDLE)
            break;
        memset(b->row_of + entries, (int)rows, BUNDLE);
        entries = end;
    }
    b->row_lo = row;
    b->entry_lo = entry;
    b->rows = rows;
    b->entries = entries;

    if (nnz - entry < 2 * (int64_t)BUNDLE)
        for (int64_t e = 0; entries && e < 2 * (int64_t)BUNDLE; e++)
            b->columns[e] = xs_index(a->columns, xs_min(entry + e, nnz - 1));
    else if (a->columns.wide)
        list_columns(b->columns, xs_indices_from(a->columns, entry), true);
    else
        list_columns(b->columns, xs_indices_from(a->columns, entry), false);
    return true;
}

/* An entry on the diagonal for each of b's rows. */
INLINE void diagonal_of(const struct bundle *b, struct bundle *diagonal)
{
    diagonal->row_lo = b->row_lo;
    diagonal->entries = b->rows;
    for (int64_t r = 0; r < xs_round_up(b->rows, LANES); r++) {
        diagonal->row_of[r] = (uint8_t)xs_min(r, b->rows - 1);
        diagonal->columns[r] = b->row_lo + diagonal->row_of[r];
    }
}

INLINE value *line_at(struct lines x, int64_t row, int64_t head)
{
    return (void *)(x.first + row * x.pitch + head * x.head_pitch);
}

INLINE struct lines lines_from(struct lines x, int64_t row, int64_t column)
{
    x.first = (char *)(line_at(x, row, 0) + column);
    return x;
}

/* Into L2 alone, as two bundles' rows would not fit L1: python_attention, on Ice Lake. */
INLINE void ask_for(struct wish wish, const struct bundle *b, int64_t entry)
{
    for (int64_t done = 0; done < wish.bytes; done += WISH_STEP) {
        const char *lines = wish.first + b->columns[entry + BUNDLE] * wish.pitch + done;
        __builtin_prefetch(lines, 0, 2);
        __builtin_prefetch(lines + XS_CACHE_LINE, 0, 2);
    }
}

/* Tells the compiler that heads of this width lie side by side, which saves most addressing. */
INLINE struct lines packed(struct lines x, int64_t width)
{
    return (struct lines){x.first, x.pitch, width * (int64_t)sizeof(value), width};
}

INLINE bool is_packed(const struct lines *x, int64_t width)
{
    return x->width == width && x->head_pitch == width * (int64_t)sizeof(value);
}

/* ---- Dot products ---- */

/* total[i] += the products of some columns of x[i] and y[i]. */
INLINE void multiply(vec *total, const value *const *x, const value *const *y, int64_t j,
                     int64_t lanes, bool add)
{
    UNROLL
    for (int i = 0; i < GROUP; i++) {
        const vec left = vec_load_n(x[i] + j, lanes), right = vec_load_n(y[i] + j, lanes);
        total[i] = add ? vec_fma(left, right, total[i]) : left * right;
    }
}

/* As many products at a time as a vector has lanes, so that their totals make one vector. */
INLINE void dots_as(const struct bundle *b, struct lines x, struct lines y, sum factor,
                    sum *restrict out, struct wish wish, int64_t group)
{
    const int64_t width = x.width;
    x = lines_from(x, b->row_lo, 0);
    for (int64_t e = 0; e < b->entries; e += LANES / group) {
        vec total[LANES];
        UNROLL
        for (int64_t lane = 0; lane < LANES; lane += GROUP) {
            const value *xs[GROUP], *ys[GROUP];
            UNROLL
            for (int64_t i = 0; i < GROUP; i++) {
                const int64_t entry = e + (lane + i) / group;
                xs[i] = line_at(x, b->row_of[entry], i % group);
                ys[i] = line_at(y, b->columns[entry], i % group);
                if (i % group == 0)
                    ask_for(wish, b, entry);
            }
            int64_t j = xs_min(width, LANES);
            multiply(total + lane, xs, ys, 0, j, false);
            for (; j + LANES <= width; j += LANES)
                multiply(total + lane, xs, ys, j, LANES, true);
            if (j < width)
                multiply(total + lane, xs, ys, j, (width - j) % LANES, true);
        }
        add_across(total, LANES);
        vec_store_sums(out + e * group, total[0] * factor, LANES);
    }
}

/* out = factor * (the entry's row of x) . (its column's row of y). Swapping the two changes no bit,
 * so every pass finds the same scores. */
NOINLINE void dots(const struct bundle *b, const struct lines *x, const struct lines *y, sum factor,
                   struct flat *out, const struct wish *wish, int64_t group)
{
    if (group == 1)
        dots_as(b, *x, *y, factor, out->at, *wish, 1);
    else if (is_packed(x, LANES) && is_packed(y, LANES))
        dots_as(b, packed(*x, LANES), packed(*y, LANES), factor, out->at, *wish, GROUP);
    else if (is_packed(x, TWO_VECTORS) && is_packed(y, TWO_VECTORS))
        dots_as(b, packed(*x, TWO_VECTORS), packed(*y, TWO_VECTORS), factor, out->at, *wish, GROUP);
    else
        dots_as(b, *x, *y, factor, out->at, *wish, GROUP);
}

/* ---- Weighted sums ---- */

struct summing {
    const struct flat *weights;
    const struct flat *shares; /* For each row: what its finished sums are multiplied by. */
    const sum *decay;          /* For each head: what the sums of earlier pieces are. */
    sum *carried;              /* Those sums. */
    struct lines terms, out;
};

/* Columns from j on: `vectors` whole ones for each head, or a part of one. */
INLINE void sum_tile(const struct bundle *b, const struct summing *s, struct lines terms,
                     struct wish wish, int64_t j, int64_t vectors, int64_t lanes, int64_t group)
{
    const struct lines out = lines_from(s->out, b->row_lo, j);
    terms = lines_from(terms, 0, j);
    const sum *weights = s->weights->at;
    for (int64_t r = 0, e = 0; r < b->rows; r++) {
        vec total[8];
        UNROLL
        for (int64_t t = 0; t < group * vectors; t++)
            total[t] = vec_splat(0);
        if (UNLIKELY(!b->opens)) {
            UNROLL
            for (int64_t t = 0; t < group * vectors; t++)
                total[t] = vec_load_sums(s->carried + j * group + t * lanes, lanes) *
                           s->decay[t / vectors];
        }
        for (const int64_t end = b->starts[r + 1]; e < end; e++) {
            ask_for(wish, b, e);
            UNROLL
            for (int64_t t = 0; t < group * vectors; t++) {
                const value *term =
                    line_at(terms, b->columns[e], t / vectors) + t % vectors * LANES;
                total[t] = vec_fma(vec_splat(weights[e * group + t / vectors]),
                                   vec_load_n(term, lanes), total[t]);
            }
        }
        UNROLL
        for (int64_t t = 0; t < group * vectors; t++)
            if (LIKELY(b->closes))
                vec_store_n(line_at(out, r, t / vectors) + t % vectors * LANES,
                            total[t] * s->shares->at[r * group + t / vectors], lanes);
            else
                vec_store_sums(s->carried + j * group + t * lanes, total[t], lanes);
    }
}

INLINE void weighted_sums_as(const struct bundle *b, const struct summing *s, struct wish wish,
                             int64_t group)
{
    const int64_t width = s->out.width, most = group == 1 ? 4 : 2;
    int64_t j = 0;
    for (; j + most * LANES <= width; j += most * LANES, wish.bytes = 0)
        sum_tile(b, s, s->terms, wish, j, most, LANES, group);
    for (; j + LANES <= width; j += LANES, wish.bytes = 0)
        sum_tile(b, s, s->terms, wish, j, 1, LANES, group);
    if (j < width)
        sum_tile(b, s, s->terms, wish, j, 1, (width - j) % LANES, group);
}

/* A row of out = its share * the sum, over its entries, of the weight * the column's row of terms.
 */
NOINLINE void weighted_sums(const struct bundle *b, const struct summing *s,
                            const struct wish *wish, int64_t group)
{
    if (group == 1)
        weighted_sums_as(b, s, *wish, 1);
    else if (is_packed(&s->terms, LANES))
        sum_tile(b, s, packed(s->terms, LANES), *wish, 0, 1, LANES, GROUP);
    else if (is_packed(&s->terms, TWO_VECTORS))
        sum_tile(b, s, packed(s->terms, TWO_VECTORS), *wish, 0, 2, LANES, GROUP);
    else
        weighted_sums_as(b, s, *wish, GROUP);
}

#endif
