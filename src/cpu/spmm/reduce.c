#include "cpu/spmm/reduce.h"

#include <string.h>

#include "cpu/common/cutter.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/staging.h"
#include "cpu/spmm/kernels/reduce.h"
#include "cpu/spmm/spmm.h"

bool xs_reduce_supports(aclDataType type)
{
    return xs_reduce_tables[XS_ISA_PORTABLE][type];
}

/* ---- The plan: A's rows, and then any offsets of its columns ---- */

static bool divides_by_columns(const struct xs_spmm_job *job)
{
    return job->reduction == XISHU_REDUCE_MEAN && job->step == XS_GRADIENT_OF_B;
}

static bool plans_columns(const struct xs_spmm_job *job)
{
    return divides_by_columns(job) && job->a.format != XISHU_FORMAT_CSC;
}

int64_t xs_reduce_plan_bytes(const struct xs_spmm_job *job)
{
    return xs_row_plan_bytes(&job->a) + (plans_columns(job) ? 8 * (job->a.cols + 1) : 0);
}

struct xs_plan_kind xs_reduce_plan_kind(const struct xs_spmm_job *job)
{
    return plans_columns(job)
               ? (struct xs_plan_kind){.key = xs_plan_key(XS_ROW_PLAN, &job->a,
                                                          XS_ROWS_AND_COLUMN_OFFSETS)}
               : xs_row_plan_kind(&job->a);
}

xishu_status xs_reduce_prepare(const struct xs_spmm_job *job, const struct xs_plan *plan)
{
    XS_TRY(xs_write_row_plan(&job->a, job->threads, plan));
    if (!plans_columns(job))
        return XISHU_OK;
    const struct xs_rows rows = xs_planned_rows(&job->a, plan);
    int64_t *offsets = xs_at(plan->memory, xs_row_plan_bytes(&job->a));
    memset(offsets, 0, (size_t)(rows.cols + 1) * sizeof *offsets);
    for (int64_t p = 0; p < rows.nnz; p++)
        offsets[xs_index(rows.columns, p) + 1]++;
    for (int64_t j = 0; j < rows.cols; j++)
        offsets[j + 1] += offsets[j];
    return XISHU_OK;
}

static struct xs_indices column_offsets(const struct xs_spmm_job *job, const struct xs_plan *plan)
{
    if (plans_columns(job))
        return (struct xs_indices){xs_at(plan->memory, xs_row_plan_bytes(&job->a)), true, 0};
    return divides_by_columns(job) ? job->a.outer : (struct xs_indices){0};
}

/* ---- Running ---- */

struct work {
    const struct xs_spmm_job *job;
    const struct xs_reduce_kernels *kernels;
    enum xs_reduce_step step;
    const struct xs_reduce_operands *operands;
};

static void run_rows(const void *context, const struct xs_row_range *range)
{
    const struct work *work = context;
    work->kernels->steps[work->step](range, work->operands);
}

static void run_fused_rows(const void *context, const struct xs_row_range *range)
{
    const struct work *work = context;
    for (int64_t head = 0; head < work->operands->heads; head++) {
        const xishu_dense c = xs_stack_member(&work->operands->c, head);
        const struct xs_epilogue epilogue = xs_spmm_epilogue(work->job, head, &c);
        work->kernels->fused(range, work->operands, work->step, head, &epilogue);
    }
}

/* Heads that lie side by side and share their values are one wide head. */
static struct xs_reduce_operands join_heads(struct xs_reduce_operands o)
{
    if (o.values.col_stride == 0 && o.b.stride == o.width && o.c.stride == o.width &&
        (!o.winners.first.data || o.winners.stride == o.width)) {
        o.width *= o.heads;
        o.heads = 1;
    }
    return o;
}

/* The kernel counts a row's entries in a lane, which may be 32 bits. */
static xishu_status check_rankable(const struct xs_rows *rows)
{
    for (int64_t i = 0; rows->nnz > INT32_MAX && i < rows->rows; i++)
        if (xs_row_length(rows, i) > INT32_MAX)
            return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                           "row %" PRId64 " of a has %" PRId64
                           " entries; max and min take up to 2^31 - 1",
                           i, xs_row_length(rows, i));
    return XISHU_OK;
}

static enum xs_reduce_step step_of(const struct xs_spmm_job *job)
{
    if (job->step == XS_GRADIENT_OF_VALUES)
        return XS_VALUE_GRADIENTS;
    if (!xs_picks_winners(job->reduction))
        return XS_SUM;
    return job->step == XS_FORWARD ? XS_EXTREME : XS_SUM_OF_WINNERS;
}

xishu_status xs_reduce(const struct xs_spmm_job *job, const struct xs_plan *plan)
{
    const struct xs_rows rows = xs_planned_rows(&job->a, plan);
    const enum xs_reduce_step step = step_of(job);
    const aclDataType type = job->values.type;
    const bool to_values = step == XS_VALUE_GRADIENTS;
    if (step == XS_EXTREME)
        XS_TRY(check_rankable(&rows));

    struct xs_staging staging = {.threads = job->threads, .rehearsal = job->rehearsal};
    xishu_stack values = xishu_single(job->values), b = job->b, c = job->c;
    xishu_stack winners = job->has_winners ? job->winners : (xishu_stack){0};
    const bool no_beta = xs_scalar_equals(&job->scaling.beta, type, 0);
    const bool overwrites = no_beta || job->has_addend;
    const bool scaled = !no_beta || !xs_scalar_equals(&job->scaling.alpha, type, 1);
    const bool fused =
        xs_is_fused(job) || (scaled && job->step == XS_FORWARD && xs_types[type].kind == XS_REAL);
    if (values.first.col_stride == 0)
        values.first.cols = 1;
    xs_staging_add(&staging, &values, to_values ? xs_use_of_entries(&job->a, &rows) : XS_READ);
    xs_staging_add(&staging, &b, XS_READ);
    xs_staging_add(&staging, &c, to_values ? XS_READ : overwrites ? XS_WRITTEN : XS_UPDATED);
    if (job->has_winners)
        xs_staging_add(&staging, &winners, step == XS_EXTREME ? XS_WRITTEN : XS_READ);
    XS_TRY(xs_stage(&staging));
    if (job->rehearsal)
        return XISHU_OK;

    struct xs_reduce_operands o = {
        .width = c.first.cols,
        .heads = c.count,
        .values = values.first,
        .b = b,
        .c = c,
        .winners = winners,
        .wide_winners = winners.first.type == ACL_INT64,
        .mean = job->reduction == XISHU_REDUCE_MEAN && job->step != XS_GRADIENT_OF_B,
        .min = job->reduction == XISHU_REDUCE_MIN,
        .column_offsets = column_offsets(job, plan),
        .conjugate_values = job->conjugate_a,
        .conjugate_b = job->conjugate_b,
        .scaling = job->scaling,
    };
    o.values.col_stride = o.values.cols > 1 ? o.values.col_stride : 0;
    o = to_values || fused ? o : join_heads(o);
    const int64_t bytes = o.width * xs_size_of(xs_types[type].sum);
    const struct work work = {job, xs_reduce_tables[xs_isa_for_rows(bytes)][type], step, &o};
    xs_for_row_ranges(&rows, (double)bytes * (double)o.heads, job->threads,
                      fused ? run_fused_rows : run_rows, &work);
    xs_unstage(&staging);
    return XISHU_OK;
}
