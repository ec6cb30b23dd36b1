#include "formats/convert/densify.h"

#include <stdlib.h>

#include "formats/convert/canonical.h"
#include "formats/values.h"
#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

struct transfer {
    xishu_dense dense;
    struct xs_sparse sparse;
    int64_t *offsets;
    void (*do_row)(const struct transfer *t, int64_t i);
};

static void do_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct transfer *t = context;
    (void)worker;
    for (int64_t i = lo; i < hi; i++)
        t->do_row(t, i);
}

static void for_each_row(struct transfer t, int threads)
{
    xs_cancellable_ranges(threads, t.dense.rows, 1 + (double)t.dense.cols / 4, do_rows, &t);
}

static bool runs_down_columns(const xishu_dense *d)
{
    return d->rows > 1 && d->cols > 1 && llabs(d->row_stride) < llabs(d->col_stride);
}

/* ---- To dense ---- */

static void spread_row(const struct transfer *t, int64_t i)
{
    const struct xs_sparse a = t->sparse;
    const int64_t size = xs_size_of(a.type), stride = t->dense.col_stride;
    const xishu_dense row = {xs_dense_at(&t->dense, i, 0), a.type, 1, a.cols, 0, stride};
    xs_dense_clear(&row);
    for (int64_t p = xs_index(a.outer, i), end = xs_index(a.outer, i + 1); p < end; p++)
        xs_copy_value(row.data, xs_index(a.inner, p) * stride, a.values, p, size);
}

/* Duplicates are summed first, so that they round once, and fail before anything is written. */
xishu_status xs_sparse_to_dense(const struct xs_sparse *a, const xishu_dense *out, int threads)
{
    if (xs_dense_is_empty(out))
        return XISHU_OK;
    const bool by_column = runs_down_columns(out);
    const bool ready = a->format == (by_column ? XISHU_FORMAT_CSC : XISHU_FORMAT_CSR) &&
                       a->outer.data && xs_order_of(a, threads) == XS_CANONICAL;
    struct xs_sparse lines = *a;
    if (!ready)
        XS_TRY((by_column ? xs_sorted_csc : xs_sorted_csr)(a, true, threads, &lines));
    for_each_row((struct transfer){by_column ? xs_dense_transposed(*out) : *out,
                                   by_column ? xs_sparse_transposed(lines) : lines, NULL,
                                   spread_row},
                 threads);
    if (!ready)
        xs_sparse_free(&lines);
    return xs_cancellation();
}

/* ---- From dense ---- */

INLINE int64_t count_row_as(const xishu_dense *d, int64_t i, int64_t size, int64_t stride)
{
    const uint64_t magnitude = xs_magnitude_bits(d->type);
    const void *row = xs_dense_at(d, i, 0);
    int64_t count = 0;
    for (int64_t j = 0; j < d->cols; j++)
        count += !xs_is_zero(row, j * stride, size, magnitude);
    return count;
}

static void count_row(const struct transfer *t, int64_t i)
{
    const xishu_dense *d = &t->dense;
    const int64_t size = xs_size_of(d->type);
    t->offsets[i + 1] = d->cols == 0 ? 0
                        : size == 4  ? count_row_as(d, i, 4, d->col_stride)
                                     : count_row_as(d, i, size, d->col_stride);
}

int64_t *xs_count_non_zeros(const xishu_dense *d, int threads)
{
    int64_t *offsets = xs_alloc(d->rows + 1, sizeof *offsets);
    if (!offsets)
        return NULL;
    for_each_row((struct transfer){.dense = *d, .offsets = offsets, .do_row = count_row}, threads);
    if (xs_cancellation() != XISHU_OK) {
        xs_free(offsets);
        return NULL;
    }
    offsets[0] = 0;
    for (int64_t i = 0; i < d->rows; i++)
        offsets[i + 1] += offsets[i];
    return offsets;
}

/* Every element is written, and the next overwrites it if it is zero: there is no branch to miss.
 */
INLINE void collect_row_as(const struct transfer *t, int64_t i, int64_t size, bool wide)
{
    const struct xs_sparse a = t->sparse;
    const uint64_t magnitude = xs_magnitude_bits(a.type);
    const int64_t stride = t->dense.col_stride, end = t->offsets[i + 1];
    const void *row = xs_dense_at(&t->dense, i, 0);
    for (int64_t p = t->offsets[i], j = 0; p < end && j < a.cols; j++) {
        xs_set_index((void *)a.inner.data, wide, p, j + a.inner.base);
        xs_copy_value(a.values, p, row, j * stride, size);
        p += !xs_is_zero(row, j * stride, size, magnitude);
    }
}

static void collect_row(const struct transfer *t, int64_t i)
{
    const struct xs_sparse *a = &t->sparse;
    if (t->offsets[i] == t->offsets[i + 1])
        return;
    if (xs_size_of(a->type) == 4 && !a->inner.wide)
        collect_row_as(t, i, 4, false);
    else
        collect_row_as(t, i, xs_size_of(a->type), a->inner.wide);
    for (int64_t p = t->offsets[i]; a->format == XISHU_FORMAT_COO && p < t->offsets[i + 1]; p++)
        xs_set_index((void *)a->outer.data, a->outer.wide, p, i + a->outer.base);
}

void xs_collect_non_zeros(const xishu_dense *d, const int64_t *offsets, const struct xs_sparse *out,
                          int threads)
{
    for (int64_t i = 0; out->format == XISHU_FORMAT_CSR && out->outer.data && i <= d->rows; i++)
        xs_set_index((void *)out->outer.data, out->outer.wide, i, offsets[i] + out->outer.base);
    for_each_row((struct transfer){*d, *out, (int64_t *)offsets, collect_row}, threads);
}

xishu_status xs_dense_to_sparse(const xishu_dense *d, int threads, struct xs_sparse *out)
{
    /* An empty matrix may still have more rows than there is memory for. */
    const bool by_column = runs_down_columns(d) || d->cols == 0;
    const xishu_dense lines = by_column ? xs_dense_transposed(*d) : *d;
    int64_t *offsets = xs_count_non_zeros(&lines, threads);
    XS_TRY(xs_cancellation());
    if (!offsets)
        return XISHU_ERROR_MEMORY;
    const struct xs_sparse like = {.rows = lines.rows, .cols = lines.cols, .type = d->type};
    *out = xs_sparse_draft(XISHU_FORMAT_CSR, &like, offsets[lines.rows]);
    xishu_status status = xs_sparse_allocate(out, false);
    if (status == XISHU_OK) {
        xs_collect_non_zeros(&lines, offsets, out, threads);
        status = xs_cancellation();
    }
    if (status == XISHU_ERROR_CANCELLED)
        xs_sparse_free(out);
    xs_free(offsets);
    if (by_column)
        *out = xs_sparse_transposed(*out);
    out->transposed = false;
    return status;
}
