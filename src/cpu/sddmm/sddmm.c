/* out = alpha * x * transpose(y) + beta * out, at the entries of a pattern. Its plan is the
 * pattern's rows, and then their lists. */
#include "cpu/common/cutter.h"
#include "cpu/common/epilogue.h"
#include "cpu/common/locality.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/staging.h"
#include "cpu/sddmm/lists.h"
#include "runtime/parallel.h"

struct work {
    const struct xs_sddmm_kernels *kernels;
    struct xs_sddmm_operands operands;
    int64_t value_size;
};

/* ---- Plans ---- */

/* A matrix that is stored by columns is sampled as its transpose, which saves sorting it. */
static bool samples_transpose(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_CSC;
}

static struct xs_sparse sampled(const struct xs_sparse *a)
{
    return samples_transpose(a) ? xs_sparse_transposed(*a) : *a;
}

static int64_t row_bytes(const struct xs_sddmm_job *j)
{
    return j->x.first.cols * xs_size_of(j->out.type);
}

/* Lists are ordered for a size of row, to within a factor of four. */
static int64_t typical_row_bytes(const struct xs_sddmm_job *j)
{
    int64_t bytes = 128;
    while (bytes < 8192 && bytes < row_bytes(j))
        bytes *= 4;
    return bytes;
}

/* For one use they are better made on the way. */
static struct xs_sddmm_lists *lists_of(const struct xs_sparse *a, const struct xs_rows *rows,
                                       const struct xs_plan *plan)
{
    return plan->memory && plan->life != XS_ONE_USE && xs_can_list(rows)
               ? xs_at(plan->memory, xs_row_plan_bytes(a))
               : NULL;
}

static int64_t plan_bytes(const struct xs_job *job)
{
    const struct xs_sparse a = sampled(&job->sddmm.a);
    return xs_row_plan_bytes(&a) + xs_sddmm_lists_bytes(a.rows, a.nnz);
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_sddmm_job *j = &job->sddmm;
    const struct xs_sparse a = sampled(&j->a);
    XS_TRY(xs_write_row_plan(&a, j->threads, plan));
    const struct xs_rows rows = xs_planned_rows(&a, plan);
    struct xs_sddmm_lists *lists = lists_of(&a, &rows, plan);
    if (!lists)
        return XISHU_OK;
    return xs_sddmm_write_lists(&rows, plan->life == XS_KEPT ? typical_row_bytes(j) : row_bytes(j),
                                j->threads, lists);
}

static struct xs_plan_kind plan_kind(const struct xs_job *job)
{
    const struct xs_sparse a = sampled(&job->sddmm.a);
    const double entry = XS_SDDMM_PLANNING_CYCLES + xs_regrouping_cycles(&a);
    return (struct xs_plan_kind){.key = xs_plan_key(XS_SDDMM_PLAN, &a, 0),
                                 .variant = (uint64_t)typical_row_bytes(&job->sddmm),
                                 .price = entry * (double)(a.nnz + a.rows)};
}

/* Lists that were ordered for another size of row matter only if y outgrows L1. */
static double regret(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_sparse a = sampled(&job->sddmm.a);
    const int64_t bytes = row_bytes(&job->sddmm);
    const double out_of_order =
        a.cols > xs_room_for_rows(bytes).l1 ? (double)bytes / XS_CACHE_LINE / 4 : 0;
    const double listing = plan->memory ? 0 : XS_SDDMM_LISTING_CYCLES + xs_regrouping_cycles(&a);
    return (listing + out_of_order) * (double)(a.nnz + a.rows);
}

static int64_t bytes_used(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_sparse a = sampled(&job->sddmm.a);
    const struct xs_rows rows = xs_planned_rows(&a, plan);
    const struct xs_sddmm_lists *lists = lists_of(&a, &rows, plan);
    return xs_row_plan_bytes(&a) + (lists ? xs_sddmm_lists_used(lists) : 0);
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_sparse a = sampled(&job->sddmm.a);
    return plan->memory || xs_is_stored_by_rows(&a);
}

/* ---- Running ---- */

static void run_list(const void *context, const struct xs_sddmm_list *list)
{
    const struct work *work = context;
    for (int64_t head = 0; head < work->operands.heads; head++)
        work->kernels->list(list, &work->operands, head);
}

static void run_heads(const void *context, const struct xs_row_range *range)
{
    const struct work *work = context;
    work->kernels->heads(range, &work->operands);
}

