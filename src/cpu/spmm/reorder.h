/* A better order for the rows of a graph or a shuffled mesh. */
#ifndef XS_CPU_SPMM_REORDER_H
#define XS_CPU_SPMM_REORDER_H

#include "cpu/spmm/fill.h"

/* Seeks an order that keeps rows which share columns together, and sets *misses to its part of L2
 * misses. If that is under `to_beat`, `out` is a copy of A in that order, for xs_rows_free; else it
 * is empty. All of A's dimensions fit in int32. */
xishu_status xs_reorder(const struct xs_rows *a, int64_t l2_rows, double to_beat, double *misses,
                        struct xs_ordered_rows *out);

#endif
