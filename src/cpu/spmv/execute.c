#include "cpu/common/epilogue.h"
#include "cpu/common/kernels/gather.h"
#include "cpu/common/kernels/panel.h"
#include "cpu/spmm/spmm.h"
#include "cpu/spmv/pack.h"
#include "formats/values.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

struct run {
    const struct xs_spmv_job *job;
    const struct xs_spmv_plan *plan; /* May be NULL. */
    enum xs_spmv_method method;
    enum xs_isa isa;
    const struct xs_spmv_kernels *kernels;
    const struct xs_spmv_task *tasks;
    int64_t task_count;
    int64_t value_size, sum_size;
    struct xs_epilogue epilogue; /* Of y as a row. */
    bool y_takes_sums;           /* So kernels write it themselves. */

    const void *x;  /* Contiguous sums. */
    char *partials; /* A sum for each task, which pieces use. */
    char *workers;  /* Each has sums, and then spare room. */
    int64_t worker_bytes, spare_at;
};

static void finish(const struct run *r, const void *sums, int64_t row, int64_t rows)
{
    xs_finish(&r->epilogue, (struct xs_region){0, row, 1, rows}, sums, 0);
}

static void widen_range(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct run *r = context;
    const xishu_dense *x = &r->job->x;
    (void)worker;
    r->kernels->widen(xs_dense_at(x, lo, 0), x->row_stride, hi - lo, xs_at(r->x, lo * r->sum_size));
}

static void sum_rows(const struct run *r, const struct xs_spmv_task *task, void *spare, void *out)
{
    static const struct xs_spmv_plan in_place;
    const struct xs_spmv_plan *plan = r->plan ? r->plan : &in_place;
    const struct xs_sparse *a = &r->job->a;
    const struct xs_indices offsets = {xs_spmv_array(plan, plan->offsets), plan->wide, 0};
    const struct xs_indices columns = {xs_spmv_array(plan, plan->columns), plan->wide, 0};
    const struct xs_indices source = {xs_spmv_array(plan, plan->source), plan->wide, 0};
    const void *values = plan->values ? xs_spmv_array(plan, plan->values) : a->values;
    const bool narrow = a->type != r->job->x.type;
    int64_t own[2];

    if (narrow)
        xs_widen_values((const float *)a->values + task->entry, task->entries, spare);
    else if (source.data)
        xs_gather_values(&(struct xs_gather_source){a->values, a->nnz, r->value_size, false},
                         xs_indices_from(source, task->entry), task->entries, spare);
    r->kernels->rows(
        &(struct xs_spmv_rows){
            .rows = task->rows,
            .long_row = xs_spmv_long_row(a),
            .offsets = xs_spmv_task_offsets(task, offsets.data ? offsets : a->outer, own),
            .columns = columns.data ? columns : a->inner,
            .short_columns = xs_spmv_array(plan, plan->short_columns),
            .values = source.data || narrow ? spare : xs_at(values, task->entry * r->value_size),
            .conjugate = r->job->conjugate},
        r->x, out);
}

static void sum_natively(const struct run *r, const struct xs_spmv_task *task, void *out)
{
    const struct xs_sparse *a = &r->job->a;
    const struct xs_spmv_native rows = {.first_row = task->row,
                                        .rows = task->rows,
                                        .cols = a->cols,
                                        .block_rows = a->block_rows,
                                        .block_cols = a->block_cols,
                                        .count = a->count,
                                        .blocks_by_column = a->blocks_by_column,
                                        .outer = a->outer,
                                        .inner = a->inner,
                                        .masks = a->masks,
                                        .values = xs_at(a->values, task->entry * r->value_size)};
    xs_spmv_native_kernel_for(a, r->isa)(&rows, r->x, out);
}

static void run_task(void *context, int64_t index, int worker)
{
    const struct run *r = context;
    const struct xs_spmv_task *task = &r->tasks[index];
    char *sums = r->workers + worker * r->worker_bytes, *spare = sums + r->spare_at;
    void *out = task->is_piece    ? r->partials + index * r->sum_size
                : r->y_takes_sums ? xs_dense_at(&r->job->y, task->row, 0)
                                  : sums;
    if (r->method == XS_SPMV_BY_SLICES) {
        const struct xs_spmv_slices slices = xs_slices_of(r->plan, task, &r->job->a);
        r->kernels->slices(&slices, r->x, spare, out);
    } else if (r->method == XS_SPMV_BY_ROWS) {
        sum_rows(r, task, spare, out);
    } else {
        sum_natively(r, task, out);
    }
    if (out == sums)
        finish(r, sums, task->row, task->rows);
}

