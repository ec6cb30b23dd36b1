#include "cpu/table/update.h"

#include "runtime/settings.h"

struct xs_stepper xs_stepper_of(const struct xs_table_call *call, const struct xs_table_job *job)
{
    const xishu_block_optimizer *given = job->optimizer;
    struct xs_stepper s = {.t = &call->t,
                           .kernels = xs_table_step_tables[xs_isa()][call->type],
                           .rule = {.name = XISHU_STEP_SGD, .rate = -job->alpha},
                           .sum_size = xs_size_of(xs_types[call->type].sum)};
    if (given) {
        const bool is_fp16 = call->type == ACL_FLOAT16;
        s.rule = (struct xs_table_rule){given->rule, given->rate, given->epsilon,
                                        .dropped_bits = is_fp16 ? 13 : 16,
                                        .least_normal = is_fp16 ? 0x1p-14F : 0};
        s.seed = given->seed;
    }
    s.scattered_rule = s.rule;
    if (given && given->rule != XISHU_STEP_SGD) {
        s.scattered_rule.name = XISHU_STEP_ADAGRAD;
        s.dense_sums = given->dense_sums.data;
        s.scattered_sums = given->scattered_sums;
        s.sums_pitch = call->t.dense_rows > 1 ? given->dense_sums.row_stride * s.sum_size : 0;
    }
    return s;
}

static uint32_t noise_for(const struct xs_stepper *s, int64_t place)
{
    const uint64_t golden = 0x9E3779B97F4A7C15,
                   once = (s->seed * golden + (uint64_t)place) * golden;
    return (uint32_t)((once ^ once >> 32) * golden >> 32);
}

void xs_step_dense(const struct xs_stepper *s, int64_t slot, int64_t later,
                   struct xs_table_change *change)
{
    if (s->t->width == 0)
        return;
    change->values = s->t->dense + slot * s->t->row_pitch;
    change->count = s->t->width;
    change->noise = noise_for(s, slot);
    change->state = xs_at(s->dense_sums, slot * s->sums_pitch);
    change->later_state = xs_at(s->dense_sums, later * s->sums_pitch);
    s->kernels->step(&s->rule, change);
}

void xs_step_scattered(const struct xs_stepper *s, int64_t position, int64_t count,
                       struct xs_table_change *change)
{
    change->values = s->t->scattered + position * s->t->value_size;
    change->count = count;
    change->noise = noise_for(s, -1) + (uint32_t)position;
    if (s->scattered_sums)
        change->later_state = change->state = s->scattered_sums + position * s->sum_size;
    s->kernels->step(&s->scattered_rule, change);
}

/* ---- From a gradient that is written out ---- */

struct update {
    struct xs_stepper stepper;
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
    const struct xs_table_view *t = x->stepper.t;
    const xishu_block_entries *step = &x->gradient->dense;
    struct xs_fetcher state;
    (void)worker;
    for (int64_t i = lo; i < hi; i++)
        x->rows[i] = xs_dense_row(t->dense + step->indices[i] * t->row_pitch);
    struct xs_table_change change = {.factor = 1,
                                     .fetcher = xs_start_fetcher(&state, t, x->rows + lo, hi - lo)};
    for (int64_t i = lo; i < hi; i++) {
        change.gradient = xs_at(step->values, i * t->width * t->value_size);
        xs_step_dense(&x->stepper, step->indices[i],
                      step->indices[xs_min(i + XS_STEP_AHEAD, hi - 1)], &change);
    }
}

static void update_scattered(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct update *x = context;
    const xishu_block_entries *step = &x->gradient->scattered;
    struct xs_table_change change = {.factor = 1};
    (void)worker;
    for (int64_t end = lo; lo < hi; lo = end) {
        while (end < hi && step->indices[end] - step->indices[lo] == end - lo)
            end++;
        change.gradient = xs_at(step->values, lo * x->stepper.t->value_size);
        xs_step_scattered(&x->stepper, step->indices[lo], end - lo, &change);
    }
}

xishu_status xs_table_update(struct xs_table_call *call, const struct xs_table_job *job)
{
    enum { VALUE_CYCLES = 10 };
    struct update x = {xs_stepper_of(call, job), job->grad_stored, NULL};
    XS_TRY(check_indices(&job->grad_stored->dense, call->t.dense_rows, "dense"));
    XS_TRY(check_indices(&job->grad_stored->scattered, call->t.scattered_values, "scattered"));
    XS_TABLE_TAKE(call, x.rows, job->grad_stored->dense.count);
    xs_parallel_ranges(call->threads, job->grad_stored->dense.count, xs_table_row_cycles(call),
                       update_dense, &x);
    xs_parallel_ranges(call->threads, job->grad_stored->scattered.count, VALUE_CYCLES,
                       update_scattered, &x);
    return XISHU_OK;
}
