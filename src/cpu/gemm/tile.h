/* One core's work on one tile of a dense product. */
#ifndef XS_CPU_GEMM_TILE_H
#define XS_CPU_GEMM_TILE_H

#include "cpu/gemm/worker.h"

/* Computes a tile of c. */
void xs_gemm_whole_tile(const struct xs_gemm_worker *worker, struct xs_region tile);

/* Leaves the tile's bare sums over [k_lo, k_hi) in `partial`. */
void xs_gemm_partial_tile(const struct xs_gemm_worker *worker, struct xs_region tile, int64_t k_lo,
                          int64_t k_hi, char *partial);

/* The whole of a small product, if that takes no buffers. False, with nothing done, otherwise. */
bool xs_gemm_without_buffers(const struct xs_gemm_plan *plan);

#endif
