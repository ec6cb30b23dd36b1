#include "cpu/table/pool.h"

#include <math.h>

#include "cpu/table/queries.h"
#include "runtime/threads/cancel.h"

static xishu_status read_offsets(struct xs_table_call *call, struct xs_pooling *x)
{
    const xishu_dense *offsets = x->bags->offsets;
    const int64_t queries = x->bags->indices->rows, length = queries / xs_max(x->count, 1);
    XS_TABLE_TAKE(call, x->starts, x->count + 1);
    x->starts[x->count] = queries;
    for (int64_t b = 0; b < (offsets ? offsets->rows : x->count); b++) {
        const int64_t start = offsets ? xs_integer_at(offsets, b, 0) : b * length;
        if (start < (b > 0 ? x->starts[b - 1] : 0) || start > (b > 0 ? queries : 0))
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "offsets[%" PRId64 "] is %" PRId64
                           "; they must rise from 0, within the %" PRId64 " indices",
                           b, start, queries);
        x->starts[b] = start;
    }
    if (x->starts[0] != 0)
        return XS_FAIL(XISHU_ERROR_INDEX, "there are %" PRId64 " indices, but no bag", queries);
    return XISHU_OK;
}

static xishu_status mark_padding(struct xs_table_call *call, struct xs_pooling *x)
{
    const xishu_dense indices = *x->bags->indices;
    XS_TABLE_TAKE(call, x->lengths, x->count);
    for (int64_t b = 0; b < x->count; b++) {
        int64_t length = 0;
        for (int64_t q = x->starts[b]; q < x->starts[b + 1]; q++)
            if (xs_integer_at(&indices, q, indices.cols - 1) == x->bags->padding_row)
                x->rows[q] = (struct xs_table_row){x->starts, 0};
            else
                length++;
        x->lengths[b] = length;
    }
    return XISHU_OK;
}

xishu_status xs_open_pooling(struct xs_table_call *call, const struct xs_table_bags *bags,
                             int64_t count, struct xs_pooling *x)
{
    *x = (struct xs_pooling){.call = call, .bags = bags, .count = count};
    XS_TRY(read_offsets(call, x));
    xishu_dense used = *bags->indices;
    used.rows = x->starts[count];
    XS_TRY(xs_table_locate(call, &used, &x->rows));
    if (bags->has_padding)
        XS_TRY(mark_padding(call, x));
    if (bags->queries)
        XS_TRY(xs_table_stage(call, XS_READ, bags->queries, &x->queries));
    if (bags->weights || bags->queries)
        XS_TABLE_TAKE(call, x->factors, used.rows);
    if (bags->mode == XISHU_BAG_MAX) {
        XS_TRY(xs_table_worker_rows(call, call->t.width, &x->expanded));
        XS_TRY(xs_table_worker_rows(call, call->t.width, &x->best));
    }
    return xs_table_worker_rows(call, call->t.width, &x->sums);
}

void xs_for_each_bag(struct xs_pooling *x, int passes, xs_range_task *task)
{
    const double length = (double)x->starts[x->count] / (double)xs_max(x->count, 1);
    xs_cancellable_ranges(x->call->threads, x->count,
                          (1 + length * passes) * xs_table_row_cycles(x->call), task, x);
}

static double exp_in(aclDataType type, double x)
{
    return type == ACL_DOUBLE ? exp(x) : expf((float)x);
}

/* factors = softmax(scale * query . rows) */
void xs_attend(const struct xs_pooling *x, int64_t b, struct xs_table_run run)
{
    double *p = x->factors + x->starts[b], top = -INFINITY, total = 0;
    x->call->sum->dots(&x->call->t, run, xs_row_of(&x->queries, b), p);
    for (int64_t i = 0; i < run.count; i++) {
        p[i] *= x->bags->scale;
        top = p[i] > top ? p[i] : top;
    }
    for (int64_t i = 0; i < run.count; i++) {
        p[i] = exp_in(x->call->type, p[i] - top);
        total += p[i];
    }
    const double share = 1 / total;
    for (int64_t i = 0; i < run.count; i++)
        p[i] *= share;
}

