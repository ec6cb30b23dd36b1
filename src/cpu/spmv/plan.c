#include "cpu/spmv/plan.h"

#include "cpu/spmv/pack.h"
#include "formats/analyser/analyser.h"
#include "formats/values.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

static bool needs_wide_indices(const struct xs_sparse *a)
{
    return a->nnz > INT32_MAX || a->cols > INT32_MAX;
}

/* Enough to go by rows with every array copied, which is about what slices may take. */
int64_t xs_spmv_plan_bytes(const struct xs_sparse *a)
{
    const int64_t index = xs_index_size(needs_wide_indices(a)), size = xs_size_of(a->type);
    const int64_t by_rows = a->nnz * (2 * index + size);
    const int64_t by_slices = xs_most_packed_values(a->nnz) * (xs_max(size, 4) + 1);
    return 1024 + xs_spmv_most_tasks(a) * (int64_t)(sizeof(struct xs_spmv_task) + 256) +
           (a->rows + 1) * (index + 2) + xs_max(by_rows, by_slices);
}

xs_spmv_native_kernel *xs_spmv_native_kernel_for(const struct xs_sparse *a, enum xs_isa isa)
{
    const struct xs_spmv_kernels *kernels = xs_spmv_tables[isa][a->type];
    if (xs_is_plain(a) || a->transposed || a->nnz == 0)
        return NULL;
    return a->format == XISHU_FORMAT_BSR      ? kernels->bsr
           : a->format == XISHU_FORMAT_BITMAP ? kernels->bitmap
           : a->format == XISHU_FORMAT_ELL    ? kernels->ell
           : a->format == XISHU_FORMAT_DIA    ? kernels->dia
                                              : NULL;
}

struct planner {
    const struct xs_spmv_job *job;
    struct xs_spmv_plan *plan;
    struct xs_spmv_task *tasks;
    struct xs_rows rows;
    enum xs_packing packing;
    int64_t bytes; /* Of the plan so far. */
};

/* Once cancelled, it runs no later task either. */
static void for_each_task(struct planner *p, xs_task *task)
{
    xs_cancellable_for(xs_threads_for(p->job->threads, 4 * (double)p->rows.nnz),
                       p->plan->task_count, task, p);
}

/* ---- By slices ---- */

static void measure_task(void *context, int64_t index, int worker)
{
    const struct planner *p = context;
    (void)worker;
    xs_measure_slices(&(struct xs_packer){p->plan, &p->rows, &p->job->a}, p->packing,
                      &p->tasks[index]);
}

static void pack_task(void *context, int64_t index, int worker)
{
    const struct planner *p = context;
    (void)worker;
    xs_pack_slices(&(struct xs_packer){p->plan, &p->rows, &p->job->a}, &p->tasks[index]);
}

/* False if the analyser advises against them, or they do not fit. */
static bool plan_slices(struct planner *p)
{
    const struct xs_sparse *a = &p->job->a;
    const struct xs_packing_estimate advice =
        xs_choose_packing(&p->rows, a->type, p->job->a.constant);
    if (advice.packing == XS_PACK_NOTHING)
        return false;
    p->packing = advice.packing;
    p->plan->by_position = !p->job->a.constant;
    p->plan->height = advice.slice_rows;
    p->plan->short_indices = a->cols <= UINT16_MAX + 1;
    for_each_task(p, measure_task);
    if (xs_cancellation() != XISHU_OK)
        return false;

    int64_t bytes = p->bytes;
    for (struct xs_spmv_task *task = p->tasks; task < p->tasks + p->plan->task_count; task++)
        task->at = xs_place(&bytes, xs_slices_layout(p->plan, task, xs_size_of(a->type)).bytes);
    if (bytes > xs_spmv_plan_bytes(a))
        return false;
    p->bytes = bytes;
    p->plan->method = XS_SPMV_BY_SLICES;
    p->plan->has_values = p->job->a.constant;
    for_each_task(p, pack_task);
    return true;
}

