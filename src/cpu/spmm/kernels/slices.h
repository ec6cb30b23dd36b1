/* SpMM over slices: groups of four rows, longest first, whose entries are interleaved.
 *
 * A slice holds the first entry of each of its rows, then the second of each that has one, and so
 * on. So nothing is padded, and each sum is still one chain over its row's entries. The four chains
 * hide one another's latency, and share one loop and one cursor. */
#ifndef XS_CPU_SPMM_KERNELS_SLICES_H
#define XS_CPU_SPMM_KERNELS_SLICES_H

#include "cpu/spmm/kernels/spmm.h"

enum { XS_SLICE_HEIGHT = 4 };

struct xs_spmm_slice_kernels {
    /* a->count is a multiple of the height, and its columns are int32, below `cols`. `start` still
     * gives the rows' lengths. The values are interleaved too if val_start is `start` itself. */
    void (*slices)(const struct xs_spmm_rows *a, int64_t cols, const struct xs_spmm_panel *panel);
};

extern const struct xs_spmm_slice_kernels *const xs_spmm_slice_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
