/* Storage formats: their arrays, conversions, the analyser, and editing. Include xishu.h. */
#ifndef XISHU_FORMATS_H
#define XISHU_FORMATS_H

#include "xishu/matrix.h"

XISHU_BEGIN_DECLS

/* "CSR", "bitmap" and so on. NULL for XISHU_FORMAT_AUTO and for what is not a format. */
XISHU_API const char *xishu_format_name(xishu_format format);

/* ---- Arrays ----
 *
 *            outer               inner            masks         values
 *   CSR      row offsets         columns                        one for each index
 *   CSC      column offsets      rows                           one for each index
 *   COO      rows                columns                        one for each index
 *   DOK      rows                columns                        as COO, without duplicates
 *   BSR      block row offsets   block columns                  block after block, whole
 *   BITMAP   block row offsets   block columns    one a block   one for each set bit
 *   ELL      slice offsets       columns, or -1                 one for each index
 *   DIA      column - row                         optional      diagonal after diagonal
 *
 * BSR     Blocks at the edge may reach past the matrix; what lies outside is padding.
 * BITMAP  A block has at most 64 elements. Bit i * block_cols + j stands for its element (i, j).
 * ELL     A slice has block_rows rows, even the last, and is column-major. -1 marks padding.
 * DIA     As in SciPy: each diagonal has nnz / outer_count values, and its j-th is in column j.
 *         What lies outside the matrix is padding. If there are masks, so is every values[p] whose
 *         bit p % 64 of masks[p / 64] is clear. */
typedef struct xishu_arrays {
    xishu_format format;
    int64_t rows, cols;
    const void *outer, *inner;
    const uint64_t *masks;
    const void *values;
    int64_t outer_count, inner_count, mask_count, nnz; /* The lengths of those four. */
    aclDataType outer_type, inner_type;                /* ACL_INT32 or ACL_INT64, if not empty. */
    aclDataType value_type;
    int64_t block_rows, block_cols; /* BSR and BITMAP; ELL has block_rows. Otherwise ignored. */
    int col_major_blocks;           /* BSR. */
    int transposed;                 /* The matrix is the transpose of what all the above say. */
    int64_t reserved[4];            /* Zero. */
} xishu_arrays;

enum {
    /* Use the arrays in place. They must outlive the matrix and every matrix made from it. The
     * values may change between calls; the other arrays may not. */
    XISHU_ARRAYS_BORROW = 1,

    /* The matrix will be used once or twice: products that can do without a plan make none. */
    XISHU_ARRAYS_NO_PLANS = 2
};

/* Checks the arrays and, unless `flags` has XISHU_ARRAYS_BORROW, copies them. */
XISHU_API xishu_status xishu_matrix_from_arrays(const xishu_arrays *arrays, unsigned flags,
                                                xishu_matrix **out);

/* The matrix's own arrays, valid while it lives and is not edited. `transposed` is set only for
 * the transpose of a BSR, BITMAP, ELL or DIA matrix. CSR or CSC without entries may have no
 * offsets, if it was given none. */
XISHU_API xishu_status xishu_matrix_arrays(const xishu_matrix *matrix, xishu_arrays *out);

/* ---- Conversions ---- */

/* NULL, or a field of 0, gives the default. */
typedef struct xishu_format_options {
    /* BSR: the analyser's choice. BITMAP: 8 x 8. One alone gives a square. For ELL, block_rows is
     * the height of a slice: 16, and anything from the matrix's rows up gives plain ELL. */
    int64_t block_rows, block_cols;

    /* A larger result is refused beforehand, with XISHU_ERROR_VALUE and its size. The default is
     * 256 MiB or ten times the source's size, whichever is more. */
    int64_t max_bytes;
    int64_t reserved[4]; /* Zero. */
} xishu_format_options;

/* A copy in `format`, with its entries sorted and duplicates summed. Stored zeros stay, and those
 * that BSR adds to fill its blocks are entries too. XISHU_FORMAT_AUTO never adds an entry. */
XISHU_API xishu_status xishu_matrix_convert(const xishu_matrix *matrix, xishu_format format,
                                            const xishu_format_options *options,
                                            xishu_matrix **out);

/* The elements that are not zero. -0.0 is zero. */
XISHU_API xishu_status xishu_matrix_from_dense(const xishu_dense *dense, xishu_format format,
                                               const xishu_format_options *options,
                                               xishu_matrix **out);

/* Copies in the same format and block shape. `sort` orders by row and then column (CSC: the other
 * way), and keeps duplicates in their order where the format can hold them. `sum_duplicates` also
 * sorts. `drop_zeros` keeps the order of CSR, CSC and COO, and of BSR drops only whole blocks. */
XISHU_API xishu_status xishu_matrix_sort(const xishu_matrix *matrix, xishu_matrix **out);
XISHU_API xishu_status xishu_matrix_sum_duplicates(const xishu_matrix *matrix, xishu_matrix **out);
XISHU_API xishu_status xishu_matrix_drop_zeros(const xishu_matrix *matrix, xishu_matrix **out);

/* ---- The analyser ---- */

typedef struct xishu_estimate {
    xishu_format format;
    int refused;                    /* Whether the conversion would be, by default. */
    int64_t block_rows, block_cols; /* As in xishu_format_options; 0 where they mean nothing. */
    double bytes;
    double speed; /* Of SpMV straight from these arrays, where CSR's is 1. */
    int64_t reserved[2];
} xishu_estimate;

typedef struct xishu_analysis {
    int count;
    xishu_estimate estimates[16]; /* One for each format. */
    int advice;                   /* The estimate that XISHU_FORMAT_AUTO follows. */

    /* What SpMV's planner repacks CSR, CSC or COO with constant values into, slice by slice: ELL
     * with its rows sorted by length, DIA, BSR, or CSR if it does not. */
    xishu_estimate plan;
    int64_t reserved[4];
} xishu_analysis;

/* Estimates from the pattern, the value type and this processor. Nothing is timed. */
XISHU_API xishu_status xishu_matrix_analyse(const xishu_matrix *matrix, xishu_analysis *out);

/* ---- Single elements ----
 *
 * `value` points to one value of the matrix's type. Each takes constant time for DOK, on average.
 * Editing needs DOK and that no other thread is using the matrix. It may reorder the entries, and
 * never changes a matrix that was made from this one, or a borrowed array. */

/* For any format. Gives zero if nothing is stored there, which `stored` tells unless NULL. */
XISHU_API xishu_status xishu_matrix_get(const xishu_matrix *matrix, int64_t row, int64_t col,
                                        void *value, int *stored);

/* Setting zero stores a zero. Deleting what is not stored does nothing. */
XISHU_API xishu_status xishu_matrix_set(xishu_matrix *matrix, int64_t row, int64_t col,
                                        const void *value);
XISHU_API xishu_status xishu_matrix_delete(xishu_matrix *matrix, int64_t row, int64_t col);

XISHU_END_DECLS

#endif
