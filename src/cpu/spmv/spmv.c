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
    /* A plan may regroup a format that has its own kernel, which changes the order of its sums. So
     * those get theirs at the first call. */
    const double entry = XS_SPMV_PLANNING_CYCLES + xs_regrouping_cycles(a);
    return (struct xs_plan_kind){.key = xs_plan_key(XS_SPMV_PLAN, a, a->type),
                                 .uses_values = true,
                                 .price = xs_is_plain(a) ? entry * (double)(a->nnz + a->rows) : 0};
}

static double regret(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_sparse *a = &job->spmv.a;
    const double entry = xs_is_stored_by_rows(a) ? XS_SPMV_SAVED_CYCLES : XS_SPMV_SCATTER_CYCLES;
    return plan->memory ? 0 : entry * (double)a->nnz + XS_SPMV_ROW_CYCLES * (double)a->rows / 2;
}

static int64_t bytes_used(const struct xs_job *job, const struct xs_plan *plan)
{
    (void)job;
    return ((const struct xs_spmv_plan *)plan->memory)->bytes;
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
                                              .run = run,
                                              .regret = regret,
                                              .bytes_used = bytes_used};
