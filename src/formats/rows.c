#include "formats/rows.h"

#include <string.h>

#include "runtime/memory.h"
#include "runtime/scratch.h"

/* A counting sort of the entries by row. `wide` is a constant. */
INLINE void sort_by_row(const struct xs_sparse *a, void *offsets, void *columns, void *source,
                        bool wide)
{
    const struct xs_indices row_of = a->format == XISHU_FORMAT_COO ? a->outer : a->inner;
    const struct xs_indices cursors = {offsets, wide, 0};

    /* Row i's cursor is kept at i + 1, so that it ends as the next row's offset. */
    memset(offsets, 0, (size_t)((a->rows + 2) * xs_index_size(wide)));
    for (int64_t p = 0; p < a->nnz; p++) {
        const int64_t slot = xs_index(row_of, p) + 2;
        xs_set_index(offsets, wide, slot, xs_index(cursors, slot) + 1);
    }
    for (int64_t i = 2; i <= a->rows; i++)
        xs_set_index(offsets, wide, i, xs_index(cursors, i) + xs_index(cursors, i - 1));

    for (int64_t p = 0, col = 0; p < a->nnz; p++) {
        if (a->format == XISHU_FORMAT_COO)
            col = xs_index(a->inner, p);
        else
            while (p >= xs_index(a->outer, col + 1))
                col++;
        const int64_t slot = xs_index(row_of, p) + 1, entry = xs_index(cursors, slot);
        xs_set_index(offsets, wide, slot, entry + 1);
        xs_set_index(columns, wide, entry, col);
        xs_set_index(source, wide, entry, p);
    }
}

xishu_status xs_rows_of(const struct xs_sparse *a, struct xs_rows *out)
{
    *out = (struct xs_rows){.rows = a->rows, .cols = a->cols, .nnz = a->nnz};
    if (xs_is_stored_by_rows(a)) {
        *out = xs_rows_in_place(a);
        return XISHU_OK;
    }

    const bool wide = a->nnz > INT32_MAX || a->cols > INT32_MAX;
    int64_t bytes = 0;
    const int64_t offsets_at = xs_place(&bytes, (a->rows + 2) * xs_index_size(wide));
    const int64_t columns_at = xs_place(&bytes, a->nnz * xs_index_size(wide));
    const int64_t source_at = xs_place(&bytes, a->nnz * xs_index_size(wide));
    char *storage = xs_alloc(bytes, 1);
    if (!storage)
        return XISHU_ERROR_MEMORY;

    if (wide)
        sort_by_row(a, storage + offsets_at, storage + columns_at, storage + source_at, true);
    else
        sort_by_row(a, storage + offsets_at, storage + columns_at, storage + source_at, false);
    out->offsets = (struct xs_indices){storage + offsets_at, wide, 0};
    out->columns = (struct xs_indices){storage + columns_at, wide, 0};
    out->source = (struct xs_indices){storage + source_at, wide, 0};
    out->storage = storage;
    return XISHU_OK;
}

void xs_rows_free(struct xs_rows *rows)
{
    xs_free(rows->storage);
    rows->storage = NULL;
}
