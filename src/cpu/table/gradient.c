#include "cpu/table/gradient.h"

#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

xishu_status xs_table_touched(struct xs_table_call *call, const struct xs_table_row *rows,
                              int64_t count, struct xs_touched *touched)
{
    const struct xs_table_view *t = &call->t;
    const struct xs_groups *groups = &touched->groups;
    struct xs_keyed *hits;
    int64_t hit_count = 0;
    XS_TABLE_TAKE(call, hits, count);
    for (int64_t q = 0; q < count; q++) {
        hits[hit_count].item = q;
        hit_count += rows[q].count != 0;
    }
    for (int64_t i = 0; i < hit_count; i++) {
        const struct xs_table_row row = rows[hits[i].item];
        hits[i].key = row.count == XS_DENSE_ROW ? xs_slot_of(t, row)
                                                : t->dense_rows + xs_scattered_start(t, row);
    }
    touched->rows = rows;
    XS_TRY(xs_table_group(call, hits, hit_count, &touched->groups));

    int64_t dense = groups->count;
    while (dense > 0 && xs_touched_row(touched, dense - 1).count != XS_DENSE_ROW)
        dense--;
    touched->dense_groups = dense;
    XS_TABLE_TAKE(call, touched->value_starts, groups->count - dense + 1);
    touched->value_starts[0] = 0;
    for (int64_t s = 0, end = 0; s < groups->count - dense; s++) {
        const struct xs_table_row row = xs_touched_row(touched, dense + s);
        if (xs_scattered_start(t, row) < end)
            return XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged: two scattered rows overlap");
        end = xs_scattered_start(t, row) + row.count;
        touched->value_starts[s + 1] = touched->value_starts[s] + row.count;
    }
    return XISHU_OK;
}

static int64_t touched_values(const struct xs_touched *touched)
{
    return touched->value_starts[touched->groups.count - touched->dense_groups];
}

xishu_status xs_check_gradient_room(const struct xs_touched *touched,
                                    const xishu_block_gradient *gradient)
{
    if (touched->dense_groups <= gradient->dense.capacity &&
        touched_values(touched) <= gradient->scattered.capacity)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "grad_stored has room for %" PRId64 " dense rows and %" PRId64
                   " scattered values, but %" PRId64 " and %" PRId64 " are touched",
                   gradient->dense.capacity, gradient->scattered.capacity, touched->dense_groups,
                   touched_values(touched));
}

void xs_write_gradient_indices(const struct xs_table_call *call, const struct xs_touched *touched,
                               xishu_block_gradient *gradient)
{
    const struct xs_groups *groups = &touched->groups;
    int64_t count = 0;
    for (int64_t g = 0; g < touched->dense_groups; g++)
        gradient->dense.indices[g] = groups->sorted[groups->starts[g]].key;
    for (int64_t g = touched->dense_groups; g < groups->count; g++) {
        const struct xs_table_row row = xs_touched_row(touched, g);
        for (int64_t p = 0; p < row.count; p++)
            gradient->scattered.indices[count++] = xs_scattered_start(&call->t, row) + p;
    }
    gradient->dense.count = touched->dense_groups;
    gradient->scattered.count = count;
}

xishu_status xs_prepare_gradient(struct xs_table_call *call, const struct xs_table_row *rows,
                                 int64_t count, struct xs_gradient_sum *x)
{
    x->call = call;
    XS_TRY(xs_table_touched(call, rows, count, &x->touched));
    if (x->gradient)
        XS_TRY(xs_check_gradient_room(&x->touched, x->gradient));
    else
        XS_TABLE_TAKE(call, x->targets, x->touched.groups.count);
    const int64_t addends = x->touched.groups.starts[x->touched.groups.count] * x->term_count;
    XS_TABLE_TAKE(call, x->addends, addends);
    XS_TABLE_TAKE(call, x->factors, addends);
    XS_TRY(xs_table_worker_rows(call, call->t.width, &x->sums));
    return xs_table_worker_rows(call, call->t.width, &x->full_rows);
}

static void list_addends(const struct xs_gradient_sum *x, int64_t lo, int64_t hi)
{
    for (int64_t i = lo; i < hi; i++)
        for (int k = 0; k < x->term_count; k++) {
            const struct xs_gradient_term *term = &x->terms[k];
            const int64_t q = x->touched.groups.sorted[i].item, at = i * x->term_count + k;
            x->addends[at] = xs_dense_row(
                xs_row_of(&term->matrix, term->row_numbers ? term->row_numbers[q] : q));
            x->factors[at] = term->factors ? term->factors[q] : 1;
        }
}

