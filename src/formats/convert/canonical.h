/* Sorting entries, and summing duplicates. Every matrix here is checked, and every result has
 * arrays from xs_alloc, whose indices count from 0. */
#ifndef XS_FORMATS_CONVERT_CANONICAL_H
#define XS_FORMATS_CONVERT_CANONICAL_H

#include "formats/sparse.h"

/* Any format's entries by row and then column. Duplicates that stay keep their order. */
xishu_status xs_sorted_csr(const struct xs_sparse *a, bool sum_duplicates, int threads,
                           struct xs_sparse *out);

/* By column and then row. */
xishu_status xs_sorted_csc(const struct xs_sparse *a, bool sum_duplicates, int threads,
                           struct xs_sparse *out);

/* As CSR, and with no array as long as a dimension that far outnumbers the entries. */
xishu_status xs_sorted_coo(const struct xs_sparse *a, bool sum_duplicates, int threads,
                           struct xs_sparse *out);

/* Whether a counter for each of `lines` would dwarf the entries. */
static inline bool xs_is_hypersparse(int64_t lines, int64_t nnz)
{
    return lines > 16 * nnz + (1 << 16);
}

#endif
