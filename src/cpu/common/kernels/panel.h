/* Moves dense operands between the caller's layout and row-major panels. */
#ifndef XS_CPU_COMMON_KERNELS_PANEL_H
#define XS_CPU_COMMON_KERNELS_PANEL_H

#include "runtime/cpu.h"
#include "runtime/types.h"

/* Element (i, j) is data[i * row_stride + j * col_stride]. */
struct xs_strided {
    void *data;
    int64_t row_stride, col_stride;
};

struct xs_panel_kernels {
    /* panel[i * ld + j] = from(i, j), for values. */
    void (*pack)(struct xs_strided from, int64_t rows, int64_t cols, void *panel, int64_t ld);

    /* c(i, j) = alpha * sums[i * ld + j] + beta * c(i, j). With ld == 0 every row is the first. */
    void (*finish)(const void *sums, int64_t ld, int64_t rows, int64_t cols,
                   const struct xs_scaling *scaling, struct xs_strided c);

    /* Adds `count` rows of n sums to the first, in order. If `errors` holds what each row's
     * compensated summation lost, the addition is compensated too. */
    void (*reduce)(void *sums, const void *errors, int64_t ld, int64_t count, int64_t n);
};

extern const struct xs_panel_kernels *const xs_panel_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
