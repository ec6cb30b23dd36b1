/* Where each format keeps its entries. */
#include "formats/blocked_ell.h"
#include "formats/sparse.h"

struct visitor {
    xs_entry_visitor *visit;
    void *context;
    bool swapped; /* The arrays hold the transpose. */
};

INLINE xishu_status visit_entry(const struct visitor *v, int64_t i, int64_t j, int64_t position)
{
    return v->visit(v->context, v->swapped ? j : i, v->swapped ? i : j, position);
}

static xishu_status visit_plain(const struct xs_sparse *a, const struct visitor *v)
{
    for (int64_t p = 0, line = 0; p < a->nnz; p++) {
        if (a->format == XISHU_FORMAT_COO)
            line = xs_index(a->outer, p);
        else
            while (p >= xs_index(a->outer, line + 1))
                line++;
        XS_TRY(visit_entry(v, line, xs_index(a->inner, p), p));
    }
    return XISHU_OK;
}

static xishu_status visit_whole_block(const struct xs_sparse *a, const struct visitor *v,
                                      int64_t row, int64_t col, int64_t position)
{
    const int64_t rows = xs_min(a->block_rows, a->rows - row);
    const int64_t cols = xs_min(a->block_cols, a->cols - col);
    if (a->blocks_by_column)
        for (int64_t j = 0; j < cols; j++)
            for (int64_t i = 0; i < rows; i++)
                XS_TRY(visit_entry(v, row + i, col + j, position + j * a->block_rows + i));
    else
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < cols; j++)
                XS_TRY(visit_entry(v, row + i, col + j, position + i * a->block_cols + j));
    return XISHU_OK;
}

static xishu_status visit_blocks(const struct xs_sparse *a, const struct visitor *v)
{
    for (int64_t b = 0, line = 0, position = 0; b < a->count; b++) {
        while (b >= xs_index(a->outer, line + 1))
            line++;
        const int64_t row = line * a->block_rows, col = xs_index(a->inner, b) * a->block_cols;
        if (a->format == XISHU_FORMAT_BSR) {
            XS_TRY(visit_whole_block(a, v, row, col, b * a->block_rows * a->block_cols));
            continue;
        }
        for (uint64_t mask = a->masks[b]; mask; mask &= mask - 1) {
            const int bit = __builtin_ctzll(mask), width = (int)a->block_cols;
            XS_TRY(visit_entry(v, row + bit / width, col + bit % width, position++));
        }
    }
    return XISHU_OK;
}

static xishu_status visit_slices(const struct xs_sparse *a, const struct visitor *v)
{
    for (int64_t p = 0, slice = 0; p < a->nnz; p += a->block_rows) {
        while (p >= xs_index(a->outer, slice + 1))
            slice++;
        for (int64_t i = 0; i < a->block_rows; i++)
            if (!xs_is_padding(xs_index(a->inner, p + i)))
                XS_TRY(visit_entry(v, slice * a->block_rows + i, xs_index(a->inner, p + i), p + i));
    }
    return XISHU_OK;
}

static xishu_status visit_ell_blocks(const struct xs_sparse *a, const struct visitor *v)
{
    for (int64_t b = 0; b < a->count; b++) {
        const struct xs_ell_block block = xs_ell_block_at(a, b);
        for (int64_t i = 0; i < block.rows; i++)
            for (int64_t j = 0; j < block.cols; j++)
                XS_TRY(visit_entry(v, block.row + i, block.col + j,
                                   block.position + i * block.pitch + j));
    }
    return XISHU_OK;
}

static xishu_status visit_diagonals(const struct xs_sparse *a, const struct visitor *v)
{
    for (int64_t d = 0; d < a->count; d++) {
        const int64_t offset = xs_index(a->outer, d), first = d * a->block_cols;
        const int64_t end = xs_min(xs_min(a->block_cols, a->cols), a->rows + offset);
        for (int64_t j = xs_max(0, offset); j < end; j++)
            if (xs_is_present(a->masks, first + j))
                XS_TRY(visit_entry(v, j - offset, j, first + j));
    }
    return XISHU_OK;
}

xishu_status xs_sparse_visit(const struct xs_sparse *a, xs_entry_visitor *visit, void *context)
{
    const struct visitor v = {visit, context,
                              xs_is_plain(a) ? a->format == XISHU_FORMAT_CSC : a->transposed};
    const struct xs_sparse stored = xs_sparse_as_stored(a);
    if (a->format == XS_FORMAT_BLOCKED_ELL)
        return visit_ell_blocks(&stored, &v);
    switch (a->format) {
    case XISHU_FORMAT_BSR:
    case XISHU_FORMAT_BITMAP:
        return visit_blocks(&stored, &v);
    case XISHU_FORMAT_ELL:
        return visit_slices(&stored, &v);
    case XISHU_FORMAT_DIA:
        return visit_diagonals(&stored, &v);
    default:
        return visit_plain(a, &v);
    }
}

static xishu_status count_entry(void *count, int64_t row, int64_t col, int64_t position)
{
    (void)row, (void)col, (void)position;
    ++*(int64_t *)count;
    return XISHU_OK;
}

int64_t xs_count_entries(const struct xs_sparse *a)
{
    const struct xs_sparse s = xs_sparse_as_stored(a);
    if (xs_is_plain(a) || a->format == XISHU_FORMAT_BITMAP ||
        (a->format == XISHU_FORMAT_BSR && s.rows % s.block_rows == 0 && s.cols % s.block_cols == 0))
        return a->nnz;
    int64_t count = 0;
    xs_sparse_visit(a, count_entry, &count);
    return count;
}
