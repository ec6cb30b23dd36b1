#ifndef XS_CPU_ACTIVATION_KERNELS_ACTIVATION_H
#define XS_CPU_ACTIVATION_KERNELS_ACTIVATION_H

#include "core/job.h"

struct xs_activation_kernels {
    /* Rows [lo, hi) of grad_z, with the sum of them in `totals`, as sums. Rows are contiguous. */
    void (*pass_back)(const struct xs_activation_job *job, int64_t lo, int64_t hi, void *totals);

    /* Adds `count` rows of sums, which are `pitch` bytes apart, into the first. */
    void (*add_rows)(void *sums, int64_t count, int64_t cols, int64_t pitch);
};

extern const struct xs_activation_kernels *const xs_activation_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
