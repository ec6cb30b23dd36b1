#include "formats/blocked_ell.h"

xishu_status xs_shape_blocked_ell(struct xs_sparse *a, int64_t block_size, int64_t ell_cols)
{
    XS_TRY(xs_check_count(a->rows, "rows"));
    XS_TRY(xs_check_count(ell_cols, "ellCols"));
    XS_TRY(xs_check_block_shape(XISHU_FORMAT_BSR, block_size, block_size));
    if (ell_cols % block_size != 0)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "ellCols is %" PRId64 ", which is no multiple of blockSize, %" PRId64,
                       ell_cols, block_size);
    if (ell_cols > 0 && a->rows > XS_MAX_COUNT / ell_cols)
        return XS_FAIL(XISHU_ERROR_VALUE, "ellCols is %" PRId64 ", which makes over 2^48 elements",
                       ell_cols);
    a->block_rows = a->block_cols = block_size;
    a->nnz = a->rows * ell_cols;
    a->count = xs_ceil_div(a->rows, block_size) * (ell_cols / block_size);
    return XISHU_OK;
}

struct xs_ell_block xs_ell_block_at(const struct xs_sparse *a, int64_t b)
{
    const int64_t side = a->block_rows, pitch = a->nnz / a->rows, across = pitch / side;
    const int64_t row = b / across * side, index = xs_index(a->inner, b), col = index * side;
    return (struct xs_ell_block){.row = row,
                                 .col = col,
                                 .rows = xs_min(side, a->rows - row),
                                 .cols = xs_is_padding(index) ? 0 : xs_min(side, a->cols - col),
                                 .position = row * pitch + b % across * side,
                                 .pitch = pitch};
}

/* Duplicates add up, so only the first of the blocks with one column may hold its elements. */
static bool repeats_a_column(const struct xs_sparse *a, int64_t first, int64_t b)
{
    for (int64_t earlier = first; earlier < b; earlier++)
        if (xs_index(a->inner, earlier) == xs_index(a->inner, b))
            return true;
    return false;
}

void xs_fill_blocked_ell(const struct xs_sparse *a, const xishu_dense *from)
{
    const xishu_dense values = xishu_row_major(a->values, a->type, 1, a->nnz);
    xs_dense_clear(&values);
    int64_t first = 0, highest = -1;
    for (int64_t b = 0; b < a->count; b++) {
        const struct xs_ell_block block = xs_ell_block_at(a, b);
        if (block.position % block.pitch == 0)
            first = b, highest = -1;
        if (block.cols == 0 || (block.col <= highest && repeats_a_column(a, first, b)))
            continue;
        highest = xs_max(highest, block.col);
        const xishu_dense part = xs_dense_part(from, block.row, block.col, block.rows, block.cols);
        xs_dense_copy(&part, &(xishu_dense){xs_dense_at(&values, 0, block.position), a->type,
                                            block.rows, block.cols, block.pitch, 1});
    }
}
