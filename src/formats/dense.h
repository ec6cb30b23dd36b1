/* Strided dense matrices. */
#ifndef XS_FORMATS_DENSE_H
#define XS_FORMATS_DENSE_H

#include "formats/array.h"
#include "runtime/types.h"
#include "xishu/dense.h"

/* The type, the shape, and that every element's offset can be computed. Not the pointer. */
xishu_status xs_check_dense_shape(const xishu_dense *d, const char *name);

/* For a checked shape: the pointer and, for an output, that no two elements share an address. */
xishu_status xs_check_dense_data(const xishu_dense *d, const char *name, bool output);

/* Both, and that `d` is not NULL. */
xishu_status xs_check_dense(const xishu_dense *d, const char *name, bool output);

/* Side-by-side blocks of one array pass. Other interleavings count as overlaps. */
xishu_status xs_check_dense_apart(const xishu_dense *output, const char *output_name,
                                  const xishu_dense *input, const char *input_name);

static inline bool xs_dense_is_empty(const xishu_dense *d)
{
    return d->rows == 0 || d->cols == 0;
}

static inline void *xs_dense_at(const xishu_dense *d, int64_t i, int64_t j)
{
    return xs_at(d->data, (i * d->row_stride + j * d->col_stride) * xs_size_of(d->type));
}

/* `rows` x `cols` elements, from (i, j) on. */
static inline xishu_dense xs_dense_part(const xishu_dense *d, int64_t i, int64_t j, int64_t rows,
                                        int64_t cols)
{
    return (xishu_dense){xs_dense_at(d, i, j), d->type, rows, cols, d->row_stride, d->col_stride};
}

static inline xishu_dense xs_dense_transposed(xishu_dense d)
{
    return (xishu_dense){d.data, d.type, d.cols, d.rows, d.col_stride, d.row_stride};
}

static inline bool xs_dense_has_contiguous_rows(const xishu_dense *d)
{
    return d->col_stride == 1 || d->cols <= 1;
}

static inline struct xs_span xs_dense_span(const xishu_dense *d, const char *name)
{
    if (xs_dense_is_empty(d))
        return xs_span_of(d->data, 0, name);
    const int64_t size = xs_size_of(d->type);
    const int64_t down = (d->rows - 1) * d->row_stride, across = (d->cols - 1) * d->col_stride;
    const int64_t lo = xs_min(down, 0) + xs_min(across, 0),
                  hi = xs_max(down, 0) + xs_max(across, 0) + 1;
    const uintptr_t origin = (uintptr_t)d->data;
    return (struct xs_span){origin + (uintptr_t)(lo * size), origin + (uintptr_t)(hi * size), name};
}

void xs_dense_clear(const xishu_dense *d);

/* xishu_dense_copy, for checked views that are apart. */
xishu_status xs_dense_copy(const xishu_dense *from, const xishu_dense *to);

#endif
