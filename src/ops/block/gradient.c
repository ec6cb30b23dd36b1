#include "ops/block/gradient.h"

#include "ops/block/block.h"

xishu_status xs_block_touched(struct xs_block_call *call, const struct xs_block_row *rows,
                              int64_t count, struct xs_touched *touched)
{
    const struct xs_block_view *t = &call->t;
    const struct xs_groups *groups = &touched->groups;
    struct xs_keyed *hits;
    int64_t hit_count = 0;
    XS_BLOCK_TAKE(call, hits, count);
    for (int64_t q = 0; q < count; q++) {
        hits[hit_count].item = q;
        hit_count += rows[q].count != 0;
    }
    for (int64_t i = 0; i < hit_count; i++) {
        const struct xs_block_row row = rows[hits[i].item];
        hits[i].key = row.count == XS_DENSE_ROW
                          ? ((const char *)row.values - t->dense) / t->row_pitch
                          : t->dense_rows + xs_position_of(t, row);
    }
    touched->rows = rows;
    XS_TRY(xs_block_group(call, hits, hit_count, &touched->groups));

    int64_t dense = groups->count;
    while (dense > 0 && xs_touched_row(touched, dense - 1).count != XS_DENSE_ROW)
        dense--;
    touched->dense_groups = dense;
    XS_BLOCK_TAKE(call, touched->value_starts, groups->count - dense + 1);
    touched->value_starts[0] = 0;
    for (int64_t s = 0, end = 0; s < groups->count - dense; s++) {
        const struct xs_block_row row = xs_touched_row(touched, dense + s);
        if (xs_position_of(t, row) < end)
            return XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged: two scattered rows overlap");
        end = xs_position_of(t, row) + row.count;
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

void xs_write_gradient_indices(const struct xs_block_call *call, const struct xs_touched *touched,
                               xishu_block_gradient *gradient)
{
    const struct xs_groups *groups = &touched->groups;
    int64_t count = 0;
    for (int64_t g = 0; g < touched->dense_groups; g++)
        gradient->dense.indices[g] = groups->sorted[groups->starts[g]].key;
    for (int64_t g = touched->dense_groups; g < groups->count; g++) {
        const struct xs_block_row row = xs_touched_row(touched, g);
        for (int64_t p = 0; p < row.count; p++)
            gradient->scattered.indices[count++] = xs_position_of(&call->t, row) + p;
    }
    gradient->dense.count = touched->dense_groups;
    gradient->scattered.count = count;
}

xishu_status xs_prepare_gradient(struct xs_block_call *call, const struct xs_block_row *rows,
                                 int64_t count, struct xs_gradient_sum *x)
{
    x->call = call;
    XS_TRY(xs_block_touched(call, rows, count, &x->touched));
    XS_TRY(xs_check_gradient_room(&x->touched, x->gradient));
    const int64_t addends = x->touched.groups.starts[x->touched.groups.count] * x->term_count;
    XS_BLOCK_TAKE(call, x->addends, addends);
    XS_BLOCK_TAKE(call, x->factors, addends);
    XS_TRY(xs_block_worker_rows(call, call->t.width, &x->sums));
    return xs_block_worker_rows(call, call->t.width, &x->full_rows);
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

static void sum_groups(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct xs_gradient_sum *x = context;
    const struct xs_block_view *t = &x->call->t;
    const int64_t *starts = x->touched.groups.starts, terms = x->term_count;
    list_addends(x, starts[lo], starts[hi]);
    for (int64_t g = lo; g < hi; g++) {
        const int64_t first = starts[g] * terms, scattered = g - x->touched.dense_groups;
        const struct xs_block_sum sum = {
            .run = {x->addends + first, starts[g + 1] * terms - first, NULL},
            .factors = x->factors + first,
            .sums = xs_worker_row(x->sums, worker),
            .out = scattered < 0 ? xs_at(x->gradient->dense.values, g * t->width * t->value_size)
                                 : xs_worker_row(x->full_rows, worker)};
        x->call->sum->add_up(t, &sum);
        if (scattered >= 0)
            x->call->copy->pick(t, xs_touched_row(&x->touched, g), sum.out,
                                xs_at(x->gradient->scattered.values,
                                      x->touched.value_starts[scattered] * t->value_size));
    }
}

void xs_write_gradient(struct xs_gradient_sum *x)
{
    const struct xs_groups *groups = &x->touched.groups;
    const double addends_each =
        (double)(groups->starts[groups->count] * x->term_count) / (double)xs_max(groups->count, 1);
    xs_write_gradient_indices(x->call, &x->touched, x->gradient);
    xs_block_for(x->call->threads, groups->count, addends_each * xs_block_row_cycles(x->call),
                 sum_groups, x);
}

xishu_status xs_block_gradient_capacity(struct xs_block_call *call, const xishu_dense *indices,
                                        xishu_block_gradient *gradient)
{
    struct xs_block_row *rows;
    int64_t dense = 0, values = 0;
    XS_TRY(xs_block_locate(call, indices, &rows));
    for (int64_t q = 0; q < indices->rows; q++) {
        dense += rows[q].count == XS_DENSE_ROW;
        values = xs_min(values + xs_max(rows[q].count, 0), call->t.scattered_values);
    }
    gradient->dense.capacity = xs_min(dense, call->t.dense_rows);
    gradient->scattered.capacity = values;
    return XISHU_OK;
}
