/* Makes row-major panels of dense operands, and adds up panels of sums. */
#ifndef XS_CPU_COMMON_KERNELS_PANEL_H
#define XS_CPU_COMMON_KERNELS_PANEL_H

#include "formats/dense.h"
#include "runtime/cpu.h"

struct xs_panel_kernels {
    /* panel[i * ld + j] = from(i, j), for values. */
    void (*pack)(const xishu_dense *from, void *panel, int64_t ld);

    /* Adds `count` rows of n sums to the first, in order. If `errors` holds what each row's
     * compensated summation lost, the addition is compensated too. */
    void (*reduce)(void *sums, const void *errors, int64_t ld, int64_t count, int64_t n);
};

extern const struct xs_panel_kernels *const xs_panel_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
