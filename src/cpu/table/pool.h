/* Bags of rows. A sum, a mean and attention are each a weighted sum; attention computes its
 * weights. */
#ifndef XS_CPU_TABLE_POOL_H
#define XS_CPU_TABLE_POOL_H

#include "cpu/table/table.h"

struct xs_pooling {
    const struct xs_table_call *call;
    const struct xs_table_bags *bags;
    int64_t count, *starts;    /* The last of the starts is the number of queries in use. */
    int64_t *lengths;          /* Without the padding. NULL if there is none. */
    struct xs_table_row *rows; /* Padding is an absent row whose address is `starts`. */
    double *factors;           /* Of each query's row; NULL for ones. */
    xishu_dense queries, out;
    struct xs_worker_rows sums;
    struct xs_worker_rows expanded, best; /* For a maximum. */

    /* For the backward pass, in which `out` is the gradient of the queries or the weights. */
    bool wants_out;
    xishu_dense grad_out;
    double *slopes; /* The gradient of each query's weight, or of its dot product. */
    int64_t *bag_of;
    xishu_dense claimed; /* In a maximum, the part of its bag's gradient that each query won. */
};

/* Reads the offsets, and finds the rows. */
xishu_status xs_open_pooling(struct xs_table_call *call, const struct xs_table_bags *bags,
                             int64_t count, struct xs_pooling *x);
void xs_for_each_bag(struct xs_pooling *x, int passes, xs_range_task *task);

/* Writes bags from `lo` up to `hi` as the rows of `out`, of the call's type or of its sum type. */
void xs_pool_bags(const struct xs_pooling *x, int64_t lo, int64_t hi, int worker,
                  const xishu_dense *out);

static inline struct xs_fetcher *xs_fetch_bags(const struct xs_pooling *x, int64_t lo, int64_t hi,
                                               struct xs_fetcher *state)
{
    return xs_start_fetcher(state, &x->call->t, x->rows + x->starts[lo],
                            x->starts[hi] - x->starts[lo]);
}

/* Only the first pass over a bag takes the fetcher. */
static inline struct xs_table_run xs_bag_run(const struct xs_pooling *x, int64_t b,
                                             struct xs_fetcher *fetcher)
{
    return (struct xs_table_run){x->rows + x->starts[b], x->starts[b + 1] - x->starts[b], fetcher};
}

/* 0 for none. */
static inline double xs_bag_divisor(const struct xs_pooling *x, int64_t b)
{
    if (x->bags->mode != XISHU_BAG_MEAN)
        return 0;
    return (double)(x->lengths ? x->lengths[b] : x->starts[b + 1] - x->starts[b]);
}

/* These two set the factors. */
void xs_read_weights(const struct xs_pooling *x, int64_t first, int64_t count);
void xs_attend(const struct xs_pooling *x, int64_t b, struct xs_table_run run);

/* All of a row's values, which may be in the worker's `expanded`. NULL for padding. */
const void *xs_whole_row(const struct xs_pooling *x, const struct xs_table_row *row, int worker);
void xs_bag_maximum(const struct xs_pooling *x, struct xs_table_run run, int worker, void *best);

#endif
