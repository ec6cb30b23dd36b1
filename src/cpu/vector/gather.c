#include "cpu/vector/gather.h"

#include <stdatomic.h>

#include "formats/index_checks.h"
#include "cpu/common/kernels/gather.h"
#include "runtime/parallel.h"

enum { CHUNK = 8192 };

struct work {
    const struct xs_sparse_vector *x;
    struct xs_gather_source from;
    atomic_bool failed;
};

static void gather_chunk(void *context, int64_t chunk, int worker)
{
    struct work *work = context;
    const int64_t lo = chunk * CHUNK, count = xs_min(CHUNK, work->x->nnz - lo);
    void *out = xs_at(work->x->values, lo * work->from.value_size);
    (void)worker;
    if (!xs_gather_values(&work->from, xs_indices_from(work->x->indices, lo), count, out))
        work->failed = true;
}

xishu_status xs_gather(const struct xs_gather_job *job)
{
    const int64_t size = xs_size_of(job->y.type), nnz = job->x.nnz;
    const bool leaves_cache = job->y.size * size > xs_cpu()->l2_bytes;
    struct work work = {.x = &job->x, .from = {job->y.values, job->y.size, size, leaves_cache}};

    xs_parallel_for(xs_threads_for(job->threads, (double)nnz), xs_ceil_div(nnz, CHUNK),
                    gather_chunk, &work);
    if (!work.failed)
        return XISHU_OK;
    return xs_check_indices(job->x.indices, nnz, job->y.size, "vecX's indices", job->threads);
}
