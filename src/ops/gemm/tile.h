/* One core's work on one tile of a dense product. */
#ifndef XS_OPS_GEMM_TILE_H
#define XS_OPS_GEMM_TILE_H

#include "ops/gemm/plan.h"

/* Where a worker's buffers lie in its scratch. */
struct xs_gemm_buffers {
    int64_t a, b, addend, sums, fetch;
    int64_t bytes;
    int64_t sums_pitch; /* Also that of the addend's buffer, and of partial sums. */
};

/* For tiles of up to rows x cols. */
struct xs_gemm_buffers xs_gemm_lay_out(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols);

struct xs_gemm_worker {
    const struct xs_gemm_plan *plan;
    const struct xs_gemm_buffers *buffers;
    char *scratch;
};

/* Computes a tile of c. */
void xs_gemm_whole_tile(const struct xs_gemm_worker *worker, struct xs_window tile);

/* Leaves the tile's bare sums over [k_lo, k_hi) in `partial`. */
void xs_gemm_partial_tile(const struct xs_gemm_worker *worker, struct xs_window tile, int64_t k_lo,
                          int64_t k_hi, char *partial);

/* Makes a window of c from its bare sums. */
void xs_gemm_finish(const struct xs_gemm_worker *worker, struct xs_window window, char *sums);

/* The whole of a small product, if that takes no buffers. False, with nothing done, otherwise. */
bool xs_gemm_without_buffers(const struct xs_gemm_plan *plan);

#endif
