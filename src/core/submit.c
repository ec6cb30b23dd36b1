#include "core/submit.h"

#include "core/plans.h"
#include "core/rules.h"
#include "core/strict.h"
#include "core/strict/order.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

/* Work of up to this many multiply-adds takes less time than waking the executor. */
enum { TINY_WORK = 1 << 14, PLANNING_WORK_PER_ENTRY = 16 };

const struct xs_backend *xs_device(void)
{
    if (UNLIKELY(xs_device_choice() != XS_CPU_DEVICE))
        return &xs_opencl_backend;
    return UNLIKELY(xs_strict()) ? xs_strict_backend() : &xs_cpu_backend;
}

static xishu_status list_operands(const struct xs_job *job, bool strict, bool planning,
                                  struct xs_operands *operands)
{
    xs_begin_operands(operands, strict, planning);
    XS_TRY(xs_rules_of(job)->use_operands(job, operands));
    /* An operator that has no plans may use its buffer as scratch. */
    const bool scratch = job->op == XS_ADDMM || job->op == XS_VECTOR || job->op == XS_CONVERT;
    return xs_use_array(operands, job->plans.buffer, 1, planning || scratch ? XS_WRITES : XS_READS);
}

NOINLINE bool touches(const struct xs_accelerator *accelerator, const struct xs_job *job)
{
    struct xs_operands operands;
    (void)list_operands(job, false, false, &operands); /* xs_check_data reports a fault. */
    for (int i = 0; i < operands.count; i++)
        if (accelerator->room_at((const void *)operands.uses[i].span.lo) >= 0)
            return true;
    return false;
}

const struct xs_backend *xs_backend_of(const struct xs_job *job)
{
    const struct xs_backend *device = xs_device();
    return job->on_device || (device->accelerator && touches(device->accelerator, job))
               ? device
               : &xs_cpu_backend;
}

/* ---- Checking ---- */

static xishu_status check_offered(const struct xs_accelerator *accelerator,
                                  const struct xs_operator_table *op, const struct xs_job *job)
{
    XS_TRY(accelerator->open());
    const char *lacking = op ? accelerator->lacks(job) : xs_rules_of(job)->name;
    if (!lacking)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "the device, %s, lacks %s", accelerator->name(),
                   lacking);
}

static xishu_status check_resident(const struct xs_accelerator *accelerator, struct xs_span span)
{
    const int64_t room = accelerator->room_at((const void *)span.lo);
    if (room < 0)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is not memory from aclrtMalloc, so the device cannot reach it",
                       span.name);
    if ((uint64_t)room >= span.hi - span.lo)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s needs %zu bytes, but its block has %" PRId64 " left",
                   span.name, (size_t)(span.hi - span.lo), room);
}

xishu_status xs_check_shapes(const struct xs_job *job)
{
    const struct xs_rules *rules = xs_rules_of(job);
    XS_TRY(rules->check_shapes(job));
    const struct xs_backend *backend = xs_backend_of(job);
    const struct xs_operator_table *op = backend->operators[job->op];
    if (backend->accelerator)
        XS_TRY(check_offered(backend->accelerator, op, job));
    if (op && (!op->supports || op->supports(job)))
        return XISHU_OK;
    const struct xs_outline outline = rules->outline(job);
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, which %s does not take%s", outline.typed,
                   xs_type_name(outline.type), rules->name,
                   backend->accelerator ? " on this device" : "");
}

xishu_status xs_check_reachable(const struct xs_backend *backend,
                                const struct xs_operands *operands)
{
    for (int i = 0; backend->accelerator && i < operands->count; i++)
        XS_TRY(check_resident(backend->accelerator, operands->uses[i].span));
    return XISHU_OK;
}

xishu_status xs_check_data(const struct xs_job *job, bool planning)
{
    struct xs_operands operands;
    XS_TRY(list_operands(job, job->on_device && xs_strict(), planning, &operands));
    return xs_check_reachable(xs_backend_of(job), &operands);
}

xishu_status xs_check(const struct xs_job *job)
{
    XS_TRY(xs_check_shapes(job));
    return xs_check_data(job, false);
}

/* ---- Running ---- */

static xishu_status run_planned(const struct xs_backend *backend, const struct xs_job *job,
                                const struct xs_plan *plan)
{
    XS_TRY(backend->operators[job->op]->run(job, plan));
    return xs_cancellation();
}

xishu_status xs_run_unchecked(const struct xs_job *job)
{
    const struct xs_backend *backend = xs_backend_of(job);
    struct xs_plan plan;
    XS_TRY(xs_cancellation());
    XS_TRY(xs_acquire_plan(backend, job, &plan));
    const xishu_status status = run_planned(backend, job, &plan);
    xs_release_plan(backend, &plan);
    xs_scratch_trim();
    return status;
}

xishu_status xs_run(const struct xs_job *job)
{
    XS_TRY(xs_check(job));
    return xs_run_unchecked(job);
}

static xishu_status run_command(const void *args)
{
    const struct xs_job *job = args;
    if (!job->alpha)
        return xs_run_unchecked(job);

    struct xs_job scaled = *job;
    const struct xs_outline outline = xs_rules_of(job)->outline(&scaled);
    struct xs_scaling *scaling = (struct xs_scaling *)outline.scaling;
    const size_t size = (size_t)xs_size_of(xs_types[outline.type].sum);
    XS_TRY(xs_backend_of(job)->copy(&scaling->alpha, job->alpha, size));
    XS_TRY(xs_backend_of(job)->copy(&scaling->beta, job->beta, size));
    return xs_run_unchecked(&scaled);
}

