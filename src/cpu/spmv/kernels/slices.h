/* SpMV over packed slices.
 *
 * Padding is zero, and so harmless unless it meets an Inf or a NaN. The fast loops ignore it. If
 * they give a NaN, the slices are done again with their masks. */
#ifndef XS_CPU_SPMV_KERNELS_SLICES_H
#define XS_CPU_SPMV_KERNELS_SLICES_H

#include "cpu/spmv/kernels/plain.h"

enum {
    HEIGHT = (int)LANES > (int)XS_MIN_SLICE_ROWS ? (int)LANES : (int)XS_MIN_SLICE_ROWS,
    STACKED = HEIGHT / LANES, /* The vectors of one step. */
};

/* What is constant in a fast loop. */
struct form {
    enum xs_packing packing;
    enum index_width width;
    bool by_position;
};

/* The steps [lo, hi), without touching an element of x that padding points at. */
NOINLINE void masked_slice(const struct xs_spmv_slices *a, int64_t lo, int64_t hi, const sum *x,
                           sum totals[HEIGHT])
{
    const bool sorted = a->packing == XS_PACK_SORTED;
    const int slope = a->packing == XS_PACK_DIAGONALS;
    memset(totals, 0, HEIGHT * sizeof *totals);
    for (int64_t step = lo; step < hi; step++)
        for (unsigned lanes = a->masks[step]; lanes; lanes &= lanes - 1) {
            const int64_t lane = __builtin_ctz(lanes), slot = step * HEIGHT + lane;
            const int64_t index =
                index_at(a->indices, a->short_indices ? INDEX_16 : INDEX_32, sorted ? slot : step);
            const value *factor =
                (const value *)a->values + (a->positions ? a->positions[slot] : slot);
            totals[lane] = add_product(totals[lane], factor, (vu32){0}, x[index + slope * lane]);
        }
}

INLINE void add_step(vec total[STACKED], const struct xs_spmv_slices *a, struct form form,
                     int64_t step, const sum *x)
{
    if (form.by_position)
        __builtin_prefetch((const void *)(a->ahead + (uintptr_t)step * HEIGHT * sizeof(value)), 0,
                           2);
    UNROLL
    for (int64_t v = 0; v < STACKED; v++) {
        const int64_t slot = step * HEIGHT + v * LANES;
        const vec elements =
            form.packing == XS_PACK_SORTED ? vec_gather(x, a->indices, form.width, slot)
            : form.packing == XS_PACK_COLUMNS
                ? vec_splat(x[index_at(a->indices, form.width, step)])
                : vec_load_sums(x + index_at(a->indices, form.width, step) + v * LANES, LANES);
        const vec factors = form.by_position
                                ? keep_lanes(vec_gather_values(a->values, a->positions + slot),
                                             a->masks[step] >> v * LANES)
                                : vec_load((const value *)a->values + slot);
        total[v] = vec_fma(factors, elements, total[v]);
    }
}

INLINE void unmasked_slice(vec total[STACKED], const struct xs_spmv_slices *a, struct form form,
                           int64_t step, int64_t end, const sum *x)
{
    UNROLL
    for (int v = 0; v < STACKED; v++)
        total[v] = vec_splat(0);
    for (; step < end; step++)
        add_step(total, a, form, step, x);
}

INLINE sum lengthwise_as(const struct xs_spmv_slices *a, enum index_width width,
                         const int32_t *positions, int64_t lo, int64_t hi, const sum *x)
{
    return row_sum(&(struct entries){a->values, positions, a->indices, width, {0}}, lo, hi,
                   a->long_row, x);
}

/* A slice of one row, in the slots [lo, hi). */
NOINLINE sum lengthwise_sum(const struct xs_spmv_slices *a, int64_t lo, int64_t hi, const sum *x)
{
    if (a->positions)
        return a->short_indices ? lengthwise_as(a, INDEX_16, a->positions, lo, hi, x)
                                : lengthwise_as(a, INDEX_32, a->positions, lo, hi, x);
    return a->short_indices ? lengthwise_as(a, INDEX_16, NULL, lo, hi, x)
                            : lengthwise_as(a, INDEX_32, NULL, lo, hi, x);
}

