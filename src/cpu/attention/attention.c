/* The additive SDDMM, row sums, and softmax with its gradient. */
#include "cpu/attention/kernels/attention.h"
#include "cpu/common/cutter.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/staging.h"
#include "formats/convert/canonical.h"
#include "formats/entries.h"
#include "runtime/memory.h"

struct step {
    xs_attention_kernel *kernel;
    struct xs_attention_operands operands;
};

static void run_rows(const void *context, const struct xs_row_range *range)
{
    const struct step *step = context;
    step->kernel(range, &step->operands);
}

/* Addition commutes, so a matrix that is stored by columns needs no sorting. */
static bool swaps_ends(const struct xs_attention_job *j)
{
    return j->step == XS_ADD_ENDS && j->a.format == XISHU_FORMAT_CSC;
}

/* Softmax never asks a row's number, so where nearly all are empty its plan leaves those out. */
static bool skips_empty_rows(const struct xs_attention_job *j)
{
    return j->step >= XS_SOFTMAX && !xs_is_stored_by_rows(&j->a) &&
           xs_is_hypersparse(j->a.rows, j->a.nnz);
}

/* The matrix whose rows the plan has. */
static struct xs_sparse walked(const struct xs_job *job)
{
    const struct xs_attention_job *j = &job->attention;
    struct xs_sparse a = swaps_ends(j) ? xs_sparse_transposed(j->a) : j->a;
    a.rows = skips_empty_rows(j) ? a.nnz : a.rows;
    return a;
}

static int compare_by_row(const void *left, const void *right)
{
    const struct xs_coordinate *a = left, *b = right;
    const int64_t order = a->row != b->row ? a->row - b->row : a->position - b->position;
    return (order > 0) - (order < 0);
}

/* The rows of `a` that have entries, and then empty ones until `compact` is full. */
static xishu_status plan_occupied_rows(const struct xs_sparse *a, const struct xs_sparse *compact,
                                       const struct xs_plan *plan)
{
    struct xs_coordinate *list;
    XS_TRY(xs_sorted_coordinates(a, compare_by_row, &list));
    const struct xs_rows to = xs_begin_row_plan(compact, xs_count_entries(a), plan);
    int64_t row = 0;
    for (int64_t p = 0; p < to.nnz; p++) {
        if (p == 0 || list[p].row != list[p - 1].row)
            xs_set_index((void *)to.offsets.data, to.offsets.wide, row++, p);
        xs_set_index((void *)to.columns.data, to.columns.wide, p, list[p].col);
        xs_set_index((void *)to.source.data, to.source.wide, p, list[p].position);
    }
    while (row <= to.rows)
        xs_set_index((void *)to.offsets.data, to.offsets.wide, row++, to.nnz);
    xs_free(list);
    return XISHU_OK;
}

static int64_t plan_bytes(const struct xs_job *job)
{
    const struct xs_sparse a = walked(job);
    return xs_row_plan_bytes(&a);
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_sparse a = walked(job);
    if (skips_empty_rows(&job->attention))
        return plan_occupied_rows(&job->attention.a, &a, plan);
    return xs_write_row_plan(&a, job->attention.threads, plan);
}

static struct xs_plan_kind plan_kind(const struct xs_job *job)
{
    const struct xs_sparse a = walked(job);
    struct xs_plan_kind kind = xs_row_plan_kind(&a);
    if (skips_empty_rows(&job->attention))
        kind.key = xs_plan_key(XS_ROW_PLAN, &a, XS_OCCUPIED_ROWS);
    return kind;
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    return plan->memory || !plan_kind(job).key;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_attention_job *j = &job->attention;
    const struct xs_sparse a = walked(job);
    const struct xs_rows rows = xs_planned_rows(&a, plan);
    const bool swap = swaps_ends(j),
               has_y = j->step == XS_ADD_ENDS || j->step == XS_SOFTMAX_BACKWARD;
    xishu_stack x = xishu_single(swap ? j->y : j->x), y = xishu_single(swap ? j->x : j->y),
                out = xishu_single(j->out);
    struct xs_staging staging = {.threads = j->threads};
    xs_staging_add(&staging, &x, XS_READ);
    if (has_y)
        xs_staging_add(&staging, &y, XS_READ);
    xs_staging_add(&staging, &out,
                   j->step == XS_ROW_SUMS ? XS_WRITTEN : xs_use_of_entries(&a, &rows));
    XS_TRY(xs_stage(&staging));

    const int64_t heads = j->out.cols, bytes = heads * xs_size_of(xs_types[j->out.type].sum);
    const struct step work = {
        xs_attention_tables[xs_isa_for_rows(bytes)][j->out.type]->steps[j->step],
        {heads, x.first, has_y ? y.first : x.first, out.first}};
    if (heads > 0)
        xs_for_row_ranges(&rows, (double)bytes, j->threads, run_rows, &work);
    xs_unstage(&staging);
    return XISHU_OK;
}

const struct xs_operator_table xs_cpu_attention = {.plan_bytes = plan_bytes,
                                                   .prepare = prepare,
                                                   .plan_kind = plan_kind,
                                                   .can_run = can_run,
                                                   .run = run};
