/* The validation of every format. */
#include "formats/blocked_ell.h"
#include "formats/index_checks.h"
#include "formats/sparse.h"

static xishu_status check_block_side(int64_t side, int64_t most, const char *name)
{
    if (side >= 1 && side <= most)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is %" PRId64 "; it must be from 1 to %" PRId64, name,
                   side, most);
}

xishu_status xs_check_block_shape(xishu_format format, int64_t rows, int64_t cols)
{
    if (format == XISHU_FORMAT_ELL)
        return check_block_side(rows, XS_MAX_COUNT, "the height of a slice");
    if (format != XISHU_FORMAT_BSR && format != XISHU_FORMAT_BITMAP)
        return XISHU_OK;
    XS_TRY(check_block_side(rows, 1 << 24, "the height of a block"));
    XS_TRY(check_block_side(cols, 1 << 24, "the width of a block"));
    if (format == XISHU_FORMAT_BITMAP && rows * cols > 64)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "blocks are %" PRId64 " x %" PRId64 ", but a mask has only 64 bits", rows,
                       cols);
    return XISHU_OK;
}

static xishu_status check_value_count(const struct xs_sparse *a, int64_t each, const char *units)
{
    int64_t total;
    if (!__builtin_mul_overflow(a->count, each, &total) && total == a->nnz)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "there are %" PRId64 " values, but %" PRId64 " %s of %" PRId64 " each", a->nnz,
                   a->count, units, each);
}

xishu_status xs_check_sparse_shape(const struct xs_sparse *a)
{
    XS_TRY(xs_check_count(a->rows, "rows"));
    XS_TRY(xs_check_count(a->cols, "cols"));
    XS_TRY(xs_check_count(a->nnz, "nnz"));
    XS_TRY(xs_check_count(a->count, "the number of blocks or diagonals"));
    XS_TRY(xs_check_type(a->type, "the sparse matrix"));
    XS_TRY(xs_check_block_shape(a->format, a->block_rows, a->block_cols));
    if (a->format == XISHU_FORMAT_DIA)
        return check_value_count(a, a->block_cols, "diagonals");
    if (a->format == XISHU_FORMAT_BSR)
        XS_TRY(check_value_count(a, a->block_rows * a->block_cols, "blocks"));

    const int64_t indices = xs_sparse_inner_count(a);
    if (indices > 0 && (a->rows == 0 || a->cols == 0))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "nnz is %" PRId64 ", but the matrix is %" PRId64 " x %" PRId64, indices,
                       a->rows, a->cols);
    if (a->format != XISHU_FORMAT_COO && !a->outer.wide && indices + a->outer.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "nnz is %" PRId64 ", which needs 64-bit offsets",
                       indices);
    return XISHU_OK;
}

xishu_status xs_check_sparse_arrays(const struct xs_sparse *a,
                                    struct xs_span spans[XS_SPARSE_ARRAYS])
{
    const int64_t alignments[] = {[XS_OUTER] = xs_index_size(a->outer.wide),
                                  [XS_INNER] = xs_index_size(a->inner.wide),
                                  [XS_VALUES] = xs_types[a->type].alignment,
                                  [XS_MASKS] = sizeof *a->masks};
    xs_sparse_spans(a, spans);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++)
        XS_TRY(xs_check_array(spans[i], alignments[i]));
    return XISHU_OK;
}

static xishu_status check_diagonals(const struct xs_sparse *a)
{
    for (int64_t d = 0; d < a->count; d++) {
        const int64_t offset = xs_index(a->outer, d);
        if (offset < -XS_MAX_COUNT || offset > XS_MAX_COUNT)
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "diagonals[%" PRId64 "] is %" PRId64 ", outside [-2^48, 2^48]", d,
                           offset);
    }
    return XISHU_OK;
}

/* Each of colInd[lo:hi] is padding, or a column below `limit`. */
static xishu_status check_padded(struct xs_indices x, int64_t lo, int64_t hi, int64_t limit)
{
    for (int64_t p = lo; p < hi; p++) {
        const int64_t stored = xs_stored_index(x, p);
        if (LIKELY(stored == -1 || (stored >= x.base && stored < limit + x.base)))
            continue;
        if (limit == 0)
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "colInd[%" PRId64 "] is %" PRId64 "; below the last row it must be -1",
                           p, stored);
        return XS_FAIL(XISHU_ERROR_INDEX,
                       "colInd[%" PRId64 "] is %" PRId64 ", neither -1 nor in [%d, %" PRId64 ")", p,
                       stored, x.base, limit + x.base);
    }
    return XISHU_OK;
}

