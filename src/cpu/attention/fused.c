/* Fused attention. Its plan is the pattern's rows and, for some gradients, its columns. */
#include "cpu/attention/kernels/fused.h"

#include "cpu/common/cutter.h"
#include "cpu/common/locality.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/staging.h"
#include "runtime/scratch.h"
#include "runtime/threads/cancel.h"

enum { RANGE_WORK = 2048 };

/* ---- Plans ---- */

static bool walks_columns(const struct xs_fused_attention_job *j)
{
    return j->has_gradient[XS_KEYS] || j->has_gradient[XS_FEATURES];
}

static int64_t bytes_for_rows(const struct xs_sparse *a)
{
    return xs_is_stored_by_rows(a) ? 0 : xs_row_plan_bytes(a);
}

/* The columns follow the rows. */
static struct xs_plan plan_of_columns(const struct xs_sparse *a, struct xs_plan plan)
{
    plan.memory = xs_at(plan.memory, bytes_for_rows(a));
    return plan;
}

static int64_t plan_bytes(const struct xs_job *job)
{
    const struct xs_fused_attention_job *j = &job->fused_attention;
    const struct xs_sparse transpose = xs_sparse_transposed(j->a);
    return bytes_for_rows(&j->a) + (walks_columns(j) ? bytes_for_rows(&transpose) : 0);
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_fused_attention_job *j = &job->fused_attention;
    const struct xs_sparse transpose = xs_sparse_transposed(j->a);
    const struct xs_plan columns = plan_of_columns(&j->a, *plan);
    XS_TRY(xs_write_row_plan(&j->a, j->threads, plan));
    return walks_columns(j) ? xs_write_row_plan(&transpose, j->threads, &columns) : XISHU_OK;
}

/* A plan of one part is the one that other operators keep. */
static struct xs_plan_kind plan_kind(const struct xs_job *job)
{
    const struct xs_fused_attention_job *j = &job->fused_attention;
    const struct xs_sparse transpose = xs_sparse_transposed(j->a);
    if (!walks_columns(j) || xs_is_stored_by_rows(&transpose))
        return xs_row_plan_kind(&j->a);
    if (xs_is_stored_by_rows(&j->a))
        return xs_row_plan_kind(&transpose);
    return (struct xs_plan_kind){.key = xs_plan_key(XS_ROW_PLAN, &j->a, XS_ROWS_AND_COLUMNS)};
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    return plan->memory || !plan_kind(job).key;
}

/* ---- Running ---- */

struct walk {
    const struct xs_fused_attention_job *job;
    const struct xs_fused_kernels *kernels;
    char *summaries, *carried;
    int64_t carried_bytes; /* Of each worker. */
    int64_t entry_bytes;   /* That an entry reads. */

    enum xs_fused_pass pass;
    struct xs_rows rows;
    int prefetch;
};

static void run_range(void *context, int64_t index, int worker)
{
    const struct walk *w = context;
    const struct xs_rows *a = &w->rows;
    const struct xs_row_range range = {xs_range_start(a, index * RANGE_WORK),
                                       xs_range_start(a, (index + 1) * RANGE_WORK),
                                       a->offsets,
                                       a->columns,
                                       a->source,
                                       w->prefetch};
    const struct xs_fused_operands operands = {w->job, a->nnz, w->summaries,
                                               w->carried + worker * w->carried_bytes};
    if (range.lo < range.hi)
        w->kernels->passes[w->pass](&range, &operands);
}

static void walk(struct walk *w, enum xs_fused_pass pass, struct xs_sparse a, struct xs_plan plan)
{
    w->pass = pass;
    w->rows = xs_planned_rows(&a, &plan);
    w->prefetch = xs_guess_prefetch(&w->rows, w->entry_bytes);
    const int64_t work = xs_work_of(w->rows.rows, w->rows.nnz);
    xs_cancellable_for(
        xs_threads_for(w->job->threads, (double)work * (8 + (double)w->entry_bytes / 32)),
        xs_ceil_div(work, RANGE_WORK), run_range, w);
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_fused_attention_job j = job->fused_attention;
    const xishu_stack *features = &j.operands[XS_FEATURES];
    const aclDataType type = features->first.type;
    const bool backward = j.has_gradient[XS_ATTENDED];
    const int64_t heads = features->count, sum_size = xs_size_of(xs_types[type].sum);
    const int64_t width = features->first.cols,
                  key_width = j.additive ? 0 : j.operands[XS_KEYS].first.cols;
    if (heads == 0 || (!backward && xs_stack_is_empty(&j.operands[XS_ATTENDED])))
        return XISHU_OK;
    if ((double)heads * (double)(width + key_width + j.a.rows) > (double)XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_MEMORY, "attention needs room for over 2^48 values");

    struct xs_staging staging = {.threads = j.threads};
    for (int role = 0; role < XS_ATTENTION_ROLES; role++) {
        const bool is_result = role == XS_ATTENDED;
        xs_staging_add(&staging, &j.operands[role], is_result && !backward ? XS_WRITTEN : XS_READ);
        if (j.has_gradient[role])
            xs_staging_add(&staging, &j.gradients[role], is_result ? XS_READ : XS_WRITTEN);
    }
    struct walk w = {
        &j, xs_fused_tables[xs_isa_for_rows(xs_max(width, key_width) * sum_size)][type],
        .carried_bytes = xs_round_up((width + key_width) * XS_GROUP_BYTES, XS_CACHE_LINE),
        .entry_bytes = xs_max(1, (width + key_width) * heads * xs_size_of(type))};
    int64_t bytes;
    XS_TRY(xs_staging_bytes(&staging, &bytes));
    const int64_t summaries_at =
        xs_place(&bytes, backward ? j.a.rows * heads * XS_SUMMARY_SUMS * sum_size : 0);
    const int64_t carried_at = xs_place(&bytes, j.threads * w.carried_bytes);
    char *scratch = xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    xs_stage_in(&staging, scratch);
    w.summaries = scratch + summaries_at;
    w.carried = scratch + carried_at;

    walk(&w, backward ? XS_BACK_BY_ROWS : XS_ATTEND, j.a, *plan);
    if (walks_columns(&j))
        walk(&w, XS_BACK_BY_COLUMNS, xs_sparse_transposed(j.a), plan_of_columns(&j.a, *plan));
    xs_unstage(&staging);
    return XISHU_OK;
}

const struct xs_operator_table xs_cpu_fused_attention = {.plan_bytes = plan_bytes,
                                                         .prepare = prepare,
                                                         .plan_kind = plan_kind,
                                                         .can_run = can_run,
                                                         .run = run};
