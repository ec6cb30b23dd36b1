/* activation(x * weights + bias) for rows of any form. The dense engine takes the dense rows where
 * they lie; a scattered row is a weighted sum of rows of the weights; absent rows share one result.
 */
#ifndef XS_CPU_TABLE_LAYER_H
#define XS_CPU_TABLE_LAYER_H

#include "cpu/gemm/gemm.h"
#include "cpu/table/table.h"

/* The layer in the sum type, for the work that the engine does not do. */
struct xs_layer {
    const struct xs_table_call *call;
    const xishu_block_layer *given;
    aclDataType sum_type;
    const struct xs_table_sum_kernels *sum;
    struct xs_table_view outputs; /* No tensor: it gives the kernels the width of the results. */
    xishu_dense weights;          /* With contiguous rows. Only for scattered rows. */
    void *bias;                   /* Zeros if there is none. */
};

xishu_status xs_layer_open(struct xs_table_call *call, const xishu_block_layer *given,
                           bool has_scattered, struct xs_layer *layer);

/* Up to XS_LAYER_BATCH of a scattered row's values, from `first` on, as the rows of the weights
 * that they select. Returns how many. */
enum { XS_LAYER_BATCH = 128 };
int64_t xs_layer_select(const struct xs_layer *layer, struct xs_table_row row, int64_t first,
                        struct xs_table_row *selected);

/* results[i] = activation(rows[i] * weights + bias), as rows of the call's type or its sum type. It
 * leaves out int8 rows, which the engine cannot read. */
xishu_status xs_layer_apply(struct xs_table_call *call, const struct xs_layer *layer,
                            const struct xs_table_row *rows, xishu_activation activation,
                            const xishu_dense *results);

/* c = a * b, with bits that do not depend on the threads. */
struct xs_gemm_product xs_table_product(const struct xs_table_call *call, int64_t m, int64_t n,
                                        int64_t k, struct xs_operand a, struct xs_operand b,
                                        struct xs_operand c);

/* Runs all of the products, or fails before any. One with no output is skipped. */
xishu_status xs_table_run_products(const struct xs_gemm_product *products, size_t count);

/* to = from, between the call's type and its sum type, in any layouts. */
struct xs_gemm_product xs_table_conversion(const struct xs_table_call *call,
                                           const xishu_dense *from, const xishu_dense *to);

static inline struct xs_operand xs_gathered_rows(void *const *rows, aclDataType type)
{
    return (struct xs_operand){.rows = rows, .col_stride = 1, .type = type};
}

/* A packed matrix of the sum type, held by the call. */
xishu_status xs_table_sums(struct xs_table_call *call, int64_t rows, int64_t cols,
                           xishu_dense *matrix);

#endif
