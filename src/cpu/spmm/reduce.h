/* SpMM in general: any reduction, values for each head, complex types, and the gradients. */
#ifndef XS_CPU_SPMM_REDUCE_H
#define XS_CPU_SPMM_REDUCE_H

#include "formats/rows.h"
#include "formats/stack.h"
#include "cpu/spmm/kernels/reduce.h"

/* A plain sum over staged stacks. `values` has one column for each head, or one for all. */
struct xs_reduce_operands xs_reduce_operands_of(const xishu_dense *values, const xishu_stack *b,
                                                const xishu_stack *c);

/* `winners` is staged too. */
void xs_reduce_with_winners(struct xs_reduce_operands *operands, const xishu_stack *winners);

void xs_reduce(enum xs_reduce_step step, const struct xs_rows *a,
               const struct xs_reduce_operands *operands, aclDataType type, int threads);

#endif
