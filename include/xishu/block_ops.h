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
 * `offsets` is one ACL_INT32 or ACL_INT64 column that rises from 0. Its last entry may be left
 * out, and is then the number of queries. Queries past it are ignored. An empty bag gives zeros. */
typedef enum xishu_bag_mode {
    XISHU_BAG_SUM = 0,
    XISHU_BAG_MEAN = 1, /* Divides by the bag's length, absent rows included. */
    XISHU_BAG_MAX = 2   /* Takes no weights. NaN wins, and the first winner gets the gradient. */
} xishu_bag_mode;

/* out[b] = the sum, mean or maximum of weights[q] * x[q]. `weights` is one column, or NULL for
 * ones. */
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

/* Bags with all of their options. Leave the fields that you do not set 0. */
typedef struct xishu_block_bags {
    const xishu_dense *indices;
    const xishu_dense *offsets; /* NULL for bags of equal length, one for each row of the result. */
    const xishu_dense *weights;
    xishu_bag_mode mode;
    int has_padding; /* Queries for the row `padding_row`, of any batch, are then in no bag. */
    int64_t padding_row;
    int64_t reserved[4];
} xishu_block_bags;

/* xishu_block_retrieve_bag and its gradient, for such bags. */
XISHU_API xishu_status xishu_block_pool(const xishu_block_tensor *tensor,
                                        const xishu_block_bags *bags, const xishu_dense *out);
XISHU_API xishu_status xishu_block_pool_backward(const xishu_block_tensor *tensor,
                                                 const xishu_block_bags *bags,
                                                 const xishu_dense *grad_out,
                                                 xishu_block_gradient *grad_stored,
                                                 const xishu_dense *grad_weights);

/* activation(x * weights + bias). `weights` is inputs x outputs; `bias` is 1 x outputs, or NULL. */
typedef struct xishu_block_layer {
    const xishu_dense *weights, *bias;
    xishu_activation activation;
} xishu_block_layer;

/* out[b] = bag b, passed through each of one or more layers. For plain rows, give no offsets and a
 * row of `out` for each index. A few bags at a time go all the way, so what lies between the layers
 * stays in the cache, and is not rounded to a half type. There is no gradient. */
XISHU_API xishu_status xishu_block_pool_mlp(const xishu_block_tensor *tensor,
                                            const xishu_block_bags *bags,
                                            const xishu_block_layer *layers, int64_t layer_count,
                                            const xishu_dense *out);

/* How a stored value x follows its whole gradient g. `sum` is the optimiser's state. */
typedef enum xishu_step_rule {
    XISHU_STEP_SGD = 0,            /* x -= rate * g */
    XISHU_STEP_ADAGRAD = 1,        /* sum += g^2; x -= rate * g / (sqrt(sum) + epsilon) */
    XISHU_STEP_ROWWISE_ADAGRAD = 2 /* A dense row has one sum, which gains the mean of its g^2. */
} xishu_step_rule;

/* Leave the fields that you do not set 0. The sums are fp32, or fp64 for a tensor of that type. */
typedef struct xishu_block_optimizer {
    xishu_step_rule rule;
    double rate, epsilon;
    xishu_dense dense_sums; /* dense_rows x width, or x 1 if row-wise, with col_stride 1. */
    void *scattered_sums;   /* One for each scattered value. */

    /* Half types round up or down at random, so that a change far below their precision still
     * counts on average. The choices follow from this seed: give each step its own, such as its
     * number. */
    uint64_t seed;
    int64_t reserved[4];
} xishu_block_optimizer;

/* One step of the optimiser, in place, on the values that have a gradient. The second finds that
 * gradient as xishu_block_pool_backward would, but never writes it out or rounds it. */
XISHU_API xishu_status xishu_block_step(const xishu_block_tensor *tensor,
                                        const xishu_block_gradient *gradient,
                                        const xishu_block_optimizer *optimizer);
XISHU_API xishu_status xishu_block_pool_step(const xishu_block_tensor *tensor,
                                             const xishu_block_bags *bags,
                                             const xishu_dense *grad_out,
                                             const xishu_block_optimizer *optimizer);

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
