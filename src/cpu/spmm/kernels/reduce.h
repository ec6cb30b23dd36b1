/* The inner loops of SpMM in general: any reduction, values for each head, complex types, and the
 * gradients. They take each row's entries in their stored order. */
#ifndef XS_CPU_SPMM_KERNELS_REDUCE_H
#define XS_CPU_SPMM_KERNELS_REDUCE_H

#include "cpu/common/kernels/epilogue.h"
#include "cpu/common/kernels/row_range.h"

/* b has a row for each column of the pattern, and c one for each of its rows. */
struct xs_reduce_operands {
    int64_t width, heads;
    xishu_dense values; /* Entries by heads. */
    xishu_stack b, c;
    xishu_stack winners; /* Positions among the values. No data: there are none. */
    bool wide_winners;
    bool mean, min;
    struct xs_indices
        column_offsets; /* If it has data, a value is divided by its column's length. */
    bool conjugate_values, conjugate_b;
    struct xs_scaling scaling; /* For complex types. Real ones are scaled by `fused`. */
};

typedef void xs_reduce_kernel(const struct xs_row_range *a, const struct xs_reduce_operands *o);

enum xs_reduce_step {
    /* c[i] = the sum, or the mean, of values[p] * b[j] */
    XS_SUM,
    /* c[i] = the greatest, or the least, of values[p] * b[j]; and winners[i] = its p */
    XS_EXTREME,
    /* c[i] = the sum of values[p] * b[j], where winners[j] is p */
    XS_SUM_OF_WINNERS,
    /* values[p] = c[i] . b[j], where winners[i] is p; or all of it, over the row's length */
    XS_VALUE_GRADIENTS,
    XS_REDUCE_STEPS
};

struct xs_reduce_kernels {
    xs_reduce_kernel *steps[XS_REDUCE_STEPS]; /* Complex types have no winners. */

    /* XS_SUM or XS_EXTREME for one head, whose results reach c through its epilogue. */
    void (*fused)(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                  enum xs_reduce_step step, int64_t head, const struct xs_epilogue *epilogue);
};

extern const struct xs_reduce_kernels *const xs_reduce_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
