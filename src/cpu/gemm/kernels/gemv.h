/* A vector times a dense matrix, which is read once, as it is stored. */
#ifndef XS_CPU_GEMM_KERNELS_GEMV_H
#define XS_CPU_GEMM_KERNELS_GEMV_H

#include "cpu/common/kernels/operand.h"
#include "runtime/cpu.h"

/* y[0:n] += x[0:k] * b, where x and y are sums. y is padded to whole vectors. */
struct xs_gemv_slab {
    int64_t n, k;
    const void *x;
    struct xs_lines b;
    void *y;
    unsigned changes; /* XS_PACK_*, made to b as it is read. */
};

struct xs_gemv_kernels {
    void (*by_rows)(const struct xs_gemv_slab *slab);    /* b's lines are its k rows. */
    void (*by_columns)(const struct xs_gemv_slab *slab); /* They are its n columns. */
};

extern const struct xs_gemv_kernels *const xs_gemv_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
