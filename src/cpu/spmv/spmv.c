/* y = alpha * A * x + beta * y, with A sparse. */
#include "cpu/common/row_plan.h"
#include "cpu/spmm/spmm.h"
#include "cpu/spmv/plan.h"

static bool supports(const struct xs_job *job)
{
    return xs_spmv_tables[XS_ISA_PORTABLE][job->spmv.a.type];
}

static int64_t plan_bytes(const struct xs_job *job)
{
    return xs_spmv_plan_bytes(&job->spmv.a);
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    return xs_spmv_write_plan(&job->spmv, plan->memory);
}

static struct xs_plan_kind plan_kind(const struct xs_job *job)
{
    const struct xs_sparse *a = &job->spmv.a;
    if (a->type != job->spmv.x.type) /* Its values are widened as they are read. */
        return (struct xs_plan_kind){0};
    return (struct xs_plan_kind){xs_plan_key(XS_SPMV_PLAN, a, a->type), true};
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_spmv_plan *contents = plan->memory;
    if (contents)
        return plan->has_values || !contents->has_values;
    return xs_is_plain(&job->spmv.a) || xs_spmm_direct_takes(&job->spmv.a) ||
           xs_spmv_native_kernel_for(&job->spmv.a, XS_ISA_PORTABLE);
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    return xs_spmv_execute(&job->spmv, plan->memory);
}

const struct xs_operator_table xs_cpu_spmv = {.supports = supports,
                                              .plan_bytes = plan_bytes,
                                              .prepare = prepare,
                                              .plan_kind = plan_kind,
                                              .can_run = can_run,
                                              .run = run};
