/* Sums, means and attention over bags. Each is a weighted sum; attention computes its weights. */
#include <math.h>

#include "cpu/table/gradient.h"
#include "cpu/table/table.h"
#include "runtime/threads/cancel.h"

struct pooling {
    const struct xs_table_call *call;
    const struct xs_table_bags *bags;
    int64_t count, *starts;
    struct xs_table_row *rows;
    double *factors; /* Of each query's row; NULL for ones. */
    xishu_dense queries, out;
    struct xs_worker_rows sums;

    /* For the backward pass, in which `out` is the gradient of the queries or the weights. */
    bool wants_out;
    xishu_dense grad_out;
    double *slopes; /* The gradient of each query's weight, or of its dot product. */
    int64_t *bag_of;
};

static xishu_status read_offsets(struct xs_table_call *call, struct pooling *x)
{
    const xishu_dense *offsets = x->bags->offsets;
    const int64_t queries = x->bags->indices->rows;
    XS_TABLE_TAKE(call, x->starts, x->count + 1);
    x->starts[x->count] = queries;
    for (int64_t b = 0; b < offsets->rows; b++) {
        const int64_t start = xs_integer_at(offsets, b, 0);
        const int64_t lo = b == x->count ? queries : b > 0 ? x->starts[b - 1] : 0;
        if (start < lo || start > (b > 0 ? queries : 0))
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "offsets[%" PRId64 "] is %" PRId64
                           "; they must rise from 0 to the %" PRId64 " indices",
                           b, start, queries);
        x->starts[b] = start;
    }
    if (x->starts[0] != 0)
        return XS_FAIL(XISHU_ERROR_INDEX, "there are %" PRId64 " indices, but no bag", queries);
    return XISHU_OK;
}

static xishu_status prepare(struct xs_table_call *call, struct pooling *x)
{
    const struct xs_table_bags *bags = x->bags;
    XS_TRY(read_offsets(call, x));
    XS_TRY(xs_table_locate(call, bags->indices, &x->rows));
    if (bags->queries)
        XS_TRY(xs_table_stage(call, XS_READ, bags->queries, &x->queries));
    return xs_table_worker_rows(call, call->t.width, &x->sums);
}

static void for_each_bag(struct pooling *x, int passes, xs_range_task *task)
{
    const double length = (double)x->starts[x->count] / (double)xs_max(x->count, 1);
    xs_cancellable_ranges(x->call->threads, x->count,
                          (1 + length * passes) * xs_table_row_cycles(x->call), task, x);
}

static struct xs_fetcher *fetch_bags(const struct pooling *x, int64_t lo, int64_t hi,
                                     struct xs_fetcher *state)
{
    return xs_start_fetcher(state, &x->call->t, x->rows + x->starts[lo],
                            x->starts[hi] - x->starts[lo]);
}

/* Only the first pass over a bag takes the fetcher. */
static struct xs_table_run run_of(const struct pooling *x, int64_t b, struct xs_fetcher *fetcher)
{
    return (struct xs_table_run){x->rows + x->starts[b], x->starts[b + 1] - x->starts[b], fetcher};
}

static double exp_in(aclDataType type, double x)
{
    return type == ACL_DOUBLE ? exp(x) : expf((float)x);
}

/* factors = softmax(scale * query . rows) */
static void attend(const struct pooling *x, int64_t b, struct xs_table_run run)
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

static void read_weights(const struct pooling *x, int64_t first, int64_t count)
{
    const xishu_dense *weights = x->bags->weights;
    if (weights && count > 0)
        x->call->sum->widen(xs_row_of(weights, first), weights->row_stride, count,
                            x->factors + first);
}

static double divisor_of(const struct pooling *x, int64_t b)
{
    return x->bags->mode == XISHU_BAG_MEAN ? (double)(x->starts[b + 1] - x->starts[b]) : 0;
}

static void pool_bags(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct pooling *x = context;
    const int64_t first = x->starts[lo], count = x->starts[hi] - first;
    struct xs_fetcher state, *fetcher = NULL;
    struct xs_lookahead position, *ahead = NULL;
    if (x->bags->queries)
        fetcher = fetch_bags(x, lo, hi, &state);
    else
        ahead = xs_start_lookahead(&position, &x->call->t, x->rows + first, count);
    read_weights(x, first, count);
    for (int64_t b = lo; b < hi; b++) {
        const struct xs_table_sum sum = {.run = run_of(x, b, NULL),
                                         .ahead = ahead,
                                         .factors = x->factors ? x->factors + x->starts[b] : NULL,
                                         .divisor = divisor_of(x, b),
                                         .sums = xs_worker_row(x->sums, worker),
                                         .out = xs_row_of(&x->out, b)};
        if (x->bags->queries)
            attend(x, b, run_of(x, b, fetcher));
        x->call->sum->add_up(&x->call->t, &sum);
    }
}

