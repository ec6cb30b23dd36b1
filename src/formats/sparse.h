/* A view of a sparse matrix in any format, over borrowed arrays. */
#ifndef XS_FORMATS_SPARSE_H
#define XS_FORMATS_SPARSE_H

#include "formats/array.h"
#include "formats/indices.h"
#include "runtime/types.h"
#include "xishu/matrix.h"

/* xishu/formats.h describes each format's arrays. A DOK matrix's view is COO. */
struct xs_sparse {
    xishu_format format;
    int64_t rows, cols;
    int64_t nnz; /* The length of `values`, padding included. */
    struct xs_indices outer, inner;
    const void *values;
    aclDataType type;

    /* With respect to the matrix as its owner described it. A plain format swaps its arrays'
     * roles; any other's arrays, and the fields below, then describe the transpose. */
    bool transposed;

    bool blocks_by_column;          /* BSR: the order within a block. */
    int64_t block_rows, block_cols; /* ELL: the rows of a slice. DIA: the columns of a diagonal. */
    int64_t count;                  /* Blocks, or diagonals. */
    const uint64_t *masks;

    bool checked;  /* Its indices are known to be in range. */
    bool constant; /* Its values will not change, so a plan may copy them. */
    /* It may be the first of several, each this many elements after the last. A single matrix has
     * strides of 0, and a count of 0 or 1. */
    struct xs_batch {
        int64_t count, outer_stride, stride; /* `stride` is for `inner` and for the values. */
    } batch;
};

enum { XS_OUTER, XS_INNER, XS_VALUES, XS_MASKS, XS_SPARSE_ARRAYS };

/* NULL if it is not a format. */
const char *xs_format_name(xishu_format format);

/* CSR, CSC or COO: one index in `inner` for each value, and no padding. */
static inline bool xs_is_plain(const struct xs_sparse *a)
{
    return a->format <= XISHU_FORMAT_COO;
}

static inline bool xs_has_blocks(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_BSR || a->format == XISHU_FORMAT_BITMAP;
}

/* Baseline x86-64 has no instruction for this, and the builtin would be a call. */
static inline int xs_count_bits(uint64_t x)
{
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    return (int)(((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
}

/* An ELL index that stands for no entry: -1, or 0 where indices count from 1. */
static inline bool xs_is_padding(int64_t index)
{
    return index < 0;
}

/* Whether DIA's values[position], which lies inside the matrix, is an entry. */
static inline bool xs_is_present(const uint64_t *masks, int64_t position)
{
    return !masks || masks[position / 64] >> position % 64 & 1;
}

struct xs_sparse xs_sparse_transposed(struct xs_sparse a);

/* How many different matrices its batch has, and one of them. */
static inline int64_t xs_sparse_members(const struct xs_sparse *a)
{
    return a->batch.outer_stride || a->batch.stride ? a->batch.count : 1;
}

struct xs_sparse xs_sparse_member(const struct xs_sparse *a, int64_t i);

/* The matrix that the arrays describe. */
static inline struct xs_sparse xs_sparse_as_stored(const struct xs_sparse *a)
{
    return a->transposed && !xs_is_plain(a) ? xs_sparse_transposed(*a) : *a;
}

/* The rows, columns, block rows or slices that `outer` has offsets for; 0 for COO and DIA. */
int64_t xs_sparse_lines(const struct xs_sparse *a);

int64_t xs_sparse_outer_count(const struct xs_sparse *a);
int64_t xs_sparse_inner_count(const struct xs_sparse *a);
int64_t xs_sparse_mask_count(const struct xs_sparse *a);
/* From the first member to the last. */
void xs_sparse_spans(const struct xs_sparse *a, struct xs_span spans[XS_SPARSE_ARRAYS]);

/* The three checks, in the order that they need: the numbers, the pointers, and every index of
 * the first member. */
xishu_status xs_check_sparse_shape(const struct xs_sparse *a);
xishu_status xs_check_sparse_arrays(const struct xs_sparse *a,
                                    struct xs_span spans[XS_SPARSE_ARRAYS]);
xishu_status xs_check_sparse_indices(const struct xs_sparse *a, int threads);

/* The part of the first that concerns blocks and slices. */
xishu_status xs_check_block_shape(xishu_format format, int64_t rows, int64_t cols);

/* Calls `visit` for each entry of a checked matrix, in stored order, until one fails. `position`
 * is its place in `values`. Padding is skipped. */
typedef xishu_status xs_entry_visitor(void *context, int64_t row, int64_t col, int64_t position);
xishu_status xs_sparse_visit(const struct xs_sparse *a, xs_entry_visitor *visit, void *context);
int64_t xs_count_entries(const struct xs_sparse *a);

/* A view without arrays, whose indices are as wide as its numbers need. */
static inline struct xs_sparse xs_sparse_draft(xishu_format format, const struct xs_sparse *like,
                                               int64_t nnz)
{
    const struct xs_indices none = {.wide =
                                        xs_max(xs_max(like->rows, like->cols), nnz) > INT32_MAX};
    return (struct xs_sparse){.format = format,
                              .rows = like->rows,
                              .cols = like->cols,
                              .nnz = nnz,
                              .outer = none,
                              .inner = none,
                              .type = like->type};
}

/* Gives a view, whose numbers are set, arrays from xs_alloc, and cleared masks if asked. */
xishu_status xs_sparse_allocate(struct xs_sparse *a, bool with_masks);
xishu_status xs_sparse_copy(const struct xs_sparse *a, struct xs_sparse *out);
void xs_sparse_free(struct xs_sparse *a);

#endif
