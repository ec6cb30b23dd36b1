/* SpMV over CSR, for every type. */
#ifndef XS_CPU_SPMV_KERNELS_PLAIN_H
#define XS_CPU_SPMV_KERNELS_PLAIN_H

#include "cpu/spmv/kernels/lanes.h"
#include "cpu/spmv/kernels/spmv.h"

/* C's own complex product would be a call. */
INLINE sum product(const value *a, vu32 signs, sum x)
{
    return IS_COMPLEX ? vec_first(vec_mul(vec_flip(vec_factor(a), signs), vec_splat(x)))
                      : widened(a) * x;
}

INLINE sum row_sum(const value *a, const void *columns, enum index_width width, int64_t length,
                   vu32 signs, const sum *x)
{
    if (length < LANES + 3) {
        sum total = 0;
        for (int64_t p = 0; p < length; p++)
            total += product(a + p, signs, x[index_at(columns, width, p)]);
        return total;
    }
    /* The last vector overlaps the one before, and keeps only the lanes that are new. */
    const int64_t last = length - LANES;
    vec total =
        vec_keep(~first_lanes((LANES - length) & (LANES - 1)),
                 vec_mul(vec_flip(vec_load(a + last), signs), vec_gather(x, columns, width, last)));
    for (int64_t p = 0; p < last; p += LANES)
        total = vec_fma(vec_flip(vec_load(a + p), signs), vec_gather(x, columns, width, p), total);
    return vec_total(total);
}

INLINE void rows_as(const struct xs_spmv_rows *rows, const void *columns, enum index_width width,
                    const sum *x, sum *out)
{
    const struct xs_spmv_rows a = *rows;
    const vu32 signs = conjugating_signs(IS_COMPLEX && a.conjugate);
    const int64_t index_size = 2 << width;
    const value *values = a.values;
    const char *next = xs_at(columns, xs_index(a.offsets, 0) * index_size);
    for (int64_t i = 0, end = xs_stored_index(a.offsets, 0); i < a.rows; i++) {
        const int64_t length = xs_stored_index(a.offsets, i + 1) - end;
        out[i] = row_sum(values, next, width, length, signs, x);
        end += length;
        values += length;
        next += length * index_size;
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
