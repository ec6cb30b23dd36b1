/* What the kernel should prefetch while it multiplies. */
#ifndef XS_CPU_GEMM_LOOK_AHEAD_H
#define XS_CPU_GEMM_LOOK_AHEAD_H

#include "cpu/gemm/worker.h"

/* Gives `slab`, which is the group at row i of the tile and depth p, its list: the next group of
 * a, and if there are so few groups that packing counts, its part of the next slab of b. */
void xs_gemm_look_ahead(const struct xs_gemm_worker *worker, const struct xs_gemm_segment *s,
                        int64_t i, int64_t p, struct xs_gemm_slab *slab);

#endif
