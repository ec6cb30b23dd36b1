/* SpMM for graph networks: other reductions, heads, batches and gradients. Include xishu.h.
 * The rules at the top of xishu/attention.h hold here too. */
#ifndef XISHU_SPMM_REDUCE_H
#define XISHU_SPMM_REDUCE_H

#include "xishu/activation.h"
#include "xishu/matrix.h"
#include "xishu/stack.h"

XISHU_BEGIN_DECLS

typedef enum xishu_reduction {
    XISHU_REDUCE_SUM = 0,
    XISHU_REDUCE_MEAN = 1, /* Over the row's stored entries. */
    XISHU_REDUCE_MAX = 2,  /* For real types. NaN wins, and among equals the first stored. */
    XISHU_REDUCE_MIN = 3
} xishu_reduction;

/* c[h][i, :] = the reduction of values[p, h] * b[h][j, :] over the entries p at (i, j). An empty
 * row gives 0.
 *
 * `values` is nnz x heads; or nnz x 1, for all heads; or NULL, for a's own.
 *
 * `winners` is NULL or, for max and min, has the shape of c and takes the p of each result, or -1
 * for an empty row. It is ACL_INT64, or ACL_INT32 if nnz fits; the fastest is ACL_INT64 for fp64,
 * and ACL_INT32 for the rest. */
XISHU_API xishu_status xishu_spmm_reduce(xishu_reduction reduction, const xishu_matrix *a,
                                         const xishu_dense *values, const xishu_stack *b,
                                         const xishu_stack *c, const xishu_stack *winners);

/* c = activation(that reduction + bias), rounded once. `bias` is NULL, or has c's type and shape,
 * with 1 for the rows, columns or count that it is repeated along. An activation needs a real type.
 * For the gradients, call xishu_activation_backward and then xishu_spmm_reduce_backward. */
XISHU_API xishu_status xishu_spmm_fused(xishu_reduction reduction, const xishu_matrix *a,
                                        const xishu_dense *values, const xishu_stack *b,
                                        const xishu_stack *bias, xishu_activation activation,
                                        const xishu_stack *c, const xishu_stack *winners);

/* Writes grad_b, which has the shape of b, and grad_values, which is nnz x heads even if the heads
 * shared their values. Max and min need the forward call's `winners`; an element whose winner is
 * not an entry of its row passes no gradient on. */
XISHU_API xishu_status xishu_spmm_reduce_backward(xishu_reduction reduction, const xishu_matrix *a,
                                                  const xishu_dense *values, const xishu_stack *b,
                                                  const xishu_stack *winners,
                                                  const xishu_stack *grad_c,
                                                  const xishu_stack *grad_b,
                                                  const xishu_dense *grad_values);

XISHU_END_DECLS

#endif
