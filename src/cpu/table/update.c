#include "cpu/table/table.h"

struct update {
    const struct xs_table_call *call;
    double alpha;
    const xishu_block_gradient *gradient;
    struct xs_table_row *rows;
};

/* Distinct indices are what lets threads write side by side. */
static xishu_status check_indices(const xishu_block_entries *entries, int64_t limit,
                                  const char *name)
{
    for (int64_t i = 0, previous = -1; i < entries->count; previous = entries->indices[i++])
        if (entries->indices[i] <= previous || entries->indices[i] >= limit)
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "gradient.%s.indices[%" PRId64 "] is %" PRId64
                           "; they must rise within [0, %" PRId64 ")",
                           name, i, entries->indices[i], limit);
    return XISHU_OK;
}

static void update_dense(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct update *x = context;
    const struct xs_table_view *t = &x->call->t;
    const xishu_block_entries *step = &x->gradient->dense;
    struct xs_fetcher fetcher;
    (void)worker;
    for (int64_t i = lo; i < hi; i++)
        x->rows[i] = xs_dense_row(t->dense + step->indices[i] * t->row_pitch);
    const struct xs_table_run run = {x->rows + lo, hi - lo,
                                     xs_start_fetcher(&fetcher, t, x->rows + lo, hi - lo)};
    x->call->sum->update_dense(t, run, xs_at(step->values, lo * t->width * t->value_size),
                               x->alpha);
}

static void update_scattered(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct update *x = context;
    const struct xs_table_view *t = &x->call->t;
    const xishu_block_entries *step = &x->gradient->scattered;
    (void)worker;
    x->call->sum->update_scattered(t, step->indices + lo, xs_at(step->values, lo * t->value_size),
                                   hi - lo, x->alpha);
}

xishu_status xs_table_update(struct xs_table_call *call, const struct xs_table_job *job)
{
    enum { VALUE_CYCLES = 10 };
    struct update x = {call, job->alpha, job->grad_stored, NULL};
    XS_TRY(check_indices(&job->grad_stored->dense, call->t.dense_rows, "dense"));
    XS_TRY(check_indices(&job->grad_stored->scattered, call->t.scattered_values, "scattered"));
    XS_TABLE_TAKE(call, x.rows, job->grad_stored->dense.count);
    xs_parallel_ranges(call->threads, job->grad_stored->dense.count, xs_table_row_cycles(call),
                       update_dense, &x);
    xs_parallel_ranges(call->threads, job->grad_stored->scattered.count, VALUE_CYCLES,
                       update_scattered, &x);
    return XISHU_OK;
}
