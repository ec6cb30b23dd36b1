/* Gather, Scatter, Axpby and SpVV. */
#include <stdatomic.h>
#include <string.h>

#include "core/backend.h"
#include "cpu/common/epilogue.h"
#include "cpu/common/kernels/gather.h"
#include "cpu/common/kernels/panel.h"
#include "cpu/vector/kernels/sparse_vector.h"
#include "formats/index_checks.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

enum { CHUNK = 8192, DENSE_CHUNK = 32768, MOST_PARTIAL_SUMS = 128 };

struct work {
    const struct xs_vector_job *job;
    const struct xs_sparse_vector_kernels *kernels;
    int64_t chunk; /* Entries of one task. */
    atomic_bool failed;
    void *sums;
};

static struct xs_vector_run run_of(const struct xs_sparse_vector *x, int64_t lo, int64_t hi)
{
    return (struct xs_vector_run){xs_indices_from(x->indices, lo),
                                  xs_at(x->values, lo * xs_size_of(x->type)), hi - lo};
}

/* ---- Writing to y ---- */

/* The first entry from `at` on that does not repeat the index before it. */
static int64_t next_new_index(const struct xs_sparse_vector *x, int64_t at)
{
    int64_t lo = xs_min(at, x->nnz), hi = x->nnz;
    while (at > 0 && lo < hi) {
        const int64_t middle = (lo + hi) / 2;
        if (xs_index(x->indices, middle) == xs_index(x->indices, at - 1))
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

static struct xs_vector_run exclusive_run(const struct work *work, int64_t task)
{
    const struct xs_sparse_vector *x = &work->job->x;
    return run_of(x, next_new_index(x, task * work->chunk),
                  next_new_index(x, (task + 1) * work->chunk));
}

/* Entries with one index must be taken in order, so threads can share only sorted indices. */
static void cut_for_writing(struct work *work)
{
    const struct xs_sparse_vector *x = &work->job->x;
    bool shared = work->job->threads > 1 && x->nnz > CHUNK;
    for (int64_t lo = 0; shared && lo < x->nnz - 1; lo += CHUNK)
        shared = xs_indices_tables[xs_isa()]->all_rising(xs_indices_from(x->indices, lo),
                                                         xs_min(CHUNK, x->nnz - 1 - lo));
    work->chunk = shared ? CHUNK : xs_max(x->nnz, 1);
}

static void for_each_chunk(struct work *work, xs_task *task)
{
    xs_parallel_for(work->job->threads, xs_ceil_div(work->job->x.nnz, work->chunk), task, work);
}

static void scatter_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_dense_vector *y = &work->job->y;
    (void)worker;
    xs_scatter_values(exclusive_run(work, task), xs_size_of(y->type), y->values);
}

static void scale_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_dense_vector *y = &work->job->y;
    const int64_t lo = task * DENSE_CHUNK;
    const xishu_dense as_row = xishu_row_major(y->values, y->type, 1, y->size);
    const struct xs_epilogue epilogue = xs_epilogue_of(&as_row, y->type, &work->job->scaling);
    (void)worker;
    xs_finish(&epilogue, (struct xs_region){0, lo, 1, xs_min(DENSE_CHUNK, y->size - lo)}, NULL, 0);
}

static void scale_y(struct work *work)
{
    const struct xs_dense_vector *y = &work->job->y;
    if (!xs_scalar_equals(&work->job->scaling.beta, y->type, 1))
        xs_parallel_for(work->job->threads, xs_ceil_div(y->size, DENSE_CHUNK), scale_chunk, work);
}

static void add_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_vector_run x = exclusive_run(work, task);
    (void)worker;
    if (work->sums != work->job->y.values)
        work->kernels->widen(x, &work->job->scaling.beta, work->job->y.values, work->sums);
    work->kernels->add(x, &work->job->scaling.alpha, work->sums);
}