static xishu_status check_slices(const struct xs_sparse *a)
{
    const int64_t slices = xs_sparse_lines(a), height = a->block_rows;
    for (int64_t s = 1; s <= slices; s++)
        if (xs_index(a->outer, s) % height != 0)
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "sliceOffsets[%" PRId64 "] is %" PRId64
                           ", which leaves a slice that is no multiple of its %" PRId64 " rows",
                           s, xs_stored_index(a->outer, s), height);
    XS_TRY(check_padded(a->inner, 0, a->nnz, a->cols));
    const int64_t last_rows = a->rows - (slices - 1) * height;
    for (int64_t p = xs_index(a->outer, slices - 1); p < a->nnz; p += height)
        XS_TRY(check_padded(a->inner, p + last_rows, p + height, 0));
    return XISHU_OK;
}

/* The bits of a block's first `rows` and `cols`. */
static uint64_t corner_mask(const struct xs_sparse *a, int64_t rows, int64_t cols)
{
    uint64_t mask = 0;
    for (int64_t i = 0; i < rows; i++)
        mask |= UINT64_MAX >> (64 - cols) << i * a->block_cols;
    return mask;
}

static xishu_status check_masks(const struct xs_sparse *a)
{
    const int64_t last_col = xs_ceil_div(a->cols, a->block_cols) - 1;
    int64_t bits = 0;
    for (int64_t line = 0, lines = a->count ? xs_sparse_lines(a) : 0; line < lines; line++) {
        const int64_t rows = xs_min(a->block_rows, a->rows - line * a->block_rows);
        const uint64_t inside = corner_mask(a, rows, a->block_cols);
        const uint64_t at_edge = corner_mask(a, rows, a->cols - last_col * a->block_cols);
        for (int64_t b = xs_index(a->outer, line); b < xs_index(a->outer, line + 1); b++) {
            if (a->masks[b] & ~(xs_index(a->inner, b) == last_col ? at_edge : inside))
                return XS_FAIL(XISHU_ERROR_INDEX,
                               "masks[%" PRId64 "] is %#" PRIx64
                               ", which has a bit outside its block or the matrix",
                               b, a->masks[b]);
            bits += xs_count_bits(a->masks[b]);
        }
    }
    if (bits != a->nnz)
        return XS_FAIL(XISHU_ERROR_INDEX,
                       "the masks have %" PRId64 " bits set, but there are %" PRId64 " values",
                       bits, a->nnz);
    return XISHU_OK;
}

xishu_status xs_check_sparse_indices(const struct xs_sparse *a, int threads)
{
    const struct xs_sparse stored = xs_sparse_as_stored(a);
    a = &stored;
    const int64_t count = xs_sparse_inner_count(a);
    struct xs_span spans[XS_SPARSE_ARRAYS];
    xs_sparse_spans(a, spans);
    if (a->format == XISHU_FORMAT_DIA)
        return check_diagonals(a);
    if (a->format == XS_FORMAT_BLOCKED_ELL)
        return check_padded(a->inner, 0, count, xs_ceil_div(a->cols, a->block_cols));
    if (a->format == XISHU_FORMAT_COO)
        XS_TRY(xs_check_indices(a->outer, count, a->rows, spans[XS_OUTER].name, threads));
    else
        XS_TRY(xs_check_offsets(a->outer, xs_sparse_outer_count(a), count, spans[XS_OUTER].name,
                                threads));
    if (a->format == XISHU_FORMAT_ELL)
        return count ? check_slices(a) : XISHU_OK;

    const int64_t limit = xs_has_blocks(a)                ? xs_ceil_div(a->cols, a->block_cols)
                          : a->format == XISHU_FORMAT_CSC ? a->rows
                                                          : a->cols;
    XS_TRY(xs_check_indices(a->inner, count, limit, spans[XS_INNER].name, threads));
    return a->format == XISHU_FORMAT_BITMAP ? check_masks(a) : XISHU_OK;
}
