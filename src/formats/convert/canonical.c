#include "formats/convert/canonical.h"

#include "formats/entries.h"
#include "formats/values.h"
#include "runtime/memory.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

/* ---- Copies that keep the order ---- */

static void copy_indices(struct xs_indices to, struct xs_indices from, int64_t lo, int64_t hi)
{
    if (to.wide)
        for (int64_t p = lo; p < hi; p++)
            ((int64_t *)to.data)[p] = xs_index(from, p);
    else
        xs_indices_tables[xs_isa()]->narrow(xs_indices_from(from, lo), hi - lo, 0,
                                            (int32_t *)to.data + lo);
}

/* Writes the offsets of the rows that start among COO's entries [lo, hi), or at `hi` if it ends. */
static void find_offsets(const struct xs_sparse *coo, struct xs_indices offsets, int64_t lo,
                         int64_t hi)
{
    void *out = (void *)offsets.data;
    const int64_t first = lo ? xs_index(coo->outer, lo - 1) + 1 : 0;
    const int64_t last = hi < coo->nnz ? xs_index(coo->outer, hi - 1) : coo->rows;

    /* A row's first entry is the last to write its offset. Empty rows take the next row's. */
    memset(xs_at(out, first * xs_index_size(offsets.wide)), 0xFF,
           (size_t)((last + 1 - first) * xs_index_size(offsets.wide)));
    while (lo < hi && xs_index(coo->outer, lo) < first)
        lo++;
    const struct xs_indices rows = coo->outer;
    for (int64_t p = hi - 1; p >= lo; p--)
        xs_set_index(out, offsets.wide, xs_index(rows, p), p);
    for (int64_t row = last, next = hi; row >= first; row--) {
        next = xs_index(offsets, row) < 0 ? next : xs_index(offsets, row);
        xs_set_index(out, offsets.wide, row, next);
    }
}

static void copy_range(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct xs_sparse *from = context, *to = from + 1;
    const int64_t size = xs_size_of(to->type);
    (void)worker;
    if (from->format == XISHU_FORMAT_COO)
        find_offsets(from, to->outer, lo, hi);
    copy_indices(to->inner, from->inner, lo, hi);
    memcpy(xs_at(to->values, lo * size), xs_at(from->values, lo * size),
           (size_t)((hi - lo) * size));
}

/* From CSR, or COO whose rows rise, or any matrix without values. */
static xishu_status copy_as_csr(const struct xs_sparse *a, int threads, struct xs_sparse *out)
{
    *out = xs_sparse_draft(XISHU_FORMAT_CSR, a, a->nnz);
    XS_TRY(xs_sparse_allocate(out, false));
    if (a->nnz == 0)
        memset((void *)out->outer.data, 0,
               (size_t)((a->rows + 1) * xs_index_size(out->outer.wide)));
    else if (a->format == XISHU_FORMAT_CSR)
        copy_indices(out->outer, a->outer, 0, a->rows + 1);
    const xishu_status status =
        xs_cancellable_ranges(threads, a->nnz, 0.5, copy_range, (struct xs_sparse[]){*a, *out});
    if (status != XISHU_OK)
        xs_sparse_free(out);
    return status;
}

/* Replaces owned CSR's offsets by a row for each entry. Frees it on failure. */
static xishu_status expand_rows(struct xs_sparse *a)
{
    void *rows = xs_alloc(a->nnz, xs_index_size(a->outer.wide));
    if (!rows) {
        xs_sparse_free(a);
        return XISHU_ERROR_MEMORY;
    }
    for (int64_t row = 0, p = 0; row < a->rows; row++)
        for (const int64_t end = xs_index(a->outer, row + 1); p < end; p++)
            xs_set_index(rows, a->outer.wide, p, row);
    xs_free(a->outer.data);
    a->outer.data = rows;
    a->format = XISHU_FORMAT_COO;
    return XISHU_OK;
}

/* ---- Sorts ---- */

static int compare_coordinates(const void *left, const void *right)
{
    const struct xs_coordinate *a = left, *b = right;
    const int64_t order = a->row != b->row   ? a->row - b->row
                          : a->col != b->col ? a->col - b->col
                                             : a->position - b->position;
    return (order > 0) - (order < 0);
}