static void narrow_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    (void)worker;
    work->kernels->narrow(exclusive_run(work, task), work->sums, work->job->y.values);
}

/* Half types round once, however many entries share an index. Their sums lie in an array as long as
 * y, of which only the pages at x's indices are ever touched. */
static xishu_status axpby_through_sums(struct work *work)
{
    work->sums = xs_alloc_small_pages(work->job->y.size, sizeof(float));
    if (!work->sums)
        return XISHU_ERROR_MEMORY;
    for_each_chunk(work, add_chunk);
    scale_y(work);
    for_each_chunk(work, narrow_chunk);
    xs_free(work->sums);
    return XISHU_OK;
}

static xishu_status axpby(struct work *work)
{
    const struct xs_vector_job *job = work->job;
    const aclDataType type = job->y.type;
    const bool adds = job->x.nnz > 0 && !xs_scalar_equals(&job->scaling.alpha, type, 0);
    if (adds && xs_types[type].sum != type)
        return axpby_through_sums(work);

    scale_y(work);
    work->sums = job->y.values;
    if (adds)
        for_each_chunk(work, add_chunk);
    return XISHU_OK;
}

/* ---- SpVV ---- */

static void dot_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_sparse_vector *x = &work->job->x;
    const int64_t lo = task * work->chunk;
    (void)worker;
    work->kernels->dot(run_of(x, lo, xs_min(lo + work->chunk, x->nnz)), work->job->conjugate_x,
                       work->job->y.values,
                       xs_at(work->sums, task * xs_size_of(xs_types[x->type].sum)));
}

static void dot(struct work work)
{
    const struct xs_vector_job *job = work.job;
    union xs_scalar sums[MOST_PARTIAL_SUMS];
    work.chunk = xs_max(CHUNK, xs_ceil_div(job->x.nnz, MOST_PARTIAL_SUMS));
    work.sums = sums;
    for_each_chunk(&work, dot_chunk);
    xs_panel_tables[xs_isa()][job->x.type]->reduce(sums, NULL, 1,
                                                   xs_ceil_div(job->x.nnz, work.chunk), 1);
    memcpy(job->result, sums, (size_t)xs_size_of(xs_types[job->x.type].sum));
}

/* ---- Gather ---- */

static void gather_chunk(void *context, int64_t chunk, int worker)
{
    struct work *work = context;
    const struct xs_sparse_vector *x = &work->job->x;
    const struct xs_dense_vector *y = &work->job->y;
    const int64_t lo = chunk * CHUNK, size = xs_size_of(y->type);
    const struct xs_gather_source from = {y->values, y->size, size,
                                          y->size * size > xs_cpu()->l2_bytes};
    (void)worker;
    if (!xs_gather_values(&from, xs_indices_from(x->indices, lo), xs_min(CHUNK, x->nnz - lo),
                          xs_at(x->values, lo * size)))
        work->failed = true;
}

/* Gather checks its indices as it goes. The others do so before they write. */
static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_vector_job *j = &job->vector;
    struct work work = {.job = j, .kernels = xs_sparse_vector_tables[XS_ISA_PORTABLE][j->y.type]};
    (void)plan;
    if (j->step == XS_GATHER) {
        xs_parallel_for(xs_threads_for(j->threads, (double)j->x.nnz), xs_ceil_div(j->x.nnz, CHUNK),
                        gather_chunk, &work);
        if (!work.failed)
            return XISHU_OK;
    }
    XS_TRY(xs_check_indices(j->x.indices, j->x.nnz, j->y.size, job->names[2], j->threads));
    if (j->step == XS_DOT)
        dot(work);
    if (j->step == XS_DOT || j->step == XS_GATHER)
        return XISHU_OK;

    cut_for_writing(&work);
    if (j->step == XS_AXPBY)
        return axpby(&work);
    for_each_chunk(&work, scatter_chunk);
    return XISHU_OK;
}

const struct xs_operator_table xs_cpu_vector = {.run = run};
