/* The inner loops that multiply CSC, COO, BSR and DIA as they are stored: each entry, in turn, adds
 * its row of B to its row of sums.
 *
 * So a sum is one chain from zero, total = vec_fma(value, b, total), over its row's entries in
 * stored order, however long the row. The width, the bands and prefetching change no bit. */
#ifndef XS_CPU_SPMM_KERNELS_DIRECT_H
#define XS_CPU_SPMM_KERNELS_DIRECT_H

#include "formats/sparse.h"

struct xs_direct_entries {
    int64_t nnz, cols;          /* `cols` is negative for COO. */
    struct xs_indices row, col; /* CSC's `col` is its offsets, which end at `nnz`. */
    const void *values;
    bool narrow; /* They are fp32, and the kernel's type is fp64. */
    bool conjugate;
    const struct xs_sparse *grouped; /* BSR, untransposed, or DIA: it stands for the first four. */
};

/* Where one band of rows ends and the next begins. */
struct xs_band_edge {
    int64_t row;
    double share; /* About this part of the entries lies above. It is 0 or 1 at the ends alone. */
};

/* n columns of B, and of the sums for rows [lo.row, hi.row). Both have contiguous rows. */
struct xs_direct_band {
    struct xs_band_edge lo, hi;
    int64_t n;
    const void *b;
    int64_t ldb;
    void *sums; /* From row lo.row on. */
    int64_t ld;
    bool prefetch;
};

struct xs_direct_kernels {
    /* Takes the band's entries to lie together: in each column of CSC, or in all of COO. (A grouped
     * matrix's always do.) False if they do not, and the sums are then spoilt. If it is true for
     * every band, each entry was added once. */
    bool (*add_sorted)(const struct xs_direct_entries *a, const struct xs_direct_band *band);

    /* Looks at every entry, and adds the band's. */
    void (*add_selected)(const struct xs_direct_entries *a, const struct xs_direct_band *band);

    /* For fp64 only: out[i] = narrow[i]. */
    void (*widen)(const float *narrow, int64_t count, double *out);
};

extern const struct xs_direct_kernels *const xs_direct_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
