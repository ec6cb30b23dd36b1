#include "api/aclnn/series.h"

#include <stdlib.h>

#include "core/strict/order.h"
#include "core/submit.h"
#include "runtime/settings.h"

/* ---- Axes ---- */

bool xs_join_axes(struct xs_axis *inner, const struct xs_axis *outer)
{
    if (inner->count == 1) {
        *inner = *outer;
        return true;
    }
    for (int role = 0; role < XS_ROLES; role++)
        if (outer->strides[role] != inner->count * inner->strides[role])
            return false;
    if (outer->count > XS_MAX_COUNT / inner->count)
        return false;
    inner->count *= outer->count;
    return true;
}

static struct xs_axis take_axis(struct xs_loops *loops, int d)
{
    if (loops->rank == 0)
        return (struct xs_axis){.count = 1};
    const struct xs_axis axis = loops->axes[d];
    loops->axes[d] = loops->axes[--loops->rank];
    return axis;
}

void xs_add_axis(struct xs_loops *loops, struct xs_axis axis)
{
    if (axis.count == 1)
        return;
    for (int d = 0; d < loops->rank; d++) {
        struct xs_axis other = loops->axes[d];
        if (xs_join_axes(&other, &axis))
            axis = other;
        else if (!xs_join_axes(&axis, &other))
            continue;
        take_axis(loops, d);
        d = -1; /* The longer axis may join one that was passed over. */
    }
    loops->axes[loops->rank++] = axis;
}

struct xs_axis xs_take_longest_axis(struct xs_loops *loops)
{
    int best = 0;
    for (int d = 1; d < loops->rank; d++)
        if (loops->axes[d].count > loops->axes[best].count)
            best = d;
    return take_axis(loops, best);
}

struct xs_axis xs_take_densest_axis(struct xs_loops *loops)
{
    int best = 0;
    for (int d = 1; d < loops->rank; d++)
        if (llabs(loops->axes[d].strides[XS_OUT]) < llabs(loops->axes[best].strides[XS_OUT]))
            best = d;
    return take_axis(loops, best);
}

/* ---- The jobs ---- */

static bool is_one_job(const struct xs_series *series)
{
    return series->loops->rank == 0 && !xs_only_clears(series->front);
}

static int64_t count_jobs(const struct xs_loops *loops)
{
    int64_t count = 1;
    for (int d = 0; d < loops->rank; d++)
        count *= loops->axes[d].count;
    return count;
}

static struct xs_job job_at(const struct xs_job *first, const struct xs_loops *loops, int64_t index)
{
    struct xs_job job = *first;
    for (int d = 0; d < loops->rank; index /= loops->axes[d++].count)
        for (enum xs_tensor_role role = XS_LEFT; role < XS_ROLES; role++) {
            const struct xs_axis *axis = &loops->axes[d];
            xishu_stack *view = xs_view_of(&job.addmm, role);
            view->first = xs_stack_member(
                &(xishu_stack){view->first, axis->count, axis->strides[role]}, index % axis->count);
        }
    return job;
}

/* ---- Checks. Each job's own hold for the others too, so these cover what lies between jobs. ----
 */

static xishu_status check_output_steps(const struct xs_series *series)
{
    const xishu_stack *out = &series->job.addmm.out;
    struct xs_loops all = *series->loops;
    xs_add_axis(&all, (struct xs_axis){out->count, {[XS_OUT] = out->stride}});
    xs_add_axis(&all, (struct xs_axis){out->first.rows, {[XS_OUT] = out->first.row_stride}});
    xs_add_axis(&all, (struct xs_axis){out->first.cols, {[XS_OUT] = out->first.col_stride}});
    for (int64_t inside = 0; all.rank > 0;) {
        const struct xs_axis axis = xs_take_densest_axis(&all);
        if (llabs(axis.strides[XS_OUT]) <= inside)
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "%s has a dimension of %" PRId64 " with a stride of %" PRId64
                           ", so it overlaps itself",
                           series->front->names[XS_OUT], axis.count, axis.strides[XS_OUT]);
        inside += (axis.count - 1) * llabs(axis.strides[XS_OUT]);
    }
    return XISHU_OK;
}

