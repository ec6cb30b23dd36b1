/* The register-blocked product.
 *
 * It works on words: fp32, fp64, or pairs of bf16 along k. A complex product is a real one with
 * twice the n and k, in which packing gives each row of B a second row, times i. */
#ifndef XS_CPU_GEMM_KERNELS_GEMM_H
#define XS_CPU_GEMM_KERNELS_GEMM_H

#include "cpu/common/kernels/operand.h"
#include "runtime/cpu.h"

enum {
    XS_GEMM_TILE_ROWS = 6, /* Each row of A takes an integer register. */
    XS_GEMM_MAX_GROUP = 48,
    XS_GEMM_FETCH_BYTES = 4 * XS_CACHE_LINE,
};

/* A tile's accumulators, one row of B and one value of A then fit in the registers. */
#define XS_GEMM_TILE_VECTORS(registers) ((registers) / 8)

/* c = alpha * a * b + beta * addend, for m, n, k > 0. */
struct xs_gemm_slab {
    int64_t m, n, k;
    struct xs_lines a, c, addend;
    double alpha, beta;

    /* B is panels of tile_bytes a row. Whole vectors of it are read, even past n. */
    const char *b;
    int64_t b_pitch, panel_pitch;
    const char *last_panel; /* If set, a packed stand-in for a last panel that is not whole. */

    /* If set, each panel is packed here while it is first used. 8 < m <= XS_GEMM_MAX_GROUP. */
    void *panel_buffer;

    /* What comes next, in pieces of XS_GEMM_FETCH_BYTES, to be prefetched at an even pace. */
    const char *const *fetch;
    int64_t fetch_count;
};

struct xs_gemm_kernels {
    int64_t vector_bytes, tile_bytes;
    void (*multiply)(const struct xs_gemm_slab *slab);

    /* Turns a panel of `rows` rows of widened bf16 into half as many of pairs, in place. */
    void (*pair_rows)(void *panel, int64_t rows);
};

extern const struct xs_gemm_kernels *const xs_gemm_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

/* On the processor's dot product of bf16 pairs. Sums are fp32. */
extern const struct xs_gemm_kernels *const xs_gemm_pairs_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
