/* An optimiser's step on a run of stored values, in place. */
#ifndef XS_CPU_TABLE_KERNELS_STEP_H
#define XS_CPU_TABLE_KERNELS_STEP_H

#include "cpu/table/kernels/fetch.h"
#include "runtime/types.h"
#include "xishu/block_ops.h"

struct xs_table_rule {
    xishu_step_rule name;
    double rate, epsilon;

    /* For rounding at random: the bits of an fp32 that a value lacks, or 0 to round to the nearest;
     * and where its subnormals begin, if that is above fp32's. */
    int dropped_bits;
    float least_normal;
};

struct xs_table_change {
    void *values;
    int64_t count;
    const void *gradient; /* Of values, or with `is_summed` of sums. */
    bool is_summed;
    double factor;  /* Of the gradient. */
    uint32_t noise; /* Decides the random rounding. */
    void *state;
    const void *later_state;    /* As long as `state`, and prefetched. */
    struct xs_fetcher *fetcher; /* NULL, or started on a list in which these values come next. */
};

struct xs_table_step_kernels {
    void (*step)(const struct xs_table_rule *rule, const struct xs_table_change *change);
};

extern const struct xs_table_step_kernels *const xs_table_step_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
