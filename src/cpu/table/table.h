/* The CSR-Block operators, for checked operands. xishu/block_ops.h gives their formulas. */
#ifndef XS_CPU_TABLE_TABLE_H
#define XS_CPU_TABLE_TABLE_H

#include "core/job.h"
#include "cpu/table/call.h"

xishu_status xs_table_decompress(struct xs_table_call *call, const xishu_dense *out);
xishu_status xs_table_decompress_backward(struct xs_table_call *call, const xishu_dense *grad_out,
                                          xishu_block_gradient *grad_stored);
xishu_status xs_table_stored_rows(struct xs_table_call *call, const xishu_dense *indices);

xishu_status xs_table_retrieve(struct xs_table_call *call, const xishu_dense *indices,
                               const xishu_dense *out);
xishu_status xs_table_retrieve_backward(struct xs_table_call *call, const xishu_dense *indices,
                                        const xishu_dense *grad_out,
                                        xishu_block_gradient *grad_stored);

xishu_status xs_table_gradient_capacity(struct xs_table_call *call, const xishu_dense *indices,
                                        xishu_block_gradient *gradient);
xishu_status xs_table_update(struct xs_table_call *call, double alpha,
                             const xishu_block_gradient *gradient);

xishu_status xs_table_pool(struct xs_table_call *call, const struct xs_table_bags *bags,
                           const xishu_dense *out);

/* `grad_other` is that of the queries, or else of the weights. */
xishu_status xs_table_pool_backward(struct xs_table_call *call, const struct xs_table_bags *bags,
                                    const xishu_dense *grad_out, xishu_block_gradient *grad_stored,
                                    const xishu_dense *grad_other);

xishu_status xs_table_pool_update(struct xs_table_call *call, const struct xs_table_bags *bags,
                                  const xishu_dense *grad_out, double alpha);

xishu_status xs_table_retrieve_mm(struct xs_table_call *call, const xishu_dense *indices,
                                  const struct xs_table_layer *layer, const xishu_dense *out);
xishu_status xs_table_retrieve_mm_backward(struct xs_table_call *call, const xishu_dense *indices,
                                           const struct xs_table_layer *layer,
                                           const xishu_dense *grad_out,
                                           xishu_block_gradient *grad_stored,
                                           const xishu_dense *grad_weights,
                                           const xishu_dense *grad_bias);

/* These use no tensor: the call's view has only the width of `rows`. */
xishu_status xs_table_mm(struct xs_table_call *call, const xishu_dense *rows,
                         const xishu_dense *weights, const xishu_dense *out);
xishu_status xs_table_mm_backward(struct xs_table_call *call, const xishu_dense *rows,
                                  const xishu_dense *weights, const xishu_dense *grad_out,
                                  const xishu_dense *grad_rows, const xishu_dense *grad_weights);

#endif
