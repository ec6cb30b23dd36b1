#include "cpu/vector/sparse_vector.h"

#include <string.h>

#include "formats/index_checks.h"
#include "cpu/vector/kernels/sparse_vector.h"
#include "cpu/common/scalars.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

enum { CHUNK = 8192, DENSE_CHUNK = 32768, MOST_PARTIAL_SUMS = 128 };

struct work {
    const struct xs_vector_pair *pair;
    const struct xs_sparse_vector_kernels *kernels;
    int64_t chunk; /* Entries of one task. */
    const struct xs_scaling *scaling;
    bool conjugate;
    void *sums;
};

static xishu_status start(const struct xs_vector_pair *pair, struct work *work)
{
    *work = (struct work){.pair = pair,
                          .kernels = xs_sparse_vector_tables[XS_ISA_PORTABLE][pair->y.type]};
    return xs_check_indices(pair->x.indices, pair->x.nnz, pair->y.size, "vecX's indices",
                            pair->threads);
}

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
    const struct xs_sparse_vector *x = &work->pair->x;
    return run_of(x, next_new_index(x, task * work->chunk),
                  next_new_index(x, (task + 1) * work->chunk));
}

/* Entries with one index must be taken in order, so threads can share only sorted indices. */
static void cut_for_writing(struct work *work)
{
    const struct xs_sparse_vector *x = &work->pair->x;
    bool shared = work->pair->threads > 1 && x->nnz > CHUNK;
    for (int64_t lo = 0; shared && lo < x->nnz - 1; lo += CHUNK)
        shared = xs_indices_tables[xs_isa()]->all_rising(xs_indices_from(x->indices, lo),
                                                         xs_min(CHUNK, x->nnz - 1 - lo));
    work->chunk = shared ? CHUNK : xs_max(x->nnz, 1);
}

static void for_each_chunk(struct work *work, xs_task *task)
{
    xs_parallel_for(work->pair->threads, xs_ceil_div(work->pair->x.nnz, work->chunk), task, work);
}

static void scatter_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_dense_vector *y = &work->pair->y;
    (void)worker;
    xs_scatter_values(exclusive_run(work, task), xs_size_of(y->type), y->values);
}

xishu_status xs_scatter(const struct xs_vector_pair *pair)
{
    struct work work;
    XS_TRY(start(pair, &work));
    cut_for_writing(&work);
    for_each_chunk(&work, scatter_chunk);
    return XISHU_OK;
}

static void scale_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_dense_vector *y = &work->pair->y;
    const int64_t lo = task * DENSE_CHUNK;
    const xishu_dense part = xishu_row_major(xs_at(y->values, lo * xs_size_of(y->type)), y->type, 1,
                                             xs_min(DENSE_CHUNK, y->size - lo));
    (void)worker;
    xs_scale_dense(&part, y->type, &work->scaling->beta);
}

static void scale_y(struct work *work)
{
    const struct xs_dense_vector *y = &work->pair->y;
    if (!xs_scalar_equals(&work->scaling->beta, y->type, 1))
        xs_parallel_for(work->pair->threads, xs_ceil_div(y->size, DENSE_CHUNK), scale_chunk, work);
}

static void add_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_vector_run x = exclusive_run(work, task);
    (void)worker;
    if (work->sums != work->pair->y.values)
        work->kernels->widen(x, &work->scaling->beta, work->pair->y.values, work->sums);
    work->kernels->add(x, &work->scaling->alpha, work->sums);
}

static void narrow_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    (void)worker;
    work->kernels->narrow(exclusive_run(work, task), work->sums, work->pair->y.values);
}

/* Half types round once, however many entries share an index. Their sums lie in an array as long as
 * y, of which only the pages at x's indices are ever touched. */
static xishu_status axpby_through_sums(struct work *work)
{
    work->sums = xs_alloc_small_pages(work->pair->y.size, sizeof(float));
    if (!work->sums)
        return XISHU_ERROR_MEMORY;
    for_each_chunk(work, add_chunk);
    scale_y(work);
    for_each_chunk(work, narrow_chunk);
    xs_free(work->sums);
    return XISHU_OK;
}

xishu_status xs_axpby(const struct xs_vector_pair *pair, const struct xs_scaling *scaling)
{
    const aclDataType type = pair->y.type;
    const bool adds = pair->x.nnz > 0 && !xs_scalar_equals(&scaling->alpha, type, 0);
    struct work work;
    XS_TRY(start(pair, &work));
    work.scaling = scaling;
    cut_for_writing(&work);
    if (adds && xs_types[type].sum != type)
        return axpby_through_sums(&work);

    scale_y(&work);
    work.sums = pair->y.values;
    if (adds)
        for_each_chunk(&work, add_chunk);
    return XISHU_OK;
}

/* ---- SpVV ---- */

static void dot_chunk(void *context, int64_t task, int worker)
{
    const struct work *work = context;
    const struct xs_sparse_vector *x = &work->pair->x;
    const int64_t lo = task * work->chunk;
    (void)worker;
    work->kernels->dot(run_of(x, lo, xs_min(lo + work->chunk, x->nnz)), work->conjugate,
                       work->pair->y.values,
                       xs_at(work->sums, task * xs_size_of(xs_types[x->type].sum)));
}

xishu_status xs_spvv(const struct xs_vector_pair *pair, bool conjugate_x, void *result)
{
    const aclDataType type = pair->x.type;
    union xs_scalar sums[MOST_PARTIAL_SUMS];
    struct work work;
    XS_TRY(start(pair, &work));
    work.chunk = xs_max(CHUNK, xs_ceil_div(pair->x.nnz, MOST_PARTIAL_SUMS));
    work.conjugate = conjugate_x;
    work.sums = sums;
    for_each_chunk(&work, dot_chunk);
    xs_panel_tables[xs_isa()][type]->reduce(sums, NULL, 1, xs_ceil_div(pair->x.nnz, work.chunk), 1);
    memcpy(result, sums, (size_t)xs_size_of(xs_types[type].sum));
    return XISHU_OK;
}