/* For a pattern that no list can hold: each entry in turn is column 0 of a y that starts later. */
static void run_wide_columns(const void *context, const struct xs_row_range *range)
{
    static const struct xs_single first[XS_QUAD];
    const struct work *work = context;
    const xishu_stack y = work->operands.y;
    struct work moved = *work;
    for (int64_t i = range->lo; i < range->hi; i++)
        for (int64_t p = xs_index(range->offsets, i); p < xs_index(range->offsets, i + 1); p++) {
            moved.operands.y.first.data = xs_at(
                y.first.data, xs_index(range->columns, p) * y.first.row_stride * work->value_size);
            run_list(&moved,
                     &(struct xs_sddmm_list){.row_lo = i,
                                             .position_lo = xs_position_of(range->source, p),
                                             .single_count = XS_QUAD,
                                             .singles = first});
        }
}

/* For one pattern, and staged operands. */
static void sample(const struct xs_sddmm_job *j, const struct xs_plan *plan)
{
    const struct xs_sparse a = sampled(&j->a);
    const struct xs_rows rows = xs_planned_rows(&a, plan);
    const xishu_dense *out = &j->out;
    const int64_t width = j->x.first.cols, sum_bytes = width * xs_size_of(xs_types[out->type].sum);
    const bool swap = samples_transpose(&j->a);
    const struct work work = {
        .kernels = xs_sddmm_tables[xs_isa_for_rows(sum_bytes)][out->type],
        .operands = {.width = width,
                     .heads = out->cols,
                     .x = swap ? j->y : j->x,
                     .y = swap ? j->x : j->y,
                     .out = *out,
                     .scaling = j->scaling,
                     .conjugate_x = swap ? j->conjugate_y : j->conjugate_x,
                     .conjugate_y = swap ? j->conjugate_x : j->conjugate_y},
        .value_size = xs_size_of(out->type),
    };
    const double bytes = (double)sum_bytes * (double)out->cols;
    if (rows.nnz == 0)
        return;

    /* Several narrow heads share cache lines, so an entry does them all at once. */
    if (out->cols >= XS_QUAD && out->col_stride == 1 && sum_bytes <= XS_CACHE_LINE &&
        xs_scalar_equals(&j->scaling.beta, out->type, 0))
        xs_for_row_ranges(&rows, bytes, j->threads, run_heads, &work);
    else if (!xs_can_list(&rows))
        xs_for_row_ranges(&rows, bytes, j->threads, run_wide_columns, &work);
    else
        xs_for_each_list(&rows, lists_of(&a, &rows, plan), row_bytes(j),
                         xs_threads_for(j->threads, (double)rows.nnz * (2 + bytes / 48)), run_list,
                         &work);
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_sddmm_job j = job->sddmm;
    struct xs_staging staging = {.threads = j.threads, .rehearsal = j.rehearsal};
    xishu_stack out = xishu_single(j.out);
    if (xs_stack_is_empty(&out))
        return XISHU_OK;
    if (xs_scalar_equals(&j.scaling.alpha, j.out.type, 0))
        j.x.first.cols = j.y.first.cols = 0;
    xs_staging_add(&staging, &j.x, XS_READ);
    xs_staging_add(&staging, &j.y, XS_READ);
    if (j.clears_padding) {
        const struct xs_sparse a = sampled(&j.a);
        const struct xs_rows rows = xs_planned_rows(&a, plan);
        xs_staging_add(&staging, &out, xs_use_of_entries(&a, &rows));
    }
    XS_TRY(xs_stage(&staging));
    if (j.rehearsal)
        return XISHU_OK;

    j.out = out.first;
    if (j.a.batch.count <= 1)
        sample(&j, plan);
    for (int64_t i = 0; j.a.batch.count > 1 && i < j.a.batch.count; i++) {
        struct xs_sddmm_job member = j;
        const struct xs_plan part = xs_member_plan(*plan, i);
        member.a = xs_sparse_member(&j.a, i);
        member.x = xishu_single(xs_stack_member(&j.x, i));
        member.y = xishu_single(xs_stack_member(&j.y, i));
        member.out = xs_values_of(&member.a);
        sample(&member, &part);
    }
    xs_unstage(&staging);
    return XISHU_OK;
}

const struct xs_operator_table xs_cpu_sddmm = {.plan_bytes = plan_bytes,
                                               .prepare = prepare,
                                               .plan_kind = plan_kind,
                                               .can_run = can_run,
                                               .run = run,
                                               .regret = regret,
                                               .bytes_used = bytes_used};
