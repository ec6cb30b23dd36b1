/* Between a dense product's operands, of any type and layout, and the sums that it works on. */
#ifndef XS_CPU_GEMM_KERNELS_PANEL_H
#define XS_CPU_GEMM_KERNELS_PANEL_H

#include "cpu/common/kernels/panel.h"
#include "cpu/gemm/kernels/operand.h"

/* Rows [i, i + rows) and columns [j, j + cols) of a matrix. */
struct xs_region {
    int64_t i, j, rows, cols;
};

/* What packing does to values. Each applies to the types for which it means something. */
enum {
    XS_PACK_CONJUGATE = 1,
    XS_PACK_ROUND_TO_FP16 = 2,
    XS_PACK_ROUND_TO_HF32 = 4,
    XS_PACK_TIMES_I = 8, /* Halfway to the next row, also stores the row times i. */
};

/* Panels as wide as a register tile, or one of any width if panel_pitch is 0. Rows are padded with
 * zeros to whole vectors. Pitches count bytes. */
struct xs_packed {
    char *data;
    int64_t row_pitch, panel_pitch;
    unsigned changes;
};

/* activation(alpha * sums + beta * addend). Both are sums, and beta == 0 never reads the addend. */
struct xs_epilogue {
    struct xs_lines sums, addend;
    struct xs_scaling scaling;
    enum xs_activation activation;
};

struct xs_gemm_panel_kernels {
    void (*pack)(const struct xs_operand *from, const struct xs_region *region,
                 const struct xs_packed *to);

    /* The region may be the very elements of the sums or of the addend. */
    void (*finish)(const struct xs_epilogue *from, const struct xs_operand *to,
                   const struct xs_region *region);

    /* total[0:count] += part[0:count], for sums. */
    void (*add)(void *total, const void *part, int64_t count);
};

extern const struct xs_gemm_panel_kernels *const xs_gemm_panel_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
