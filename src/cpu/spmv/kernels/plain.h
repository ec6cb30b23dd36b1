/* SpMV over CSR, for every type. */
#ifndef XS_CPU_SPMV_KERNELS_PLAIN_H
#define XS_CPU_SPMV_KERNELS_PLAIN_H

#include "cpu/spmv/kernels/lanes.h"
#include "cpu/spmv/kernels/spmv.h"

INLINE component fused(component a, component b, component c)
{
    return sizeof a == 4 ? __builtin_fmaf((float)a, (float)b, (float)c)
                         : (component)__builtin_fma(a, b, c);
}

/* total + *a * x, rounded as vec_fma would. Long vectors come with a fused scalar form. */
INLINE sum add_product(sum total, const value *a, vu32 signs, sum x)
{
    if (VEC_BYTES == 16)
        return vec_first(vec_fma(vec_flip(vec_factor(a), signs), vec_splat(x), vec_splat(total)));
    if (!IS_COMPLEX)
        return fused((component)widened(a), (component)x, (component)total);
    union {
        sum whole;
        component part[2];
    } f = {widened(a)}, v = {x}, t = {total};
    const component imaginary = signs[sizeof(sum) / 4 - 1] ? -f.part[1] : f.part[1];
    t.part[0] = fused(-imaginary, v.part[1], fused(f.part[0], v.part[0], t.part[0]));
    t.part[1] = fused(imaginary, v.part[0], fused(f.part[0], v.part[1], t.part[1]));
    return t.whole;
}

/* Entries that follow one another. */
struct entries {
    const value *values;
    const int32_t *positions; /* Of the values, unless NULL. */
    const void *columns;
    enum index_width width;
    vu32 signs;
};

INLINE sum add_entry(sum total, const struct entries *a, int64_t p, const sum *x)
{
    return add_product(total, a->values + (a->positions ? a->positions[p] : p), a->signs,
                       x[index_at(a->columns, a->width, p)]);
}

INLINE sum chain_sum(sum total, const struct entries *a, int64_t lo, int64_t hi, const sum *x)
{
    for (int64_t p = lo; p < hi; p++)
        total = add_entry(total, a, p, x);
    return total;
}

INLINE vec values_at(const struct entries *a, int64_t p)
{
    return vec_flip(a->positions ? vec_gather_values(a->values, a->positions + p)
                                 : vec_load(a->values + p),
                    a->signs);
}

INLINE sum row_sum(const struct entries *a, int64_t lo, int64_t hi, int64_t long_row, const sum *x)
{
    if (hi - lo < long_row)
        return chain_sum(0, a, lo, hi, x);
    /* The last vector overlaps the one before, and keeps only the lanes that are new. */
    const int64_t last = hi - LANES;
    vec total = vec_keep(~first_lanes((LANES - (hi - lo)) & (LANES - 1)),
                         vec_mul(values_at(a, last), vec_gather(x, a->columns, a->width, last)));
    for (int64_t p = lo; p < last; p += LANES)
        total = vec_fma(values_at(a, p), vec_gather(x, a->columns, a->width, p), total);
    return vec_total(total);
}

/* The core overlaps the chains of shorter rows by itself. A complex term takes twice as long. */
enum { TOGETHER = 4, LENGTH_TO_GO_TOGETHER = IS_COMPLEX ? 6 : 12 };

/* Sums the next few rows side by side. False if they are better taken one by one. */
INLINE bool sum_together(const struct entries *a, const int64_t start[TOGETHER + 1],
                         int64_t long_row, const sum *x, sum *out)
{
    int64_t shortest = INT64_MAX, longest = 0;
    sum total[TOGETHER] = {0};
    UNROLL
    for (int r = 0; r < TOGETHER; r++) {
        shortest = xs_min(shortest, start[r + 1] - start[r]);
        longest = xs_max(longest, start[r + 1] - start[r]);
    }
    if (longest >= long_row)
        return false;
    for (int64_t p = 0; p < shortest; p++) {
        UNROLL
        for (int r = 0; r < TOGETHER; r++)
            total[r] = add_entry(total[r], a, start[r] + p, x);
    }
    UNROLL
    for (int r = 0; r < TOGETHER; r++)
        out[r] = chain_sum(total[r], a, start[r] + shortest, start[r + 1], x);
    return true;
}

INLINE void rows_as(const struct xs_spmv_rows *rows, const void *columns, enum index_width width,
                    const sum *x, sum *out)
{
    const struct xs_spmv_rows a = *rows;
    const int64_t first = xs_stored_index(a.offsets, 0);
    const struct entries entries = {a.values, NULL,
                                    xs_at(columns, xs_index(a.offsets, 0) * (2 << width)), width,
                                    conjugating_signs(IS_COMPLEX && a.conjugate)};
    const bool together =
        xs_stored_index(a.offsets, a.rows) - first >= LENGTH_TO_GO_TOGETHER * a.rows;
    int64_t i = 0, start[TOGETHER + 1];
    while (together && i + TOGETHER <= a.rows) {
        UNROLL
        for (int r = 0; r <= TOGETHER; r++)
            start[r] = xs_stored_index(a.offsets, i + r) - first;
        if (sum_together(&entries, start, a.long_row, x, out + i))
            i += TOGETHER;
        else
            out[i++] = row_sum(&entries, start[0], start[1], a.long_row, x);
    }
    for (int64_t lo = xs_stored_index(a.offsets, i) - first, hi; i < a.rows; i++, lo = hi) {
        hi = xs_stored_index(a.offsets, i + 1) - first;
        out[i] = row_sum(&entries, lo, hi, a.long_row, x);
    }
}

static void multiply_rows(const struct xs_spmv_rows *a, const void *x, void *out)
{
    const sum *based = rebased(x, a->columns.base);
    if (a->short_columns)
        rows_as(a, a->short_columns, INDEX_16, x, out);
    else if (a->columns.wide)
        rows_as(a, a->columns.data, INDEX_64, based, out);
    else
        rows_as(a, a->columns.data, INDEX_32, based, out);
}

#endif