/* To COO, for shapes that are too large to count over. */
static xishu_status sort_by_comparing(const struct xs_sparse *a, struct xs_sparse *out)
{
    struct xs_coordinate *list;
    *out = xs_sparse_draft(XISHU_FORMAT_COO, a, xs_count_entries(a));
    XS_TRY(xs_sorted_coordinates(a, compare_coordinates, &list));
    const xishu_status status = xs_sparse_allocate(out, false);
    for (int64_t p = 0; status == XISHU_OK && p < out->nnz; p++) {
        xs_set_index((void *)out->outer.data, out->outer.wide, p, list[p].row);
        xs_set_index((void *)out->inner.data, out->inner.wide, p, list[p].col);
        xs_copy_value(out->values, p, a->values, list[p].position, xs_size_of(a->type));
    }
    xs_free(list);
    return status;
}

/* By column and then by row: two counting sorts. */
static xishu_status sort_fully(const struct xs_sparse *a, int threads, struct xs_sparse *out)
{
    struct xs_sparse halfway;
    xishu_status status;
    if (xs_is_hypersparse(a->cols, a->nnz + a->rows)) {
        XS_TRY(sort_by_comparing(a, &halfway));
        status = copy_as_csr(&halfway, threads, out);
    } else {
        const struct xs_sparse transposed = xs_sparse_transposed(*a);
        XS_TRY(xs_regroup(&transposed, XS_CARRY_VALUES, threads, &halfway));
        halfway = xs_sparse_transposed(halfway);
        status = xs_regroup(&halfway, XS_CARRY_VALUES, threads, out);
    }
    xs_sparse_free(&halfway);
    return status;
}

/* `order` receives the result's, or XS_SORTED if that is all that is known. */
static xishu_status sort(const struct xs_sparse *a, int threads, struct xs_sparse *out,
                         enum xs_order *order)
{
    *order = XS_SORTED;
    if (a->nnz == 0)
        return copy_as_csr(a, threads, out);
    if (a->format == XISHU_FORMAT_CSC)
        return xs_regroup(a, XS_CARRY_VALUES, threads, out);
    if (xs_is_plain(a)) {
        const enum xs_order found = xs_order_of(a, threads);
        if (found != XS_UNSORTED) {
            *order = found;
            return copy_as_csr(a, threads, out);
        }
        const struct xs_sparse transposed = xs_sparse_transposed(*a);
        if (a->format == XISHU_FORMAT_CSR || xs_order_of(&transposed, threads) == XS_UNSORTED)
            return sort_fully(a, threads, out);
    }

    /* What is left usually meets each row's columns in order. */
    XS_TRY(xs_regroup(a, XS_CARRY_VALUES, threads, out));
    *order = xs_order_of(out, threads);
    if (*order != XS_UNSORTED)
        return XISHU_OK;
    *order = XS_SORTED;
    struct xs_sparse unsorted = *out;
    const xishu_status status = sort_fully(&unsorted, threads, out);
    xs_sparse_free(&unsorted);
    return status;
}

static xishu_status settle(struct xs_sparse *a, bool sum_duplicates, enum xs_order known,
                           int threads)
{
    if (!sum_duplicates || known == XS_CANONICAL || xs_order_of(a, threads) == XS_CANONICAL)
        return XISHU_OK;
    return xs_sum_neighbours(a, false);
}

xishu_status xs_sorted_csr(const struct xs_sparse *a, bool sum_duplicates, int threads,
                           struct xs_sparse *out)
{
    enum xs_order order;
    XS_TRY(sort(a, threads, out, &order));
    return settle(out, sum_duplicates, order, threads);
}

xishu_status xs_sorted_csc(const struct xs_sparse *a, bool sum_duplicates, int threads,
                           struct xs_sparse *out)
{
    const struct xs_sparse transposed = xs_sparse_transposed(*a);
    enum xs_order order;
    XS_TRY(sort(&transposed, threads, out, &order));
    *out = xs_sparse_transposed(*out);
    out->transposed = false;
    return settle(out, sum_duplicates, order, threads);
}

xishu_status xs_sorted_coo(const struct xs_sparse *a, bool sum_duplicates, int threads,
                           struct xs_sparse *out)
{
    if (xs_is_hypersparse(a->rows, a->nnz)) {
        XS_TRY(sort_by_comparing(a, out));
        return settle(out, sum_duplicates, XS_SORTED, threads);
    }
    XS_TRY(xs_sorted_csr(a, sum_duplicates, threads, out));
    return expand_rows(out);
}
