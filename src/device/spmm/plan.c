#include "device/spmm/plan.h"

#include <string.h>

#include "device/spmm/arguments.h"
#include "runtime/memory.h"

/* One word, which the host remembers having written. */
struct counts {
    int32_t pieces, splits;
};

/* Offsets in bytes. The counts come first. */
struct layout {
    int64_t pieces, splits, columns, sources, end;
    bool has_columns, has_sources;
};

/* The kernels read the columns of plain CSR where they are. */
static struct layout lay_out(const struct xs_sparse *a)
{
    const int64_t most_splits = a->nnz / XS_LONGEST_PIECE, list = a->nnz * 4;
    struct layout l = {.pieces = XS_CACHE_LINE, .has_sources = a->format != XISHU_FORMAT_CSR};
    l.has_columns = l.has_sources || a->inner.wide || a->inner.base != 0;
    l.splits = l.pieces + (a->rows + most_splits) * (int64_t)sizeof(struct xs_piece);
    l.columns =
        l.splits + xs_round_up(most_splits * (int64_t)sizeof(struct xs_split), XS_CACHE_LINE);
    l.sources = l.columns + (l.has_columns ? list : 0);
    l.end = l.sources + (l.has_sources ? list : 0);
    return l;
}

int64_t xs_piece_plan_bytes(const struct xs_sparse *a)
{
    /* Always with room for both lists, so that a square matrix and its transpose need the same. */
    return lay_out(a).columns + 2 * a->nnz * 4;
}

/* A long row's parts are of equal length, so that none is a stub. */
static struct counts cut(const struct xs_rows *a, struct xs_piece *pieces, struct xs_split *splits)
{
    struct counts counts = {0, 0};
    int32_t slot = 0;
    for (int32_t i = 0; i < a->rows; i++) {
        const int64_t start = xs_index(a->offsets, i), length = xs_row_length(a, i);
        const int32_t parts = (int32_t)xs_max(xs_ceil_div(length, XS_LONGEST_PIECE), 1);
        if (parts > 1)
            splits[counts.splits++] = (struct xs_split){i, slot, parts};
        for (int64_t part = 0; part < parts; part++) {
            const int64_t lo = length * part / parts, hi = length * (part + 1) / parts;
            pieces[counts.pieces++] = (struct xs_piece){
                i, (int32_t)(start + lo), (int32_t)(hi - lo), parts > 1 ? slot++ : -1};
        }
    }
    return counts;
}

/* Teams of one work-group then finish together. Sorting only a window, and stably, keeps rows near
 * the neighbours with which they share rows of B. */
static void bin_by_length(struct xs_piece *window, int64_t count)
{
    struct xs_piece unsorted[XS_PIECE_WINDOW];
    int next[XS_LONGEST_PIECE + 2] = {0};
    memcpy(unsorted, window, (size_t)count * sizeof *window);
    for (int64_t i = 0; i < count; i++)
        next[XS_LONGEST_PIECE - unsorted[i].count + 1]++;
    for (int bin = 0; bin < XS_LONGEST_PIECE; bin++)
        next[bin + 1] += next[bin];
    for (int64_t i = 0; i < count; i++)
        window[next[XS_LONGEST_PIECE - unsorted[i].count]++] = unsorted[i];
}

static xishu_status upload(const struct xs_rows *rows, struct layout l, void *memory)
{
    char *draft = xs_alloc_zeroed(1, (size_t)l.end);
    if (!draft)
        return XISHU_ERROR_MEMORY;
    struct xs_piece *pieces = xs_at(draft, l.pieces);
    const struct counts counts = cut(rows, pieces, xs_at(draft, l.splits));
    for (int64_t first = 0; first < counts.pieces; first += XS_PIECE_WINDOW)
        bin_by_length(pieces + first, xs_min(counts.pieces - first, XS_PIECE_WINDOW));
    for (int64_t p = 0; l.has_columns && p < rows->nnz; p++)
        xs_set_index(draft + l.columns, false, p, xs_index(rows->columns, p));
    for (int64_t p = 0; l.has_sources && p < rows->nnz; p++)
        xs_set_index(draft + l.sources, false, p, xs_source_of(rows, p));

    const xishu_status status = xs_device_copy(memory, draft, (size_t)l.end);
    xs_free(draft);
    return status == XISHU_OK ? xs_device_copy(memory, &counts, sizeof counts) : status;
}

xishu_status xs_write_piece_plan(const struct xs_sparse *a, void *memory)
{
    const struct layout l = lay_out(a);
    struct xs_rows rows;
    XS_TRY(xs_fetch_rows(a, l.has_columns, &rows));
    const xishu_status status = upload(&rows, l, memory);
    xs_rows_free(&rows);
    return status;
}

xishu_status xs_read_piece_plan(const struct xs_sparse *a, const void *memory,
                                struct xs_piece_plan *plan)
{
    const struct layout l = lay_out(a);
    const struct xs_place start = xs_input_at(memory);
    struct counts counts;
    XS_TRY(xs_device_copy(&counts, memory, sizeof counts));
    *plan = (struct xs_piece_plan){
        counts.pieces,
        counts.splits,
        counts.pieces - (a->rows - counts.splits),
        xs_place_after(start, l.pieces),
        xs_place_after(start, l.splits),
        l.has_columns ? xs_place_after(start, l.columns) : xs_input_at(a->inner.data),
        l.has_sources ? xs_place_after(start, l.sources) : (struct xs_place){0}};
    return XISHU_OK;
}
