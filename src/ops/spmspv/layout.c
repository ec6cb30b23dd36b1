#include "ops/spmspv/layout.h"

#include <string.h>

#include "ops/semiring/operand.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

/* Gathers the arrays that are not A's own into one block. */
static struct xs_layout *pack(const struct xs_operand *operand, struct xs_labels rows,
                              struct xs_labels cols)
{
    enum { OFFSETS, COLUMNS, VALUES, ROW_LABELS, COLUMN_LABELS, ARRAYS };
    const struct xs_csr m = operand->csr;
    const void *arrays[] = {m.offsets, m.columns, m.values, rows.of, cols.of};
    const int64_t bytes[] = {
        operand->owned.offsets ? 8 * (m.rows + 1) : -1,
        operand->owned.columns ? 4 * xs_csr_nnz(&m) : -1,
        operand->owned.values && m.values ? m.value_size * xs_csr_nnz(&m) : -1,
        rows.of ? 8 * rows.count : -1,
        cols.of ? 8 * cols.count : -1,
    };
    int64_t total = 0, at[ARRAYS];
    xs_place(&total, sizeof(struct xs_layout));
    for (int i = 0; i < ARRAYS; i++)
        at[i] = xs_place(&total, xs_max(bytes[i], 0));

    struct xs_layout *layout = xs_alloc(total, 1);
    if (!layout)
        return NULL;
    for (int i = 0; i < ARRAYS; i++)
        if (bytes[i] >= 0)
            arrays[i] = memcpy((char *)layout + at[i], arrays[i], (size_t)bytes[i]);
    *layout = (struct xs_layout){
        {m.rows, m.cols, arrays[OFFSETS], arrays[COLUMNS], arrays[VALUES], m.value_size},
        {rows.count, arrays[ROW_LABELS]},
        {cols.count, arrays[COLUMN_LABELS]}};
    return layout;
}

static xishu_status make(const struct xs_vector_job *job, bool by_columns, struct xs_layout **out)
{
    const struct xs_sparse transposed = xs_sparse_transposed(job->a);
    const struct xs_sparse *m = by_columns ? &transposed : &job->a;
    struct xs_operand operand = {0};
    struct xs_operand_form form = {.rows = {m->rows, NULL},
                                   .algebra = &job->algebra,
                                   .conjugate = (job->flags & XISHU_CONJUGATE_LEFT) != 0,
                                   .threads = job->threads};

    xishu_status status = xs_label_rows(by_columns ? &job->a : &transposed, false, &form.cols);
    if (status == XISHU_OK && by_columns)
        status = xs_label_rows(m, xs_has_idle_rows(m), &form.rows);
    if (status == XISHU_OK)
        status = xs_operand_of(m, &form, &operand);
    if (status == XISHU_OK) {
        *out = pack(&operand, form.rows, form.cols);
        status = *out ? XISHU_OK : XISHU_ERROR_MEMORY;
    }
    xs_operand_free(&operand);
    xs_free(form.rows.of);
    xs_free(form.cols.of);
    return status;
}

xishu_status xs_get_layout(const struct xs_vector_job *job, bool by_columns,
                           const struct xs_layout **out)
{
    static const char owner = 0;
    const bool conjugate =
        job->flags & XISHU_CONJUGATE_LEFT && xs_types[job->a.type].kind == XS_COMPLEX;
    const int traits = by_columns | job->a.transposed << 1 | conjugate << 2 |
                       job->algebra.reads_values << 3 | (job->algebra.sum == job->a.type) << 4;
    const struct xs_cache_key key = {&owner, (uint64_t)traits};

    *out = job->plans ? xs_plan_cache_find(job->plans, key) : NULL;
    if (*out)
        return XISHU_OK;
    struct xs_layout *made;
    XS_TRY(make(job, by_columns, &made));
    *out = job->plans ? xs_plan_cache_add(job->plans, key, made) : made;
    return *out ? XISHU_OK : XISHU_ERROR_MEMORY;
}

void xs_release_layout(const struct xs_vector_job *job, const struct xs_layout *layout)
{
    if (!job->plans)
        xs_free(layout);
}

struct pulling {
    const struct xs_algebra *algebra;
    const struct xs_csr *a;
    struct xs_pull vector;
    int64_t tasks;
};

static void pull_task(void *context, int64_t task, int worker)
{
    const struct pulling *p = context;
    (void)worker;
    p->algebra->kernels->pull(&p->algebra->custom, p->a, xs_csr_cut(p->a, task, p->tasks),
                              xs_csr_cut(p->a, task + 1, p->tasks), &p->vector);
}

void xs_pull_rows(const struct xs_vector_job *job, const struct xs_csr *a, struct xs_pull vector)
{
    const int threads = xs_threads_for(job->threads, 2.0 * (double)(xs_csr_nnz(a) + a->rows));
    vector.mask = job->mask;
    vector.complement = (job->flags & XISHU_COMPLEMENT_MASK) != 0;
    struct pulling p = {&job->algebra, a, vector, threads > 1 ? 8 * threads : 1};
    xs_parallel_for(threads, p.tasks, pull_task, &p);
}
