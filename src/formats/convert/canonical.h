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

/* Whether a matrix's entries are sorted already. */
enum xs_order { XS_UNSORTED, XS_SORTED, XS_CANONICAL /* Sorted, and no duplicates. */ };

/* Of a checked, plain matrix: by `outer`, and then by `inner`. */
enum xs_order xs_order_of(const struct xs_sparse *a, int threads);

/* Each run of entries at one place becomes their sum. One that the type cannot hold is an error,
 * which frees A, unless it `wraps`: that is for integers of 32 and 64 bits. */
xishu_status xs_sum_neighbours(struct xs_sparse *a, bool wraps);

void xs_drop_zeros(struct xs_sparse *a);

/* What the result has for values. */
enum xs_payload {
    XS_CARRY_VALUES,
    XS_CARRY_POSITIONS, /* Where each value is among A's, as ACL_INT32 or ACL_INT64. */
};

/* A checked matrix as CSR, by a counting sort: each row keeps the stored order. A is not CSR. */
xishu_status xs_regroup(const struct xs_sparse *a, enum xs_payload payload, int threads,
                        struct xs_sparse *out);

#endif
