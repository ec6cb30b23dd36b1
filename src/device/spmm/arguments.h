/* What the host and the kernels of SpMM and SpMV agree on. */
#ifndef XS_DEVICE_SPMM_ARGUMENTS_H
#define XS_DEVICE_SPMM_ARGUMENTS_H

enum {
    XS_SPMM_ITEMS = 128,
    XS_STAGED_PER_ITEM = 8, /* Entries in local memory. */
    XS_LONGEST_PIECE = 256,
    XS_PIECE_WINDOW = 1024, /* A multiple of XS_SPMM_ITEMS. */
};

/* The packets of a row of B that an item of SpMM takes. With two, each staged entry serves at least
 * eight sums in every type but fp64, and two loads are in flight. */
#define XS_PACKETS_PER_ITEM(is_fp32) ((is_fp32) ? 2 : 1)

/* A row, or part of a long one. In each window of the plan's pieces, the longest come first. */
struct xs_piece {
    int32_t row, start, count;
    int32_t slot; /* Where a part leaves its sums. Negative for a whole row. */
} __attribute__((aligned(16)));

/* A long row. Its parts have consecutive slots. */
struct xs_split {
    int32_t row, first_slot, slots;
};

struct xs_spmm_arguments {
    int64_t pieces, splits, k, n;
    int64_t team_shift;
    int64_t has_sources; /* Otherwise entry p's value is values[p]. */
    int64_t b_row_stride, b_col_stride;
    int64_t b_aligned_cols; /* Whole packets within these columns can be loaded at once. */
    int64_t c_row_stride, c_col_stride, c_is_aligned;
    int64_t slot_pitch; /* A compensated slot has its corrections in its second half. */
    int64_t alpha, beta;
};

#endif