/* ---- By rows ---- */

static void copy_task(void *context, int64_t index, int worker)
{
    const struct planner *p = context;
    const struct xs_spmv_plan *plan = p->plan;
    const struct xs_spmv_task *task = &p->tasks[index];
    const struct xs_rows a = p->rows;
    const int64_t end = task->entry + task->entries, size = xs_size_of(p->job->a.type);
    uint16_t *short_columns = xs_spmv_array(plan, plan->short_columns);
    void *columns = xs_spmv_array(plan, plan->columns), *source = xs_spmv_array(plan, plan->source);
    void *values = xs_spmv_array(plan, plan->values);
    (void)worker;

    for (int64_t e = task->entry; short_columns && e < end; e++)
        short_columns[e] = (uint16_t)xs_index(a.columns, e);
    for (int64_t e = task->entry; columns && e < end; e++)
        xs_set_index(columns, plan->wide, e, xs_index(a.columns, e));
    for (int64_t e = task->entry; source && e < end; e++)
        xs_set_index(source, plan->wide, e, xs_index(a.source, e));
    for (int64_t e = task->entry; values && e < end; e++)
        xs_copy_value(values, e, p->job->a.values, xs_index(a.source, e), size);
}

static void plan_rows(struct planner *p)
{
    struct xs_spmv_plan *plan = p->plan;
    const struct xs_rows *a = &p->rows;
    const bool regrouped = a->source.data;
    plan->method = XS_SPMV_BY_ROWS;
    plan->wide = needs_wide_indices(&p->job->a);
    const int64_t index = xs_index_size(plan->wide);

    if (a->cols <= UINT16_MAX + 1)
        plan->short_columns = xs_place(&p->bytes, 2 * a->nnz);
    else if (regrouped || a->columns.wide != plan->wide)
        plan->columns = xs_place(&p->bytes, index * a->nnz);
    if (regrouped) {
        plan->offsets = xs_place(&p->bytes, index * (a->rows + 1));
        for (int64_t i = 0; i <= a->rows; i++)
            xs_set_index(xs_at(plan, plan->offsets), plan->wide, i, xs_index(a->offsets, i));
        plan->has_values = p->job->a.constant;
        if (plan->has_values)
            plan->values = xs_place(&p->bytes, xs_size_of(p->job->a.type) * a->nnz);
        else
            plan->source = xs_place(&p->bytes, index * a->nnz);
    }
    for_each_task(p, copy_task);
}

xishu_status xs_spmv_write_plan(const struct xs_spmv_job *job, struct xs_spmv_plan *plan)
{
    const struct xs_sparse *a = &job->a;
    struct planner p = {.job = job, .plan = plan};
    xs_place(&p.bytes, sizeof *p.plan);
    *p.plan = (struct xs_spmv_plan){.method = XS_SPMV_NATIVELY, .isa = xs_isa(), .tasks = p.bytes};
    p.tasks = xs_at(p.plan, p.bytes);

    bool by_rows = true;
    if (xs_spmv_native_kernel_for(a, p.plan->isa))
        p.plan->task_count = xs_spmv_cut(a, NULL, p.tasks, &by_rows);
    if (by_rows) {
        XS_TRY(xs_rows_on_threads(a, job->threads, &p.rows));
        p.plan->task_count = xs_spmv_cut(a, &p.rows, p.tasks, &(bool){false});
    }
    xs_place(&p.bytes, p.plan->task_count * (int64_t)sizeof *p.tasks);
    if (by_rows && !plan_slices(&p))
        plan_rows(&p);
    xs_rows_free(&p.rows);

    for (int64_t i = 0; i < plan->task_count; i++)
        plan->most_entries = xs_max(plan->most_entries, p.tasks[i].entries);
    plan->bytes = p.bytes;
    return xs_cancellation();
}
