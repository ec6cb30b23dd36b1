/* Operators that give or take a value for each entry of a sparse matrix and each head: with
 * xishu_spmm_reduce, sparse attention. Include xishu.h.
 *
 * They use the pattern of the m x n matrix `a`, in any format, and ignore its values and type.
 * Entry values are nnz x heads, with row p for the entry of xishu_matrix_values(a)[p]. Duplicates
 * are separate entries, and a format's padding is ignored in an input and zero in an output.
 *
 * The operands of a call have one type: fp32, fp64, fp16, bf16 or, except for softmax, complex64 or
 * complex128. They may have any strides. An output overlaps no other operand unless stated, and a
 * refused call leaves it as it was. A gradient that is not wanted is NULL. Complex gradients are
 * with respect to the conjugate, as in PyTorch. */
#ifndef XISHU_ATTENTION_H
#define XISHU_ATTENTION_H

#include "xishu/matrix.h"
#include "xishu/stack.h"

XISHU_BEGIN_DECLS

/* out[p, h] = x[h][i, :] . y[h][j, :] for each entry p at (i, j): x * transpose(y), sampled.
 * x is m x k and y is n x k. Nothing is conjugated. */
XISHU_API xishu_status xishu_sddmm(const xishu_matrix *a, const xishu_stack *x,
                                   const xishu_stack *y, const xishu_dense *out);
XISHU_API xishu_status xishu_sddmm_backward(const xishu_matrix *a, const xishu_stack *x,
                                            const xishu_stack *y, const xishu_dense *grad_out,
                                            const xishu_stack *grad_x, const xishu_stack *grad_y);

/* out[p, h] = x[i, h] + y[j, h] for each entry p at (i, j). Its gradients are the row sums and the
 * column sums of out's. */
XISHU_API xishu_status xishu_sddmm_add(const xishu_matrix *a, const xishu_dense *x,
                                       const xishu_dense *y, const xishu_dense *out);

/* out[i, h] = the sum of values[p, h] over the entries p of row i, or of column i. */
XISHU_API xishu_status xishu_row_sums(const xishu_matrix *a, const xishu_dense *values,
                                      const xishu_dense *out);
XISHU_API xishu_status xishu_col_sums(const xishu_matrix *a, const xishu_dense *values,
                                      const xishu_dense *out);

/* The softmax of each head over each row's entries. -inf masks an entry; a row that has NaN or
 * +inf, or nothing but -inf, gives NaN. `out` may be the same view as `values`. */
XISHU_API xishu_status xishu_softmax(const xishu_matrix *a, const xishu_dense *values,
                                     const xishu_dense *out);

/* `out` is what xishu_softmax gave. `grad_values` may be the same view as `grad_out`. */
XISHU_API xishu_status xishu_softmax_backward(const xishu_matrix *a, const xishu_dense *out,
                                              const xishu_dense *grad_out,
                                              const xishu_dense *grad_values);

/* ---- Fused attention: scores, softmax and the weighted sum in one pass over each row ---- */

/* Each weight is dropped with this probability, and the rest are divided by 1 - probability. Which
 * are dropped follows from the seed, the entry's p, the head and the number of heads. */
typedef struct xishu_dropout {
    double probability;
    uint64_t seed;
} xishu_dropout;

/* out[h][i, :] = the sum of w[p, h] * v[h][j, :] over the entries p at (i, j), where w is
 * xishu_softmax of the scores scale * q[h][i, :] . k[h][j, :]. An empty row gives 0.
 * The types are real. v may have another width than q and k. `dropout` may be NULL. */
XISHU_API xishu_status xishu_attention(const xishu_matrix *a, const xishu_stack *q,
                                       const xishu_stack *k, const xishu_stack *v, double scale,
                                       const xishu_dropout *dropout, const xishu_stack *out);

/* Takes the forward call's arguments, with its result in `out`, and works the weights out again. */
XISHU_API xishu_status xishu_attention_backward(
    const xishu_matrix *a, const xishu_stack *q, const xishu_stack *k, const xishu_stack *v,
    double scale, const xishu_dropout *dropout, const xishu_stack *out, const xishu_stack *grad_out,
    const xishu_stack *grad_q, const xishu_stack *grad_k, const xishu_stack *grad_v);

/* The same pair for the scores leaky_relu(row_score[i, h] + col_score[j, h]). */
XISHU_API xishu_status xishu_graph_attention(const xishu_matrix *a, const xishu_dense *row_score,
                                             const xishu_dense *col_score, const xishu_stack *v,
                                             double negative_slope, const xishu_dropout *dropout,
                                             const xishu_stack *out);
XISHU_API xishu_status xishu_graph_attention_backward(
    const xishu_matrix *a, const xishu_dense *row_score, const xishu_dense *col_score,
    const xishu_stack *v, double negative_slope, const xishu_dropout *dropout,
    const xishu_stack *out, const xishu_stack *grad_out, const xishu_dense *grad_row_score,
    const xishu_dense *grad_col_score, const xishu_stack *grad_v);

XISHU_END_DECLS

#endif
