/* The inner loops of SpMV. x is contiguous and already has the type of the sums. Each loop writes
 * the sums of its rows to out[0 : rows], and nothing else there.
 *
 * Rows and slices add in the same order: a row is one chain of multiply-adds in stored order,
 * unless it has `long_row` entries or more, which are spread over a vector's lanes. */
#ifndef XS_CPU_SPMV_KERNELS_SPMV_H
#define XS_CPU_SPMV_KERNELS_SPMV_H

#include "formats/analyser/packing.h"
#include "formats/indices.h"
#include "runtime/types.h"

/* Rows of CSR. */
struct xs_spmv_rows {
    int64_t rows, long_row;
    struct xs_indices offsets, columns;
    const uint16_t *short_columns; /* Used in place of `columns`, unless NULL. */
    const void *values;            /* From the first row's first entry on. */

    bool conjugate;
};

enum {
    XS_SLICE_STEPS = (1 << 30) - 1,
    XS_SLICE_LENGTHWISE = 1 << 30, /* SORTED: the slice is one row, and counts its entries. */
    XS_SLICE_OVERHANGS = 1 << 30,  /* DIAGONALS: some step reaches outside x. */
};

/* Slices, whose steps follow one another in `indices`, `values` and `masks`. */
struct xs_spmv_slices {
    enum xs_packing packing;
    bool short_indices; /* uint16, not int32. */
    int32_t rows, count;
    int64_t long_row;
    const int32_t *slices; /* Each one's steps and flag. */
    const void *indices, *values;
    const int32_t *positions; /* Unless NULL, `values` are the matrix's, and each lane's is here. */
    uintptr_t ahead;          /* With positions: values to prefetch, a step's worth at each step. */
    const uint16_t *masks;    /* A bit for each lane that is not padding. */
    const uint16_t *ranks;    /* SORTED: where each row's sum comes among the slices' sums. */
};

/* Rows [first_row, first_row + rows) of BSR, bitmap blocks, ELL or DIA. See xishu/formats.h. */
struct xs_spmv_native {
    int64_t first_row, rows, cols;
    int64_t block_rows, block_cols, count;
    bool blocks_by_column;
    struct xs_indices outer, inner;
    const uint64_t *masks;
    const void *values; /* For bitmap blocks, from the first row's on. */
};

typedef void xs_spmv_native_kernel(const struct xs_spmv_native *a, const void *x, void *out);

struct xs_spmv_kernels {
    /* out[i] = values[i * stride], as sums. */
    void (*widen)(const void *values, int64_t stride, int64_t count, void *out);

    void (*rows)(const struct xs_spmv_rows *a, const void *x, void *out);

    /* The rest are NULL for complex types. `spare` has room for rows + XS_MAX_SLICE_ROWS sums. */
    void (*slices)(const struct xs_spmv_slices *a, const void *x, void *spare, void *out);
    xs_spmv_native_kernel *bsr, *bitmap, *ell, *dia;
};

extern const struct xs_spmv_kernels *const xs_spmv_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
