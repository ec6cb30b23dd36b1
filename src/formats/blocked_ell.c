#include "formats/blocked_ell.h"

#include "runtime/memory.h"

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

xishu_status xs_fill_blocked_ell(const struct xs_sparse *a, const xishu_dense *from)
{
    if (a->count == 0)
        return XISHU_OK;
    /* Duplicates add up, so only the first of a row's blocks with one column may hold its elements.
     */
    int64_t *rows_filled =
        xs_alloc_zeroed(xs_ceil_div(a->cols, a->block_cols), sizeof *rows_filled);
    if (!rows_filled)
        return XISHU_ERROR_MEMORY;
    const xishu_dense values = xishu_row_major(a->values, a->type, 1, a->nnz);
    xs_dense_clear(&values);
    for (int64_t b = 0; b < a->count; b++) {
        const struct xs_ell_block block = xs_ell_block_at(a, b);
        if (block.cols == 0 || rows_filled[block.col / a->block_cols] > block.row)
            continue;
        rows_filled[block.col / a->block_cols] = block.row + block.rows;
        const xishu_dense part = xs_dense_part(from, block.row, block.col, block.rows, block.cols);
        xs_dense_copy(&part, &(xishu_dense){xs_dense_at(&values, 0, block.position), a->type,
                                            block.rows, block.cols, block.pitch, 1});
    }
    xs_free(rows_filled);
    return XISHU_OK;
}