static xishu_status plan_command(const void *args)
{
    const struct xs_job *job = args;
    return xs_write_plan(xs_backend_of(job), job, &job->plans.given);
}

static bool is_tiny(const struct xs_job *job, bool planning)
{
    const struct xs_outline outline = xs_rules_of(job)->outline(job);
    const struct xs_sparse *a = outline.matrix;
    return outline.work <= TINY_WORK &&
           (!planning ||
            a->nnz + a->rows <= TINY_WORK / PLANNING_WORK_PER_ENTRY / xs_sparse_members(a));
}

static xishu_status deliver(const struct xs_job *job, struct xs_stream *stream, unsigned delivery)
{
    const bool planning = delivery & XS_PLAN_ONLY;
    const struct xs_command command = {job->function, planning ? plan_command : run_command, job,
                                       sizeof *job, .tiny = !stream || is_tiny(job, planning)};
    if (delivery & XS_AND_WAIT)
        return xs_run_in_order(stream, command.run, job, command.tiny);
    return xs_backend_of(job)->enqueue(stream, &command);
}

/* Planning reads only a pattern, and the values if they are constant or the plan is a product's. */
static bool planning_reads(const struct xs_outline *outline, const struct xs_operand_use *use)
{
    if (use->span.lo == (uintptr_t)outline->matrix->values)
        return outline->matrix->constant || outline->second;
    return !use->first;
}

static void list_touched(const struct xs_job *job, bool planning, struct xs_operands *operands)
{
    const struct xs_outline outline = xs_rules_of(job)->outline(job);
    const int64_t scalar = xs_size_of(xs_types[outline.type].sum);
    (void)list_operands(job, false, planning, operands); /* They have passed it before. */
    if (planning) {
        int kept = 0;
        for (int i = 0; i < operands->count; i++)
            if (planning_reads(&outline, &operands->uses[i]))
                operands->uses[kept++] = operands->uses[i];
        operands->count = kept;
    }
    if (job->alpha) {
        xs_touch(operands, xs_span_of(job->alpha, scalar, "alpha"), XS_READS);
        xs_touch(operands, xs_span_of(job->beta, scalar, "beta"), XS_READS);
    }
}

NOINLINE xishu_status deliver_strictly(const struct xs_job *job, struct xs_stream *stream,
                                       unsigned delivery)
{
    struct xs_operands operands;
    list_touched(job, delivery & XS_PLAN_ONLY, &operands);
    const bool waits = delivery & XS_AND_WAIT;
    XS_TRY(waits ? xs_check_order_of(stream, &operands)
                 : xs_admit(job->function, stream, &operands));
    XS_TRY(deliver(job, stream, delivery));
    return waits ? xs_note_follows(NULL, stream) : XISHU_OK;
}

xishu_status xs_submit(const struct xs_job *job, struct xs_stream *stream, unsigned delivery)
{
    if (UNLIKELY(job->on_device && xs_strict()))
        return deliver_strictly(job, stream, delivery);
    return deliver(job, stream, delivery);
}

xishu_status xs_run_both(const struct xs_job *first, const struct xs_job *second, bool *rehearsal)
{
    if (!first || !second)
        return first || second ? xs_run(first ? first : second) : XISHU_OK;

    struct xs_operands operands;
    xs_begin_operands(&operands, false, false);
    XS_TRY(xs_check_shapes(first));
    XS_TRY(xs_check_shapes(second));
    XS_TRY(xs_rules_of(first)->use_operands(first, &operands));
    XS_TRY(xs_rules_of(second)->use_operands(second, &operands));
    const struct xs_backend *backend = xs_backend_of(first);
    XS_TRY(xs_check_reachable(backend, &operands));
    XS_TRY(xs_check_reachable(xs_backend_of(second), &operands));

    struct xs_plan plans[2] = {{0}};
    *rehearsal = true;
    xishu_status status = xs_acquire_plan(backend, first, &plans[0]);
    if (status == XISHU_OK)
        status = xs_acquire_plan(backend, second, &plans[1]);
    if (status == XISHU_OK)
        status = run_planned(backend, second, &plans[1]);
    *rehearsal = false;
    if (status == XISHU_OK)
        status = run_planned(backend, first, &plans[0]);
    if (status == XISHU_OK)
        status = run_planned(backend, second, &plans[1]);
    xs_release_plan(backend, &plans[0]);
    xs_release_plan(backend, &plans[1]);
    xs_scratch_trim();
    return status;
}

xishu_status xs_prepare(const struct xs_job *job)
{
    const struct xs_backend *backend = xs_backend_of(job);
    struct xs_plan plan;
    XS_TRY(xs_acquire_plan(backend, job, &plan));
    xs_release_plan(backend, &plan);
    return XISHU_OK;
}

xishu_status xs_explain(const struct xs_job *job, char *text, size_t size, size_t *length)
{
    const struct xs_backend *backend = xs_backend_of(job);
    struct xs_plan plan;
    if (!backend->operators[job->op]->explain)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "the device does not explain its work");
    XS_TRY(xs_acquire_plan(backend, job, &plan));
    *length = backend->operators[job->op]->explain(job, &plan, text, size);
    xs_release_plan(backend, &plan);
    return XISHU_OK;
}
