/* The inner loops over values that have a row for each entry and a column for each head. */
#ifndef XS_CPU_ATTENTION_KERNELS_ATTENTION_H
#define XS_CPU_ATTENTION_KERNELS_ATTENTION_H

#include "core/job.h"
#include "cpu/common/kernels/row_range.h"

struct xs_attention_operands {
    int64_t heads;
    xishu_dense x, y, out; /* With contiguous rows. */
};

typedef void xs_attention_kernel(const struct xs_row_range *a,
                                 const struct xs_attention_operands *operands);

struct xs_attention_kernels {
    xs_attention_kernel *steps[XS_ATTENTION_STEPS]; /* Complex types have no softmax. */
};

extern const struct xs_attention_kernels *const xs_attention_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
