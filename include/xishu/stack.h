/* Several dense matrices of one shape: attention heads, or a batch. Include xishu.h. */
#ifndef XISHU_STACK_H
#define XISHU_STACK_H

#include "xishu/dense.h"

XISHU_BEGIN_DECLS

/* Matrix h is `first`, moved on by h * stride values. An input's stride may be 0. */
typedef struct xishu_stack {
    xishu_dense first;
    int64_t count, stride;
} xishu_stack;

static inline xishu_stack xishu_single(xishu_dense matrix)
{
    const xishu_stack stack = {matrix, 1, 0};
    return stack;
}

/* A contiguous [rows, heads, width] array. */
static inline xishu_stack xishu_heads(const void *data, aclDataType type, int64_t rows,
                                      int64_t heads, int64_t width)
{
    const xishu_stack stack = {{(void *)data, type, rows, width, heads * width, 1}, heads, width};
    return stack;
}

/* A contiguous [count, rows, cols] array. */
static inline xishu_stack xishu_batch(const void *data, aclDataType type, int64_t count,
                                      int64_t rows, int64_t cols)
{
    const xishu_stack stack = {xishu_row_major(data, type, rows, cols), count, rows * cols};
    return stack;
}

XISHU_END_DECLS

#endif