/* Without `out`, the total is left in the worker's sums. */
static void sum_group(const struct xs_gradient_sum *x, int64_t g, int worker, void *out)
{
    const int64_t *starts = x->touched.groups.starts, first = starts[g] * x->term_count;
    const struct xs_table_sum sum = {
        .run = {x->addends + first, starts[g + 1] * x->term_count - first, NULL},
        .factors = x->factors + first,
        .sums = xs_worker_row(x->sums, worker),
        .out = out};
    x->call->sum->add_up(&x->call->t, &sum);
}

static void sum_scattered_group(const struct xs_gradient_sum *x, int64_t g, int worker, void *out)
{
    void *full = xs_worker_row(x->full_rows, worker);
    sum_group(x, g, worker, full);
    x->call->copy->pick(&x->call->t, xs_touched_row(&x->touched, g), full, out);
}

static void write_groups(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct xs_gradient_sum *x = context;
    const int64_t size = x->call->t.value_size, dense = x->touched.dense_groups;
    list_addends(x, x->touched.groups.starts[lo], x->touched.groups.starts[hi]);
    for (int64_t g = lo; g < hi; g++)
        if (g < dense)
            sum_group(x, g, worker, xs_at(x->gradient->dense.values, g * x->call->t.width * size));
        else
            sum_scattered_group(
                x, g, worker,
                xs_at(x->gradient->scattered.values, x->touched.value_starts[g - dense] * size));
}

static int64_t slot_of_group(const struct xs_gradient_sum *x, int64_t g)
{
    const struct xs_groups *groups = &x->touched.groups;
    return groups->sorted[groups->starts[xs_min(g, x->touched.dense_groups - 1)]].key;
}

static void apply_dense_group(const struct xs_gradient_sum *x, int64_t g, int worker,
                              struct xs_fetcher *fetcher)
{
    const int64_t *starts = x->touched.groups.starts, first = starts[g] * x->term_count;
    struct xs_table_change change = {
        .gradient = x->addends[first].values, .factor = x->factors[first], .fetcher = fetcher};
    if (starts[g + 1] * x->term_count - first > 1) {
        sum_group(x, g, worker, NULL);
        change.gradient = xs_worker_row(x->sums, worker);
        change.is_summed = true;
        change.factor = 1;
    }
    xs_step_dense(x->stepper, slot_of_group(x, g), slot_of_group(x, g + XS_STEP_AHEAD), &change);
}

static void apply_scattered_group(const struct xs_gradient_sum *x, int64_t g, int worker)
{
    const struct xs_table_view *t = &x->call->t;
    void *picked = xs_worker_row(x->full_rows, worker);
    sum_group(x, g, worker, NULL);
    xs_table_copy_tables[xs_isa()][xs_types[x->call->type].sum]->pick(
        t, x->targets[g], xs_worker_row(x->sums, worker), picked);
    xs_step_scattered(
        x->stepper, xs_scattered_start(t, x->targets[g]), x->targets[g].count,
        &(struct xs_table_change){.gradient = picked, .is_summed = true, .factor = 1});
}

static void apply_groups(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct xs_gradient_sum *x = context;
    for (int64_t g = lo; g < hi; g++)
        x->targets[g] = xs_touched_row(&x->touched, g);
    struct xs_fetcher state,
        *fetcher = xs_start_fetcher(&state, &x->call->t, x->targets + lo, hi - lo);
    list_addends(x, x->touched.groups.starts[lo], x->touched.groups.starts[hi]);
    for (int64_t g = lo; g < hi; g++)
        if (g < x->touched.dense_groups)
            apply_dense_group(x, g, worker, fetcher);
        else
            apply_scattered_group(x, g, worker);
}

static double group_cycles(const struct xs_gradient_sum *x)
{
    const struct xs_groups *groups = &x->touched.groups;
    const double addends_each =
        (double)(groups->starts[groups->count] * x->term_count) / (double)xs_max(groups->count, 1);
    return addends_each * xs_table_row_cycles(x->call);
}

void xs_write_gradient(struct xs_gradient_sum *x)
{
    xs_write_gradient_indices(x->call, &x->touched, x->gradient);
    xs_cancellable_ranges(x->call->threads, x->touched.groups.count, group_cycles(x), write_groups,
                          x);
}

void xs_apply_gradient(struct xs_gradient_sum *x, const struct xs_stepper *stepper)
{
    x->stepper = stepper;
    xs_parallel_ranges(x->call->threads, x->touched.groups.count, group_cycles(x), apply_groups, x);
}

xishu_status xs_table_gradient_capacity(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_table_row *rows;
    int64_t dense = 0, values = 0;
    XS_TRY(xs_table_locate(call, job->indices, &rows));
    for (int64_t q = 0; q < job->indices->rows; q++) {
        dense += rows[q].count == XS_DENSE_ROW;
        values = xs_min(values + xs_max(rows[q].count, 0), call->t.scattered_values);
    }
    job->grad_stored->dense.capacity = xs_min(dense, call->t.dense_rows);
    job->grad_stored->scattered.capacity = values;
    return XISHU_OK;
}