void xs_read_weights(const struct xs_pooling *x, int64_t first, int64_t count)
{
    const xishu_dense *weights = x->bags->weights;
    if (weights && count > 0)
        x->call->sum->widen(xs_row_of(weights, first), weights->row_stride, count,
                            x->factors + first);
}

const void *xs_whole_row(const struct xs_pooling *x, const struct xs_table_row *row, int worker)
{
    if (row->values == x->starts)
        return NULL;
    if (row->count == XS_DENSE_ROW && !x->call->t.quantized)
        return row->values;
    xs_table_expand(x->call, row, 1, xs_worker_row(x->expanded, worker), 0, false);
    return xs_worker_row(x->expanded, worker);
}

void xs_bag_maximum(const struct xs_pooling *x, struct xs_table_run run, int worker, void *best)
{
    const struct xs_table_view *t = &x->call->t;
    const size_t bytes = (size_t)(t->width * t->value_size);
    bool is_empty = true;
    for (int64_t i = 0; i < run.count; i++) {
        if (run.rows[i].count == XS_DENSE_ROW)
            xs_fetch(run.fetcher, xs_dense_row_bytes(t));
        const void *row = xs_whole_row(x, run.rows + i, worker);
        if (row && is_empty)
            memcpy(best, row, bytes);
        else if (row)
            x->call->sum->keep_larger(best, row, t->width);
        is_empty &= !row;
    }
    if (is_empty)
        memset(best, 0, bytes);
}

void xs_pool_bags(const struct xs_pooling *x, int64_t lo, int64_t hi, int worker,
                  const xishu_dense *out)
{
    const struct xs_table_call *call = x->call;
    const int64_t first = x->starts[lo], count = x->starts[hi] - first;
    const bool is_max = x->bags->mode == XISHU_BAG_MAX, rounds = out->type == call->type;
    struct xs_fetcher state, *fetcher = NULL;
    struct xs_lookahead position, *ahead = NULL;
    if (x->bags->queries || is_max)
        fetcher = xs_fetch_bags(x, lo, hi, &state);
    else
        ahead = xs_start_lookahead(&position, &call->t, x->rows + first, count);
    xs_read_weights(x, first, count);
    for (int64_t b = lo; b < hi; b++) {
        void *row = xs_row_of(out, b - lo);
        struct xs_table_sum sum = {.run = xs_bag_run(x, b, NULL),
                                   .ahead = ahead,
                                   .factors = x->factors ? x->factors + x->starts[b] : NULL,
                                   .divisor = xs_bag_divisor(x, b),
                                   .sums = rounds ? xs_worker_row(x->sums, worker) : row,
                                   .out = rounds ? row : NULL};
        if (sum.factors && x->bags->queries)
            xs_attend(x, b, xs_bag_run(x, b, fetcher));
        if (!is_max) {
            xs_table_add_up(call, &sum);
            continue;
        }
        const struct xs_table_row best = xs_dense_row(xs_worker_row(x->best, worker));
        xs_bag_maximum(x, xs_bag_run(x, b, fetcher), worker, (void *)best.values);
        sum.run = (struct xs_table_run){&best, 1, NULL};
        call->sum->add_up(&call->t, &sum);
    }
}

static void pool_into_out(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct xs_pooling *x = context;
    const xishu_dense part = xs_dense_part(&x->out, lo, 0, hi - lo, x->out.cols);
    xs_pool_bags(x, lo, hi, worker, &part);
}

xishu_status xs_table_pool(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_pooling x;
    XS_TRY(xs_open_pooling(call, &job->bags, job->out->rows, &x));
    XS_TRY(xs_table_stage(call, XS_WRITTEN, job->out, &x.out));
    if (call->t.width > 0)
        xs_for_each_bag(&x, job->bags.queries ? 2 : 1, pool_into_out);
    return XISHU_OK;
}
