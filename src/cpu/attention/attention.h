/* The additive SDDMM, row sums, and softmax with its gradient. */
#ifndef XS_CPU_ATTENTION_ATTENTION_H
#define XS_CPU_ATTENTION_ATTENTION_H

#include "formats/rows.h"
#include "cpu/attention/kernels/attention.h"

/* The operands are those of the step, staged, with a column for each head. */
void xs_attention_step(enum xs_attention_step step, const struct xs_rows *a, const xishu_dense *x,
                       const xishu_dense *y, const xishu_dense *out, int threads);

#endif