static void join_pieces(const struct run *r)
{
    for (int64_t first = 0, end = 1; first < r->task_count; first = end++) {
        if (!r->tasks[first].is_piece)
            continue;
        while (end < r->task_count && r->tasks[end].row == r->tasks[first].row)
            end++;
        char *sums = r->partials + first * r->sum_size;
        xs_panel_tables[r->isa][r->job->y.type]->reduce(sums, NULL, 1, end - first, 1);
        finish(r, sums, r->tasks[first].row, 1);
    }
}

/* Without a plan or a kernel of its own, it is SpMM with one column. */
static xishu_status multiply_directly(const struct xs_spmv_job *job)
{
    struct xs_spmm_product product = {.a = job->a,
                                      .b = job->x,
                                      .c = job->y,
                                      .epilogue =
                                          xs_epilogue_of(&job->y, job->x.type, &job->scaling),
                                      .narrow_values = job->a.type != job->x.type,
                                      .conjugate = job->conjugate,
                                      .threads = job->threads};
    product.a.type = job->x.type;
    product.epilogue.activation = job->activation;
    if (job->has_addend)
        product.epilogue.addend = xs_broadcast_operand(&job->addend);
    return xs_spmm_direct(&product);
}

static int64_t cut(const struct run *r, struct xs_spmv_task *tasks)
{
    const struct xs_sparse *a = &r->job->a;
    const struct xs_rows rows = xs_rows_in_place(a);
    bool lopsided;
    return xs_spmv_cut(a, r->method == XS_SPMV_BY_ROWS ? &rows : NULL, tasks, &lopsided);
}

xishu_status xs_spmv_execute(const struct xs_spmv_job *job, const struct xs_spmv_plan *plan)
{
    const struct xs_sparse *a = &job->a;
    const aclDataType type = job->x.type, sum_type = xs_types[type].sum;
    const xishu_dense as_row = xs_dense_transposed(job->y);
    struct run r = {.job = job,
                    .plan = plan,
                    .method = plan                            ? plan->method
                              : a->format == XISHU_FORMAT_CSR ? XS_SPMV_BY_ROWS
                                                              : XS_SPMV_NATIVELY,
                    .isa = plan && plan->method == XS_SPMV_BY_SLICES ? plan->isa : xs_isa(),
                    .value_size = xs_size_of(type),
                    .sum_size = xs_size_of(sum_type),
                    .epilogue = xs_epilogue_of(&as_row, type, &job->scaling)};
    r.epilogue.activation = job->activation;
    if (job->has_addend)
        r.epilogue.addend = xs_operand_transposed(xs_broadcast_operand(&job->addend));
    r.y_takes_sums = job->y.row_stride == 1 && xs_leaves_sums(&r.epilogue);
    r.kernels = xs_spmv_tables[r.isa][type];
    if (a->nnz == 0 || a->cols == 0 || a->rows == 0 ||
        xs_scalar_equals(&job->scaling.alpha, type, 0)) {
        finish(&r, NULL, 0, a->rows);
        return XISHU_OK;
    }
    if (!plan && xs_spmm_direct_takes(a) && !xs_spmv_native_kernel_for(a, r.isa))
        return multiply_directly(job);

    const bool stages_values = a->type != type || (plan && plan->source);
    const bool widens = type != sum_type || job->x.row_stride != 1;
    const int64_t most_tasks = plan ? plan->task_count : xs_spmv_most_tasks(a);
    const int threads = xs_threads_for(job->threads, (double)(a->nnz + 2 * a->rows));
    const int64_t sums_bytes = (XS_SPMV_TASK_ROWS + XS_MAX_SLICE_ROWS) * r.sum_size;
    const int64_t most_entries = plan ? plan->most_entries : XS_SPMV_TASK_ENTRIES;
    xs_place(&r.worker_bytes, sums_bytes);
    r.spare_at =
        xs_place(&r.worker_bytes, stages_values ? most_entries * r.value_size : sums_bytes);

    int64_t bytes = 0;
    const int64_t x_at = xs_place(&bytes, widens ? a->cols * r.sum_size : 0);
    const int64_t tasks_at = xs_place(&bytes, plan ? 0 : most_tasks * (int64_t)sizeof *r.tasks);
    const int64_t partials_at = xs_place(&bytes, most_tasks * r.sum_size);
    const int64_t workers_at = xs_place(&bytes, xs_clamp(most_tasks, 1, threads) * r.worker_bytes);
    char *scratch = xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    r.x = widens ? scratch + x_at : job->x.data;
    r.partials = scratch + partials_at;
    r.workers = scratch + workers_at;

    if (widens)
        xs_parallel_ranges(threads, a->cols, 0.25, widen_range, &r);
    r.tasks = plan ? xs_spmv_array(plan, plan->tasks) : xs_at(scratch, tasks_at);
    r.task_count = plan ? plan->task_count : cut(&r, xs_at(scratch, tasks_at));
    xs_cancellable_for(threads, r.task_count, run_task, &r);
    join_pieces(&r);
    return XISHU_OK;
}
