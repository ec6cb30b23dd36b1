/* From a dense product's operands, of any type and layout, to the sums that it works on. */
#ifndef XS_CPU_GEMM_KERNELS_PANEL_H
#define XS_CPU_GEMM_KERNELS_PANEL_H

#include "cpu/common/kernels/operand.h"
#include "runtime/cpu.h"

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

struct xs_gemm_panel_kernels {
    void (*pack)(const struct xs_operand *from, const struct xs_region *region,
                 const struct xs_packed *to);
};

extern const struct xs_gemm_panel_kernels *const xs_gemm_panel_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
