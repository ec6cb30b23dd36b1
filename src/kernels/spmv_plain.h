/* SpMV over CSR, CSC and COO, for every type. */
#ifndef XS_KERNELS_SPMV_PLAIN_H
#define XS_KERNELS_SPMV_PLAIN_H

#include "kernels/spmv.h"
#include "kernels/spmv_lanes.h"

/* C's own complex product would be a call. */
INLINE sum product(const value *a, vu32 signs, sum x)
{
    return IS_COMPLEX ? vec_first(vec_mul(vec_flip(vec_factor(a), signs), vec_splat(x)))
                      : widened(a) * x;
}

INLINE sum row_sum(const value *a, const void *columns, enum index_width width, int64_t length,
                   vu32 signs, const sum *x)
{
    sum total = 0;
    int64_t p = 0;
    if (length >= 2 * (int64_t)LANES) {
        vec even = vec_splat(0), odd = even;
        do {
            const vec swapped =
                vec_fma(vec_flip(vec_load(a + p), signs), vec_gather(x, columns, width, p), even);
            even = odd;
            odd = swapped;
            p += LANES;
        } while (p + LANES <= length);
        total = vec_total(even + odd);
    }
    for (; p < length; p++)
        total += product(a + p, signs, x[index_at(columns, width, p)]);
    return total;
}

INLINE void rows_as(const struct xs_spmv_rows *rows, const void *columns, enum index_width width,
                    bool wide_offsets, const sum *x, sum *out)
{
    const struct xs_spmv_rows a = *rows;
    const struct xs_indices offsets = {a.offsets.data, wide_offsets, 0};
    const vu32 signs = conjugating_signs(IS_COMPLEX && a.conjugate);
    const int64_t origin = xs_index(offsets, 0), index_size = 2 << width;
    const char *first_column = xs_at(columns, (origin - a.offsets.base) * index_size);
    for (int64_t i = 0; i < a.rows; i++) {
        const int64_t row = a.order ? a.order[i] : i, start = xs_index(offsets, row) - origin;
        out[row] = row_sum((const value *)a.values + start, first_column + start * index_size,
                           width, xs_index(offsets, row + 1) - origin - start, signs, x);
    }
}

static void multiply_rows(const struct xs_spmv_rows *a, const void *x, void *out)
{
    const sum *based = rebased(x, a->columns.base);
    if (a->short_columns)
        rows_as(a, a->short_columns, INDEX_16, a->offsets.wide, x, out);
    else if (a->columns.wide)
        rows_as(a, a->columns.data, INDEX_64, a->offsets.wide, based, out);
    else
        rows_as(a, a->columns.data, INDEX_32, a->offsets.wide, based, out);
}

static void multiply_entries(const struct xs_spmv_entries *entries, const void *vector, void *sums)
{
    const struct xs_spmv_entries a = *entries;
    const value *values = a.values;
    const sum *x = vector;
    sum *out = sums;
    const vu32 signs = conjugating_signs(IS_COMPLEX && a.conjugate);
    if (a.cols < 0)
        for (int64_t p = 0; p < a.nnz; p++)
            out[xs_index(a.row, p)] += product(values + p, signs, x[xs_index(a.col, p)]);
    for (int64_t j = 0, p = 0; j < a.cols && p < a.nnz; j++) {
        const sum factor = x[j];
        for (const int64_t end = xs_index(a.col, j + 1); p < end; p++)
            out[xs_index(a.row, p)] += product(values + p, signs, factor);
    }
}

#endif