xishu_status xs_check_series_shapes(const struct xs_series *series)
{
    if (!xs_only_clears(series->front))
        XS_TRY(xs_check_shapes(&series->job));
    return is_one_job(series) || xs_stack_is_empty(&series->job.addmm.out)
               ? XISHU_OK
               : check_output_steps(series);
}

static xishu_status use_whole(const struct xs_series *series, enum xs_tensor_role role,
                              struct xs_operands *operands)
{
    const xishu_stack *view = xs_view_of((struct xs_addmm_job *)&series->job.addmm, role);
    if (xs_stack_is_empty(view))
        return XISHU_OK;
    struct xs_span span = xs_stack_span(view, series->front->names[role]);
    for (int d = 0; d < series->loops->rank; d++) {
        const struct xs_axis *axis = &series->loops->axes[d];
        const int64_t reach =
            (axis->count - 1) * axis->strides[role] * xs_size_of(view->first.type);
        span.lo += (uintptr_t)xs_min(reach, 0);
        span.hi += (uintptr_t)xs_max(reach, 0);
    }
    return xs_use_array(operands, span, xs_types[view->first.type].alignment,
                        role == XS_OUT ? XS_WRITES : XS_READS);
}

xishu_status xs_check_series_data(const struct xs_series *series)
{
    if (is_one_job(series))
        return xs_check_data(&series->job, false);
    struct xs_operands operands;
    xs_begin_operands(&operands, xs_strict(), false);
    for (enum xs_tensor_role role = XS_LEFT; role < XS_ROLES; role++)
        XS_TRY(use_whole(series, role, &operands));
    XS_TRY(xs_use_array(&operands, series->job.plans.buffer, 1, XS_WRITES));
    return xs_check_reachable(xs_device(), &operands);
}

/* ---- Running ---- */

struct queued_series {
    struct xs_job first;
    struct xs_loops loops;
    bool only_clears;
};

static xishu_status clear(const xishu_stack *out)
{
    if (xs_device()->accelerator)
        return xs_device()->accelerator->clear(out);
    const int64_t run = out->first.col_stride == 1 ? out->first.cols : 1;
    const size_t bytes = (size_t)(run * xs_size_of(out->first.type));
    for (int64_t member = 0; member < out->count; member++) {
        const xishu_dense d = xs_stack_member(out, member);
        for (int64_t i = 0; i < d.rows; i++)
            for (int64_t j = 0; j < d.cols; j += run)
                XS_TRY(xs_device()->fill(xs_dense_at(&d, i, j), 0, bytes));
    }
    return XISHU_OK;
}

static xishu_status run_series(const void *args)
{
    const struct queued_series *q = args;
    for (int64_t i = 0, count = count_jobs(&q->loops); i < count; i++) {
        const struct xs_job job = job_at(&q->first, &q->loops, i);
        XS_TRY(q->only_clears ? clear(&job.addmm.out) : xs_run_unchecked(&job));
    }
    return XISHU_OK;
}

/* Job by job, since two streams may each take some heads of one tensor. Nothing becomes pending
 * until every job has passed. */
static xishu_status admit(const struct xs_series *series, struct xs_stream *stream)
{
    const char *const *names = series->front->names;
    const int64_t count = count_jobs(series->loops);
    for (int64_t turn = 0; turn < 2 * count; turn++) {
        struct xs_job job = job_at(&series->job, series->loops, turn % count);
        struct xs_operands operands;
        xs_begin_operands(&operands, false, false);
        for (enum xs_tensor_role role = XS_LEFT; role < XS_ROLES; role++)
            XS_TRY(xs_use_stack(&operands, xs_view_of(&job.addmm, role), names[role],
                                role == XS_OUT ? XS_WRITES : XS_READS));
        xs_touch(&operands, job.plans.buffer, XS_WRITES);
        XS_TRY(turn < count ? xs_check_order_of(stream, &operands)
                            : xs_admit(job.function, stream, &operands));
    }
    return XISHU_OK;
}

xishu_status xs_submit_series(const struct xs_series *series, struct xs_stream *stream)
{
    if (is_one_job(series))
        return xs_submit(&series->job, stream, XS_RUN);
    if (xs_strict())
        XS_TRY(admit(series, stream));
    const struct queued_series q = {series->job, *series->loops, xs_only_clears(series->front)};
    return xs_device()->enqueue(stream, &(struct xs_command){series->job.function, run_series, &q,
                                                             sizeof q, .tiny = false});
}
