/* Any matrix's pattern, row by row: the form that every operator can fall back to. */
#ifndef XS_FORMATS_ROWS_H
#define XS_FORMATS_ROWS_H

#include "formats/sparse.h"

struct xs_rows {
    int64_t rows, cols, nnz; /* Padding is left out. */
    struct xs_indices offsets, columns;
    /* Where each entry's value is in the matrix's own values. No data: in the same place. */
    struct xs_indices source;

    /* What xs_rows_free releases: one block that holds the arrays, or each of them. */
    void *storage;
    bool owns_arrays;
};

/* Borrows a CSR matrix's arrays, and builds any other's in linear time. `a` is checked. Each row
 * keeps its entries in their stored order. */
xishu_status xs_rows_of(const struct xs_sparse *a, struct xs_rows *out);
xishu_status xs_rows_on_threads(const struct xs_sparse *a, int threads, struct xs_rows *out);
void xs_rows_free(struct xs_rows *rows);

/* Whether xs_rows_of would borrow. */
static inline bool xs_is_stored_by_rows(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_CSR && a->outer.data;
}

static inline struct xs_rows xs_rows_in_place(const struct xs_sparse *a)
{
    return (struct xs_rows){
        .rows = a->rows, .cols = a->cols, .nnz = a->nnz, .offsets = a->outer, .columns = a->inner};
}

static inline int64_t xs_row_length(const struct xs_rows *a, int64_t i)
{
    return xs_index(a->offsets, i + 1) - xs_index(a->offsets, i);
}

static inline int64_t xs_source_of(const struct xs_rows *a, int64_t entry)
{
    return a->source.data ? xs_index(a->source, entry) : entry;
}

#endif