/* Writes the slices' sums one after another. False if any is NaN. */
INLINE bool slices_as(const struct xs_spmv_slices *slices, struct form form, bool masked,
                      const sum *x, sum *out)
{
    const struct xs_spmv_slices a = *slices;
    vec poison = vec_splat(0);
    for (int64_t s = 0, step = 0, room = a.rows; s < a.count; s++) {
        const int64_t count = a.slices[s] & XS_SLICE_STEPS, end = step + count;
        if (form.packing == XS_PACK_SORTED && a.slices[s] & XS_SLICE_LENGTHWISE) {
            *out++ = lengthwise_sum(slices, step * HEIGHT, step * HEIGHT + count, x);
            step += xs_ceil_div(count, HEIGHT);
            continue;
        }
        vec total[STACKED];
        if (masked ||
            UNLIKELY(form.packing == XS_PACK_DIAGONALS && a.slices[s] & XS_SLICE_OVERHANGS)) {
            sum totals[HEIGHT];
            masked_slice(slices, step, end, x, totals);
            UNROLL
            for (int64_t v = 0; v < STACKED; v++)
                total[v] = vec_load_sums(totals + v * LANES, LANES);
        } else {
            unmasked_slice(total, &a, form, step, end, x);
        }
        step = end;

        vec all = total[0];
        UNROLL
        for (int v = 1; v < STACKED; v++)
            all += total[v];
        poison = (vec)((vmask)poison | vec_is_nan(all));
        UNROLL
        for (int64_t v = 0; v < STACKED; v++)
            if (form.packing == XS_PACK_SORTED || LIKELY(room >= (v + 1) * LANES))
                vec_store_sums(out + v * LANES, total[v], LANES);
            else if (room > v * LANES)
                vec_store_sums(out + v * LANES, total[v], room - v * LANES);
        out += form.packing == XS_PACK_SORTED ? HEIGHT : xs_min(room, HEIGHT);
        room -= HEIGHT;
    }
    return vec_total(poison) == 0;
}

static bool fast_slices(const struct xs_spmv_slices *a, const sum *x, sum *out)
{
    if (a->packing == XS_PACK_DIAGONALS)
        return a->positions
                   ? slices_as(a, (struct form){XS_PACK_DIAGONALS, INDEX_32, true}, false, x, out)
                   : slices_as(a, (struct form){XS_PACK_DIAGONALS, INDEX_32, false}, false, x, out);
    if (a->packing == XS_PACK_COLUMNS)
        return slices_as(a, (struct form){XS_PACK_COLUMNS, INDEX_32, false}, false, x, out);
    if (a->positions)
        return a->short_indices
                   ? slices_as(a, (struct form){XS_PACK_SORTED, INDEX_16, true}, false, x, out)
                   : slices_as(a, (struct form){XS_PACK_SORTED, INDEX_32, true}, false, x, out);
    return a->short_indices
               ? slices_as(a, (struct form){XS_PACK_SORTED, INDEX_16, false}, false, x, out)
               : slices_as(a, (struct form){XS_PACK_SORTED, INDEX_32, false}, false, x, out);
}

static void multiply_slices(const struct xs_spmv_slices *a, const void *x, void *spare, void *sums)
{
    const bool sorted = a->packing == XS_PACK_SORTED;
    const uint16_t *ranks = a->ranks;
    const int64_t rows = a->rows;
    sum *out = sums, *by_rank = spare;
    if (!fast_slices(a, x, sorted ? by_rank : out))
        slices_as(a, (struct form){.packing = a->packing}, true, x, sorted ? by_rank : out);
    if (!sorted)
        return;
    int64_t i = 0;
    for (; i + LANES <= rows; i += LANES)
        vec_store_sums(out + i, vec_gather(by_rank, ranks, INDEX_16, i), LANES);
    for (; i < rows; i++)
        out[i] = by_rank[ranks[i]];
}

#endif
