/* The passes of fused attention. None keeps anything for each entry: a pass takes a bundle of a few
 * dozen entries through all of its steps while the rows that they name are in L1. */
#ifndef XS_CPU_ATTENTION_KERNELS_FUSED_H
#define XS_CPU_ATTENTION_KERNELS_FUSED_H

#include "core/job.h"
#include "cpu/common/kernels/row_range.h"

enum xs_fused_pass {
    XS_ATTEND,          /* By rows: the result. */
    XS_BACK_BY_ROWS,    /* The rows' summaries, and the gradient of the queries. */
    XS_BACK_BY_COLUMNS, /* Over the transpose: the gradients of the keys and the features. */
    XS_FUSED_PASSES
};

enum {
    XS_GROUP_BYTES = 16, /* Heads are taken together as far as their scores fill this. */
    XS_SUMMARY_SUMS = 4, /* Of each row and head. */
};

struct xs_fused_operands {
    const struct xs_fused_attention_job *job; /* With contiguous rows. Its matrix is not used. */
    int64_t entries;                          /* Of the whole pattern, to look ahead in. */
    void *summaries;                          /* What the second pass leaves for the third. */
    void *carried; /* The worker's own: XS_GROUP_BYTES for each column of a key and a feature. */
};

struct xs_fused_kernels {
    void (*passes[XS_FUSED_PASSES])(const struct xs_row_range *a,
                                    const struct xs_fused_operands *operands);
};

extern const struct xs_fused_kernels *const xs_fused_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
