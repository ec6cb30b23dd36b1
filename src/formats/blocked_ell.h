/* Blocked-ELL: square blocks, equally many in each row of blocks. `inner` has each one's block
 * column, or -1, and there is no `outer`. The values are row-major, as if each row's blocks stood
 * side by side. */
#ifndef XS_FORMATS_BLOCKED_ELL_H
#define XS_FORMATS_BLOCKED_ELL_H

#include "formats/dense.h"
#include "formats/sparse.h"

/* Only aclsparse descriptors have it, so it takes a number that xishu_format leaves free. */
#define XS_FORMAT_BLOCKED_ELL ((xishu_format)5)

/* Completes a view that has its rows and columns. */
xishu_status xs_shape_blocked_ell(struct xs_sparse *a, int64_t block_size, int64_t ell_cols);

/* Where block `b` of a matrix with checked indices lies. An unused one has no columns. */
struct xs_ell_block {
    int64_t row, col, rows, cols;
    int64_t position, pitch; /* Of its first value, and from one row to the next. */
};
struct xs_ell_block xs_ell_block_at(const struct xs_sparse *a, int64_t b);

/* Writes every value of `a`, from the elements that its indices name. Padding becomes zero. */
xishu_status xs_fill_blocked_ell(const struct xs_sparse *a, const xishu_dense *from);

#endif
