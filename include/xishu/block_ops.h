/* The operators of a CSR-Block tensor, and their gradients. Include xishu.h.
 *
 * Below, x[q] is the row at the q-th index: zeros if it is absent. An index outside the shape is
 * XISHU_ERROR_INDEX. Operands have the tensor's type and any strides, and half types add up in
 * fp32. Outputs are overwritten, and a call that fails leaves them as they were.
 *
 * A backward call takes the inputs of its forward call and `grad_out`, the gradient of its result.
 * Pass NULL for each gradient that you do not want. */
#ifndef XISHU_BLOCK_OPS_H
#define XISHU_BLOCK_OPS_H

#include "xishu/activation.h"
#include "xishu/block.h"

XISHU_BEGIN_DECLS

/* Some entries of one array. The caller gives the arrays and `capacity`; a call sets `count`. */
typedef struct xishu_block_entries {
    int64_t *indices; /* Rising, and so distinct. */
    void *values;
    int64_t capacity, count;
} xishu_block_entries;

/* The gradient of the stored values that a call touched. Repeated indices add up in query order. */
typedef struct xishu_block_gradient {
    xishu_block_entries dense;     /* Slots, and a packed row of `width` values for each. */
    xishu_block_entries scattered; /* Positions in `scattered`, and one value for each. */
} xishu_block_gradient;

/* Sets the two capacities, and nothing else, to enough for a backward call with these indices. */
XISHU_API xishu_status xishu_block_gradient_capacity(const xishu_block_tensor *tensor,
                                                     const xishu_dense *indices,
                                                     xishu_block_gradient *gradient);

/* stored values += alpha * gradient, in place, at a cost that follows the gradient's size. */
XISHU_API xishu_status xishu_block_update(const xishu_block_tensor *tensor, double alpha,
                                          const xishu_block_gradient *gradient);

/* Touches every stored value, so the capacities are dense_rows and scattered_values. */
XISHU_API xishu_status xishu_block_decompress_backward(const xishu_block_tensor *tensor,
                                                       const xishu_dense *grad_out,
                                                       xishu_block_gradient *grad_stored);

/* out[q] = x[q] */
XISHU_API xishu_status xishu_block_retrieve(const xishu_block_tensor *tensor,
                                            const xishu_dense *indices, const xishu_dense *out);
XISHU_API xishu_status xishu_block_retrieve_backward(const xishu_block_tensor *tensor,
                                                     const xishu_dense *indices,
                                                     const xishu_dense *grad_out,
                                                     xishu_block_gradient *grad_stored);

/* out = rows * weights. A row of zeros costs no arithmetic and gives zeros, even against NaN; it
 * still has a gradient. */
XISHU_API xishu_status xishu_block_mm(const xishu_dense *rows, const xishu_dense *weights,
                                      const xishu_dense *out);
XISHU_API xishu_status xishu_block_mm_backward(const xishu_dense *rows, const xishu_dense *weights,
                                               const xishu_dense *grad_out,
                                               const xishu_dense *grad_rows,
                                               const xishu_dense *grad_weights);

/* out[q] = activation(x[q] * weights + bias). `weights` is width x n; `bias` is 1 x n, or NULL. */
XISHU_API xishu_status xishu_block_retrieve_mm(const xishu_block_tensor *tensor,
                                               const xishu_dense *indices,
                                               const xishu_dense *weights, const xishu_dense *bias,
                                               xishu_activation activation, const xishu_dense *out);
XISHU_API xishu_status xishu_block_retrieve_mm_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *weights,
    const xishu_dense *bias, xishu_activation activation, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_weights,
    const xishu_dense *grad_bias);

/* Bag b holds the queries from offsets[b] up to offsets[b + 1], and gives row b of the result.
 * `offsets` is one ACL_INT32 or ACL_INT64 column that rises from 0. Its last entry, the number of
 * queries, may be left out. An empty bag gives zeros. */
typedef enum xishu_bag_mode {
    XISHU_BAG_SUM = 0,
    XISHU_BAG_MEAN = 1 /* Divides by the bag's length, absent rows included. */
} xishu_bag_mode;

/* out[b] = the sum or mean of weights[q] * x[q]. `weights` is one column, or NULL for ones. */
XISHU_API xishu_status xishu_block_retrieve_bag(const xishu_block_tensor *tensor,
                                                const xishu_dense *indices,
                                                const xishu_dense *offsets,
                                                const xishu_dense *weights, xishu_bag_mode mode,
                                                const xishu_dense *out);
XISHU_API xishu_status xishu_block_retrieve_bag_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *weights, xishu_bag_mode mode, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_weights);

/* xishu_block_retrieve_bag_backward and xishu_block_update in one, equal to them up to rounding.
 * It is faster, since the gradient is never written out. No operand may overlap the tensor. */
XISHU_API xishu_status xishu_block_retrieve_bag_update(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *weights, xishu_bag_mode mode, const xishu_dense *grad_out, double alpha);

/* out[b] = the sum of p[q] * x[q], where p is the softmax over the bag of scale * queries[b] .
 * x[q]. An absent row scores 0 and takes its share, as a row of zeros would. */
XISHU_API xishu_status xishu_block_retrieve_attention(const xishu_block_tensor *tensor,
                                                      const xishu_dense *indices,
                                                      const xishu_dense *offsets,
                                                      const xishu_dense *queries, double scale,
                                                      const xishu_dense *out);
XISHU_API xishu_status xishu_block_retrieve_attention_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *queries, double scale, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_queries);

XISHU_END_DECLS

#endif
