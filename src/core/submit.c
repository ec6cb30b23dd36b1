#include "core/submit.h"

#include "core/plans.h"
#include "core/rules.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

/* Work of up to this many multiply-adds takes less time than waking the executor. */
enum { TINY_WORK = 1 << 14, PLANNING_WORK_PER_ENTRY = 16 };

const struct xs_backend *xs_device(void)
{
    return &xs_cpu_backend;
}

/* ---- Checking ---- */

xishu_status xs_check_shapes(const struct xs_job *job)
{
    const struct xs_rules *rules = xs_rules_of(job);
    const struct xs_operator_table *op = xs_backend_of(job)->operators[job->op];
    XS_TRY(rules->check_shapes(job));
    if (op && (!op->supports || op->supports(job)))
        return XISHU_OK;
    const struct xs_outline outline = rules->outline(job);
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, which %s does not take", outline.typed,
                   xs_type_name(outline.type), rules->name);
}

xishu_status xs_check_data(const struct xs_job *job, bool planning)
{
    struct xs_operands operands;
    xs_begin_operands(&operands, job->on_device && xs_strict(), planning);
    XS_TRY(xs_rules_of(job)->use_operands(job, &operands));
    return xs_use_array(&operands, job->plans.buffer, 1, planning ? XS_WRITES : XS_READS);
}

xishu_status xs_check(const struct xs_job *job)
{
    XS_TRY(xs_check_shapes(job));
    return xs_check_data(job, false);
}

/* ---- Running ---- */

xishu_status xs_run_unchecked(const struct xs_job *job)
{
    const struct xs_backend *backend = xs_backend_of(job);
    struct xs_plan plan;
    XS_TRY(xs_acquire_plan(backend, job, &plan));
    const xishu_status status = backend->operators[job->op]->run(job, &plan);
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

xishu_status xs_submit(const struct xs_job *job, struct xs_stream *stream, unsigned delivery)
{
    const bool planning = delivery & XS_PLAN_ONLY;
    const struct xs_command command = {job->function, planning ? plan_command : run_command, job,
                                       sizeof *job, !stream || is_tiny(job, planning)};
    if (delivery & XS_AND_WAIT)
        return xs_run_in_order(stream, command.run, job, command.tiny);
    return xs_backend_of(job)->enqueue(stream, &command);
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
    struct xs_plan plans[2] = {{0}};
    *rehearsal = true;
    xishu_status status = xs_acquire_plan(backend, first, &plans[0]);
    if (status == XISHU_OK)
        status = xs_acquire_plan(backend, second, &plans[1]);
    if (status == XISHU_OK)
        status = backend->operators[second->op]->run(second, &plans[1]);
    *rehearsal = false;
    if (status == XISHU_OK)
        status = backend->operators[first->op]->run(first, &plans[0]);
    if (status == XISHU_OK)
        status = backend->operators[second->op]->run(second, &plans[1]);
    xs_release_plan(backend, &plans[0]);
    xs_release_plan(backend, &plans[1]);
    xs_scratch_trim();
    return status;
}

xishu_status xs_explain(const struct xs_job *job, char *text, size_t size, size_t *length)
{
    const struct xs_backend *backend = xs_backend_of(job);
    struct xs_plan plan;
    XS_TRY(xs_acquire_plan(backend, job, &plan));
    *length = backend->operators[job->op]->explain(job, &plan, text, size);
    xs_release_plan(backend, &plan);
    return XISHU_OK;
}
