/* How a dense product is computed: its orientation, kernels and cache slabs. */
#ifndef XS_CPU_GEMM_PLAN_H
#define XS_CPU_GEMM_PLAN_H

#include "cpu/gemm/gemm.h"
#include "cpu/gemm/kernels/gemm.h"
#include "cpu/gemm/kernels/panel.h"

enum xs_gemm_method {
    XS_GEMM_REAL,
    XS_GEMM_COMPLEX,
    XS_GEMM_PAIRS,     /* bf16, on the processor's dot product. */
    XS_GEMV_BY_ROWS,   /* m is 1, and b's rows are contiguous. */
    XS_GEMV_BY_COLUMNS /* m is 1, and its columns are. */
};

/* Limits that bound the scratch, whatever the caches. */
enum {
    XS_GEMM_MAX_SLAB_BYTES = 1 << 20,
    XS_GEMM_MAX_LINE_BYTES = 16 << 10, /* Of a slab's row, and of a group's. */
    XS_GEMM_MAX_TILE_BYTES = 2 << 20,
};

/* Up to this many rows, fetching and packing b is a noticeable part of the time. */
enum { XS_GEMM_FEW_ROWS = 128 };

/* A slab of b, kc x nc, stays in L2 while groups of a's rows pass it. */
struct xs_gemm_plan {
    struct xs_gemm_product
        product; /* Transposed if that is faster, and with k = 0 if alpha is 0. */
    enum xs_gemm_method method;
    enum xs_isa isa;
    const struct xs_gemm_kernels *kernels;
    int64_t sum_size;
    int64_t lanes, panel_cols; /* The sums in a vector, and across a register tile. */
    int64_t kc, nc, group_rows;
    unsigned a_changes, b_changes; /* XS_PACK_* */
    bool a_in_place, b_in_place;   /* The kernel can read them as they are. */
    bool c_in_place;               /* It can add up in c, and apply the scalars and the addend. */
    bool streams_b;                /* So few rows meet b that reading it is much of the work. */
};

void xs_gemm_plan(const struct xs_gemm_product *product, struct xs_gemm_plan *plan);

static inline bool xs_gemm_is_gemv(const struct xs_gemm_plan *plan)
{
    return plan->method >= XS_GEMV_BY_ROWS;
}

static inline bool xs_gemm_is_zero(const double scalar[2])
{
    return scalar[0] == 0 && scalar[1] == 0;
}

/* Whether rows this many bytes apart all fall in a few sets. */
static inline bool xs_crowds_the_cache(int64_t pitch)
{
    return pitch % 1024 == 0;
}

/* About how many cycles one core takes for rows x cols of the output, over `depth` of k. */
double xs_gemm_cycles(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols, int64_t depth);

#endif
