#include "cpu/table/compress.h"
#include "runtime/threads/cancel.h"

enum { ROWS_AHEAD = 12 };

struct scan {
    const struct xs_table_call *call;
    const struct xs_scanned_dense *x;
};

static void survey_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct scan *scan = context;
    const xishu_dense *rows = &scan->x->rows;
    (void)worker;
    scan->call->copy->survey(xs_row_of(rows, lo), rows->row_stride, hi - lo, rows->cols,
                             scan->x->found + lo);
}

/* The fewest non-zeros with which a row of the block [lo, hi) is stored dense. */
static int64_t dense_from(const struct xs_scanned_dense *x, const xishu_block_options *options,
                          int64_t lo, int64_t hi)
{
    const int64_t width = x->rows.cols, size = xs_size_of(x->rows.type), offset_bytes = 8;
    if (options->automatic)
        return xs_ceil_div(xs_max(width * size - offset_bytes, 0), size + xs_column_size(width));
    int64_t rows = 0, nonzeros = 0;
    for (int64_t id = lo; id < hi; id++) {
        rows += x->found[id].nonzeros != 0;
        nonzeros += x->found[id].nonzeros;
    }
    const bool dense =
        rows > 0 && (double)nonzeros / ((double)rows * (double)width) >= options->density_threshold;
    return dense ? 0 : INT64_MAX;
}

static xishu_status lay_out(const struct xs_scanned_dense *x, const xishu_block_options *options,
                            struct xs_table_layout *layout)
{
    const int64_t rows = layout->header.rows, size = layout->header.block_size;
    int64_t id = 0;
    while (true) {
        while (id < x->rows.rows && x->found[id].nonzeros == 0)
            id++;
        if (id == x->rows.rows)
            return XISHU_OK;
        const int64_t row = id % rows, end = id + xs_min(size - row % size, rows - row);
        const int64_t limit = dense_from(x, options, id, end);
        for (; id < end; id++) {
            const int64_t count = x->found[id].nonzeros;
            if (count)
                XS_TRY(xs_layout_append(layout, id, count >= limit ? XS_DENSE_ROW : count));
        }
    }
}

xishu_status xs_table_scan(struct xs_table_call *call, const xishu_dense *dense,
                           const xishu_block_options *options, struct xs_scanned_dense *scanned,
                           struct xs_table_layout *layout)
{
    struct scan scan = {call, scanned};
    if (xs_dense_is_empty(dense))
        return XISHU_OK;
    XS_TRY(xs_table_stage(call, XS_READ, dense, &scanned->rows));
    XS_TABLE_TAKE(call, scanned->found, dense->rows);
    XS_TRY(xs_cancellable_ranges(call->threads, dense->rows, xs_table_row_cycles(call), survey_rows,
                                 &scan));
    XS_TRY(lay_out(scanned, options, layout));
    return xs_layout_close(layout);
}

static void write_dense(const void *self, const struct xs_table_call *call, int64_t id, void *to)
{
    const struct xs_scanned_dense *x = self;
    memcpy(to, xs_row_of(&x->rows, id), (size_t)(call->t.width * call->t.value_size));
}

static int64_t write_scattered(const void *self, const struct xs_table_call *call, int64_t id,
                               int64_t position)
{
    const struct xs_scanned_dense *x = self;
    const int64_t later = xs_min(id + ROWS_AHEAD, x->rows.rows - 1);
    const char *later_row = xs_row_of(&x->rows, later);
    for (uint32_t lines = x->found[later].lines; lines; lines &= lines - 1)
        __builtin_prefetch(later_row + (int64_t)__builtin_ctz(lines) * XS_CACHE_LINE);
    call->copy->scatter(&call->t, xs_row_of(&x->rows, id), x->found[id], position);
    return x->found[id].nonzeros;
}

struct xs_row_source xs_scanned_source(const struct xs_scanned_dense *scanned)
{
    return (struct xs_row_source){write_dense, write_scattered, scanned};
}
