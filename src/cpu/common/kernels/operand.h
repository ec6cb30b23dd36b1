/* Kernels take the public xishu_dense and xishu_stack, except where rows may be gathered from
 * anywhere, as a table's are: in the dense engine, and so in the epilogue. */
#ifndef XS_CPU_COMMON_KERNELS_OPERAND_H
#define XS_CPU_COMMON_KERNELS_OPERAND_H

#include "formats/dense.h"

/* Element (i, j) is data[i * row_stride + j * col_stride]. A gathered operand sets `rows` or `cols`
 * in place of `data`: the element is then rows[i][j * col_stride], or cols[j][i * row_stride]. */
struct xs_operand {
    void *data;
    void *const *rows, *const *cols;
    int64_t row_stride, col_stride;
    aclDataType type;
};

/* Rows [i, i + rows) and columns [j, j + cols) of a matrix. */
struct xs_region {
    int64_t i, j, rows, cols;
};

static inline struct xs_region xs_region_transposed(struct xs_region w)
{
    return (struct xs_region){w.j, w.i, w.cols, w.rows};
}

/* A single row or column stands for any number of them. */
INLINE struct xs_operand xs_broadcast_operand(const xishu_dense *d)
{
    return (struct xs_operand){
        d->data, NULL, NULL, d->rows == 1 ? 0 : d->row_stride, d->cols == 1 ? 0 : d->col_stride,
        d->type};
}

INLINE struct xs_operand xs_operand_of(const xishu_dense *d)
{
    return (struct xs_operand){d->data, NULL, NULL, d->row_stride, d->col_stride, d->type};
}

static inline struct xs_operand xs_operand_transposed(struct xs_operand x)
{
    return (struct xs_operand){x.data, x.cols, x.rows, x.col_stride, x.row_stride, x.type};
}

/* `size` is that of the operand's type, which kernels know as a constant. */
INLINE void *xs_operand_at(const struct xs_operand *x, int64_t i, int64_t j, int64_t size)
{
    if (x->rows)
        return (char *)x->rows[i] + j * x->col_stride * size;
    if (x->cols)
        return (char *)x->cols[j] + i * x->row_stride * size;
    return (char *)x->data + (i * x->row_stride + j * x->col_stride) * size;
}

static inline bool xs_operand_has_contiguous_rows(const struct xs_operand *x)
{
    return x->col_stride == 1 && !x->cols;
}

static inline bool xs_operand_has_contiguous_cols(const struct xs_operand *x)
{
    return x->row_stride == 1 && !x->rows;
}

/* Contiguous rows from some element on, in few enough words for a kernel to keep in registers.
 * Counts are of bytes. */
struct xs_lines {
    char *first;
    int64_t pitch;
    void *const *table; /* If set, row i is `pitch` bytes past table[i]. */
};

INLINE void *xs_line(const struct xs_lines *lines, int64_t i)
{
    return lines->table ? (char *)lines->table[i] + lines->pitch : lines->first + i * lines->pitch;
}

/* The contiguous rows of x, from element (i, j). */
INLINE struct xs_lines xs_operand_lines(const struct xs_operand *x, int64_t i, int64_t j)
{
    const int64_t size = xs_size_of(x->type);
    if (x->rows)
        return (struct xs_lines){NULL, j * size, x->rows + i};
    return (struct xs_lines){(char *)x->data + (i * x->row_stride + j) * size, x->row_stride * size,
                             NULL};
}

#endif
