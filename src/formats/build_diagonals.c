/* DIA. */
#include <stdlib.h>

#include "formats/builders.h"
#include "formats/canonical.h"
#include "formats/values.h"
#include "runtime/memory.h"

/* These leave the distinct diagonals, in order, at the front of `offsets`. */

static xishu_status mark_diagonals(const struct xs_sparse *csr, int64_t *offsets, int64_t *count)
{
    bool *used = xs_alloc_zeroed(csr->rows + csr->cols, sizeof *used);
    if (!used)
        return XISHU_ERROR_MEMORY;
    for (int64_t i = 0, p = 0; i < csr->rows; i++)
        for (const int64_t end = xs_index(csr->outer, i + 1); p < end; p++)
            used[xs_index(csr->inner, p) - i + csr->rows] = true;
    for (int64_t d = 0; d < csr->rows + csr->cols; d++)
        if (used[d])
            offsets[(*count)++] = d - csr->rows;
    xs_free(used);
    return XISHU_OK;
}

static int compare_offsets(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static xishu_status sort_diagonals(const struct xs_sparse *csr, int64_t *offsets, int64_t *count)
{
    for (int64_t i = 0, p = 0; i < csr->rows; i++)
        for (const int64_t end = xs_index(csr->outer, i + 1); p < end; p++)
            offsets[p] = xs_index(csr->inner, p) - i;
    qsort(offsets, (size_t)csr->nnz, sizeof *offsets, compare_offsets);
    for (int64_t p = 0; p < csr->nnz; p++)
        if (p == 0 || offsets[p] != offsets[*count - 1])
            offsets[(*count)++] = offsets[p];
    return XISHU_OK;
}

xishu_status xs_find_diagonals(const struct xs_sparse *csr, struct xs_census *out,
                               int64_t **offsets)
{
    int64_t count = 0, *found = xs_alloc(xs_min(csr->nnz, csr->rows + csr->cols), sizeof *found);
    const xishu_status status = !found ? XISHU_ERROR_MEMORY
                                : xs_is_hypersparse(csr->cols, csr->nnz + csr->rows)
                                    ? sort_diagonals(csr, found, &count)
                                    : mark_diagonals(csr, found, &count);
    *out = (struct xs_census){(double)count, (double)count * (double)csr->cols};
    if (offsets && status == XISHU_OK)
        *offsets = found;
    else
        xs_free(found);
    return status;
}

void xs_fill_diagonals(const struct xs_sparse *csr, const int64_t *offsets, struct xs_sparse *out)
{
    const int64_t size = xs_size_of(csr->type);
    const struct xs_indices diagonals = {offsets, true, 0};
    uint64_t *masks = (uint64_t *)out->masks;
    int64_t inside = 0;
    for (int64_t d = 0; d < out->count; d++) {
        xs_set_index((void *)out->outer.data, out->outer.wide, d, offsets[d]);
        inside += xs_min(csr->cols, csr->rows + offsets[d]) - xs_max(0, offsets[d]);
    }
    memset((void *)out->values, 0, (size_t)(out->nnz * size));

    for (int64_t i = 0, p = 0; i < csr->rows; i++)
        for (int64_t end = xs_index(csr->outer, i + 1), d = 0; p < end; p++, d++) {
            const int64_t col = xs_index(csr->inner, p);
            if (offsets[d] != col - i)
                d = xs_line_of(diagonals, out->count, col - i);
            const int64_t slot = d * out->block_cols + col;
            xs_copy_value(out->values, slot, csr->values, p, size);
            masks[slot / 64] |= (uint64_t)1 << slot % 64;
        }
    if (inside == csr->nnz) {
        xs_free(out->masks);
        out->masks = NULL;
    }
}
