/* Sparse to dense, and back. */
#ifndef XS_FORMATS_CONVERT_DENSIFY_H
#define XS_FORMATS_CONVERT_DENSIFY_H

#include "formats/dense.h"
#include "formats/sparse.h"

/* Both are checked and alike. A failure leaves `out` as it was. */
xishu_status xs_sparse_to_dense(const struct xs_sparse *a, const xishu_dense *out, int threads);

/* Where each row's elements that are not zero would start, and their total: rows + 1 offsets from
 * xs_alloc. NULL if memory ran out, or the call was cancelled. */
int64_t *xs_count_non_zeros(const xishu_dense *d, int threads);

/* Writes those elements to CSR or COO arrays that have room for exactly as many. */
void xs_collect_non_zeros(const xishu_dense *d, const int64_t *offsets, const struct xs_sparse *out,
                          int threads);

/* Both, into arrays from xs_alloc: CSR, or CSC if that reads `d` faster. */
xishu_status xs_dense_to_sparse(const xishu_dense *d, int threads, struct xs_sparse *out);

#endif
