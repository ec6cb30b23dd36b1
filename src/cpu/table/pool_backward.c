/* The gradients of bags, written out or applied at once. */
#include <math.h>

#include "cpu/table/gradient.h"
#include "cpu/table/pool.h"
#include "runtime/threads/cancel.h"

/* With g = grad_out[b], a row gains weight * g and its weight gains row . g. */
static void weigh_back(const struct xs_pooling *x, int64_t b, struct xs_table_run run)
{
    const int64_t first = x->starts[b];
    const double share = 1 / fmax(xs_bag_divisor(x, b), 1);
    double *factors = x->factors + first, *slopes = x->slopes + first;
    xs_read_weights(x, first, run.count);
    for (int64_t i = 0; i < run.count; i++)
        factors[i] = x->bags->weights ? factors[i] * share : share;
    if (!x->wants_out || run.count == 0)
        return;
    x->call->sum->dots(&x->call->t, run, xs_row_of(&x->grad_out, b), slopes);
    for (int64_t i = 0; i < run.count; i++)
        slopes[i] *= share;
    x->call->sum->narrow(slopes, run.count, xs_row_of(&x->out, first), x->out.row_stride);
}

/* With d = row . g, the slope is scale * p * (d - the sum of p * d). A row gains
 * p * g + slope * query, and the query gains the sum of slope * row. */
static void attend_back(const struct xs_pooling *x, int64_t b, struct xs_table_run run, int worker)
{
    const double *p = x->factors + x->starts[b];
    double *slopes = x->slopes + x->starts[b], mean = 0;
    xs_attend(x, b, run);
    run.fetcher = NULL;
    x->call->sum->dots(&x->call->t, run, xs_row_of(&x->grad_out, b), slopes);
    for (int64_t i = 0; i < run.count; i++)
        mean += p[i] * slopes[i];
    for (int64_t i = 0; i < run.count; i++)
        slopes[i] = x->bags->scale * p[i] * (slopes[i] - mean);
    if (x->wants_out)
        x->call->sum->add_up(&x->call->t,
                             &(struct xs_table_sum){.run = run,
                                                    .factors = slopes,
                                                    .sums = xs_worker_row(x->sums, worker),
                                                    .out = xs_row_of(&x->out, b)});
}

/* In each column, the first row that holds the maximum gains g. */
static void maximize_back(const struct xs_pooling *x, int64_t b, struct xs_table_run run,
                          int worker)
{
    const struct xs_table_view *t = &x->call->t;
    void *best = xs_worker_row(x->best, worker), *unclaimed = xs_worker_row(x->sums, worker);
    if (t->width == 0)
        return;
    xs_bag_maximum(x, run, worker, best);
    memcpy(unclaimed, xs_row_of(&x->grad_out, b), (size_t)(t->width * t->value_size));
    for (int64_t i = 0; i < run.count; i++) {
        const void *row = xs_whole_row(x, run.rows + i, worker);
        if (row)
            x->call->sum->claim(row, best, unclaimed, xs_row_of(&x->claimed, x->starts[b] + i),
                                t->width);
    }
}

/* How many times the backward pass reads each row. */
static int passes_of(const struct xs_pooling *x)
{
    return x->bags->queries ? 3 : x->bags->mode == XISHU_BAG_MAX ? 2 : x->wants_out;
}

static void pool_bags_back(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct xs_pooling *x = context;
    struct xs_fetcher state;
    struct xs_fetcher *fetcher = passes_of(x) > 0 ? xs_fetch_bags(x, lo, hi, &state) : NULL;
    for (int64_t b = lo; b < hi; b++) {
        for (int64_t q = x->starts[b]; q < x->starts[b + 1]; q++)
            x->bag_of[q] = b;
        if (x->bags->queries)
            attend_back(x, b, xs_bag_run(x, b, fetcher), worker);
        else if (x->bags->mode == XISHU_BAG_MAX)
            maximize_back(x, b, xs_bag_run(x, b, fetcher), worker);
        else
            weigh_back(x, b, xs_bag_run(x, b, fetcher));
    }
}

/* Leaves `stored` with its terms, which pool_bags_back completes. */
static xishu_status prepare_backward(struct xs_table_call *call, const struct xs_table_job *job,
                                     struct xs_pooling *x, struct xs_gradient_sum *stored)
{
    XS_TRY(xs_open_pooling(call, &job->bags, job->out->rows, x));
    XS_TRY(xs_table_stage(call, XS_READ, job->out, &x->grad_out));
    const int64_t queries = x->starts[x->count], width = call->t.width;
    if (!x->factors)
        XS_TABLE_TAKE(call, x->factors, queries);
    XS_TABLE_TAKE(call, x->slopes, queries);
    XS_TABLE_TAKE(call, x->bag_of, queries);
    *stored = (struct xs_gradient_sum){
        .terms = {{x->grad_out, x->bag_of, x->factors}, {x->queries, x->bag_of, x->slopes}},
        .term_count = x->bags->queries ? 2 : 1};
    if (x->bags->mode != XISHU_BAG_MAX)
        return XISHU_OK;
    x->claimed = xishu_row_major(xs_table_take(call, queries, (size_t)(width * call->t.value_size)),
                                 call->type, queries, width);
    stored->terms[0] = (struct xs_gradient_term){.matrix = x->claimed};
    return x->claimed.data ? XISHU_OK : XISHU_ERROR_MEMORY;
}

xishu_status xs_table_pool_backward(struct xs_table_call *call, const struct xs_table_job *job)
{
    const xishu_dense *grad_other = job->bags.queries ? job->grad_queries : job->grad_weights;
    struct xs_pooling x;
    struct xs_gradient_sum stored;
    XS_TRY(prepare_backward(call, job, &x, &stored));
    const int64_t used = x.starts[x.count];
    x.wants_out = grad_other != NULL;
    if (grad_other)
        XS_TRY(xs_table_stage(call, XS_WRITTEN, grad_other, &x.out));
    stored.gradient = job->grad_stored;
    if (job->grad_stored)
        XS_TRY(xs_prepare_gradient(call, x.rows, used, &stored));

    xs_for_each_bag(&x, passes_of(&x), pool_bags_back);
    if (job->grad_weights && used < x.out.rows) {
        const xishu_dense ignored = xs_dense_part(&x.out, used, 0, x.out.rows - used, 1);
        xs_dense_clear(&ignored);
    }
    if (job->grad_stored)
        xs_write_gradient(&stored);
    return XISHU_OK;
}

xishu_status xs_table_pool_update(struct xs_table_call *call, const struct xs_table_job *job)
{
    const struct xs_stepper stepper = xs_stepper_of(call, job);
    struct xs_pooling x;
    struct xs_gradient_sum stored;
    XS_TRY(prepare_backward(call, job, &x, &stored));
    XS_TRY(xs_prepare_gradient(call, x.rows, x.starts[x.count], &stored));
    xs_for_each_bag(&x, passes_of(&x), pool_bags_back);
    XS_TRY(xs_cancellation());
    xs_apply_gradient(&stored, &stepper);
    return XISHU_OK;
}
