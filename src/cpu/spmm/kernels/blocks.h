/* The inner loops of SpMM for BSR and bitmap blocks, over a row-major B. */
#ifndef XS_CPU_SPMM_KERNELS_BLOCKS_H
#define XS_CPU_SPMM_KERNELS_BLOCKS_H

#include "formats/indices.h"
#include "runtime/types.h"

/* `rows` rows of one block row, which has `count` blocks. */
struct xs_block_line {
    int64_t rows, count;
    int64_t cols; /* The matrix's, where an edge block ends. */
    int64_t block_cols, block_area;
    struct xs_indices columns;
    const void *values;             /* BSR: of the first of the rows. */
    int64_t row_stride, col_stride; /* BSR: within a block. */
    const uint64_t *masks;
};

/* n columns of B, and the sums that their product with the rows is written to. */
struct xs_block_panel {
    int64_t n;
    const void *b;
    int64_t ldb;
    void *sums;
    int64_t ld_sums;
    int64_t depth; /* BSR: the rows of B to use at a time, so that they stay in L1. */
};

struct xs_bsr_spmm_kernels {
    void (*bsr)(const struct xs_block_line *a, const struct xs_block_panel *panel);

    /* For a whole block row. Returns the number of values that it has. */
    int64_t (*bitmap)(const struct xs_block_line *a, const struct xs_block_panel *panel);
};

extern const struct xs_bsr_spmm_kernels *const xs_bsr_spmm_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
