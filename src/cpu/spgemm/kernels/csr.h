/* The one form in which the kernels of sparse-by-sparse products meet a matrix. */
#ifndef XS_CPU_SPGEMM_KERNELS_CSR_H
#define XS_CPU_SPGEMM_KERNELS_CSR_H

#include <string.h>

#include "runtime/compiler.h"

/* Each row's columns rise strictly. `values` is NULL where only the pattern matters. */
struct xs_csr {
    int64_t rows, cols;
    const int64_t *offsets;
    const int32_t *columns;
    const void *values;
    int64_t value_size; /* 0 without values. */
};

struct xs_row {
    int64_t count;
    const int32_t *columns;
    const void *values;
};

INLINE int64_t xs_csr_nnz(const struct xs_csr *m)
{
    return m->offsets[m->rows];
}

INLINE int64_t xs_csr_length(const struct xs_csr *m, int64_t i)
{
    return m->offsets[i + 1] - m->offsets[i];
}

INLINE struct xs_row xs_csr_row(const struct xs_csr *m, int64_t i)
{
    const int64_t first = m->offsets[i];
    return (struct xs_row){m->offsets[i + 1] - first, m->columns + first,
                           xs_at(m->values, first * m->value_size)};
}

/* Whether row i has entries, and the same columns as the row before. */
INLINE bool xs_csr_repeats(const struct xs_csr *m, int64_t i)
{
    const struct xs_row row = xs_csr_row(m, i);
    return i > 0 && row.count == xs_csr_length(m, i - 1) && row.count > 0 &&
           row.columns[0] == row.columns[-row.count] &&
           memcmp(row.columns, row.columns - row.count, (size_t)row.count * sizeof *row.columns) ==
               0;
}

/* The number of `columns` below `column`. It has no branch to mispredict. */
INLINE int64_t xs_columns_below(const int32_t *columns, int64_t count, int32_t column)
{
    int64_t below = 0;
    for (; count > 1; count -= count / 2)
        below += columns[below + count / 2 - 1] < column ? count / 2 : 0;
    return below + (count == 1 && columns[below] < column);
}

/* One such search costs as much as passing over this many entries. */
enum { XS_SEARCH_COST = 32 };

/* Where the row has `column`, or -1. */
INLINE int64_t xs_find_column(struct xs_row row, int32_t column)
{
    const int64_t place = xs_columns_below(row.columns, row.count, column);
    return place < row.count && row.columns[place] == column ? place : -1;
}

/* The number of products in row * b. */
INLINE int64_t xs_count_terms(struct xs_row row, const struct xs_csr *b)
{
    int64_t terms = 0;
    for (int64_t p = 0; p < row.count; p++)
        terms += xs_csr_length(b, row.columns[p]);
    return terms;
}

#endif
