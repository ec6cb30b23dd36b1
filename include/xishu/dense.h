/* A view of a dense matrix. Include xishu.h. */
#ifndef XISHU_DENSE_H
#define XISHU_DENSE_H

#include "xishu/core.h"

XISHU_BEGIN_DECLS

/* Element (i, j) is data[i * row_stride + j * col_stride]. Strides count values and may be
 * negative; an input's may be 0. Inputs are never written, though `data` is not const. */
typedef struct xishu_dense {
    void *data;
    aclDataType type;
    int64_t rows, cols;
    int64_t row_stride, col_stride;
} xishu_dense;

static inline xishu_dense xishu_row_major(const void *data, aclDataType type, int64_t rows,
                                          int64_t cols)
{
    const xishu_dense view = {(void *)data, type, rows, cols, cols, 1};
    return view;
}

static inline xishu_dense xishu_col_major(const void *data, aclDataType type, int64_t rows,
                                          int64_t cols)
{
    const xishu_dense view = {(void *)data, type, rows, cols, 1, rows};
    return view;
}

/* to = from, element by element, for the same shape and any layouts and types. Floating point
 * rounds to nearest. A value that the type cannot hold (too large, a fraction for an integer, an
 * imaginary part for a real) is an error, and leaves `to` as it was. */
XISHU_API xishu_status xishu_dense_copy(const xishu_dense *from, const xishu_dense *to);

XISHU_END_DECLS

#endif