xishu_status xs_table_pool(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct pooling x = {.call = call, .bags = &job->bags, .count = job->out->rows};
    XS_TRY(prepare(call, &x));
    XS_TRY(xs_table_stage(call, XS_WRITTEN, job->out, &x.out));
    if (job->bags.weights || job->bags.queries)
        XS_TABLE_TAKE(call, x.factors, job->bags.indices->rows);
    for_each_bag(&x, job->bags.queries ? 2 : 1, pool_bags);
    return XISHU_OK;
}

/* With g = grad_out[b], a row gains weight * g and its weight gains row . g. */
static void weigh_back(const struct pooling *x, int64_t b, struct xs_table_run run)
{
    const int64_t first = x->starts[b];
    const double share = 1 / fmax(divisor_of(x, b), 1);
    double *factors = x->factors + first, *slopes = x->slopes + first;
    read_weights(x, first, run.count);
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
static void attend_back(const struct pooling *x, int64_t b, struct xs_table_run run, int worker)
{
    const double *p = x->factors + x->starts[b];
    double *slopes = x->slopes + x->starts[b], mean = 0;
    attend(x, b, run);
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

static void pool_bags_back(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct pooling *x = context;
    struct xs_fetcher state;
    struct xs_fetcher *fetcher =
        x->bags->queries || x->wants_out ? fetch_bags(x, lo, hi, &state) : NULL;
    for (int64_t b = lo; b < hi; b++) {
        for (int64_t q = x->starts[b]; q < x->starts[b + 1]; q++)
            x->bag_of[q] = b;
        if (x->bags->queries)
            attend_back(x, b, run_of(x, b, fetcher), worker);
        else
            weigh_back(x, b, run_of(x, b, fetcher));
    }
}

/* Leaves `stored` with its terms, which pool_bags_back completes. */
static xishu_status prepare_backward(struct xs_table_call *call, struct pooling *x,
                                     const xishu_dense *grad_out, struct xs_gradient_sum *stored)
{
    const int64_t queries = x->bags->indices->rows;
    XS_TRY(prepare(call, x));
    XS_TRY(xs_table_stage(call, XS_READ, grad_out, &x->grad_out));
    XS_TABLE_TAKE(call, x->factors, queries);
    XS_TABLE_TAKE(call, x->slopes, queries);
    XS_TABLE_TAKE(call, x->bag_of, queries);
    *stored = (struct xs_gradient_sum){
        .terms = {{x->grad_out, x->bag_of, x->factors}, {x->queries, x->bag_of, x->slopes}},
        .term_count = x->bags->queries ? 2 : 1};
    return XISHU_OK;
}

xishu_status xs_table_pool_backward(struct xs_table_call *call, const struct xs_table_job *job)
{
    const xishu_dense *grad_other = job->bags.queries ? job->grad_queries : job->grad_weights;
    struct pooling x = {
        .call = call, .bags = &job->bags, .count = job->out->rows, .wants_out = grad_other != NULL};
    struct xs_gradient_sum stored;
    XS_TRY(prepare_backward(call, &x, job->out, &stored));
    if (grad_other)
        XS_TRY(xs_table_stage(call, XS_WRITTEN, grad_other, &x.out));
    stored.gradient = job->grad_stored;
    if (job->grad_stored)
        XS_TRY(xs_prepare_gradient(call, x.rows, job->bags.indices->rows, &stored));

    for_each_bag(&x, job->bags.queries ? 3 : x.wants_out, pool_bags_back);
    if (job->grad_stored)
        xs_write_gradient(&stored);
    return XISHU_OK;
}

xishu_status xs_table_pool_update(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct pooling x = {.call = call, .bags = &job->bags, .count = job->out->rows};
    struct xs_gradient_sum stored;
    XS_TRY(prepare_backward(call, &x, job->out, &stored));
    XS_TRY(xs_prepare_gradient(call, x.rows, job->bags.indices->rows, &stored));
    for_each_bag(&x, 0, pool_bags_back);
    xs_apply_gradient(&stored, job->alpha);
    return XISHU_OK;
}
