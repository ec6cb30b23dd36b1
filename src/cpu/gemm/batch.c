#include "cpu/gemm/gemm.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

struct run {
    struct xs_gemm_job first;
    const struct xs_gemm_batch *batch;
    char *scratch;
    int64_t worker_bytes;
};

static void advance(struct xs_operand *x, int64_t values)
{
    if (x->data)
        x->data = xs_at(x->data, values * xs_size_of(x->type));
}

static void run_product(void *context, int64_t index, int worker)
{
    const struct run *run = context;
    struct xs_gemm_job job = run->first;
    if (job.k > 0) {
        advance(&job.a, index * run->batch->a_step);
        advance(&job.b, index * run->batch->b_step);
    }
    advance(&job.c, index * run->batch->c_step);
    xs_gemm_in(&job, run->scratch + worker * run->worker_bytes);
}

xishu_status xs_gemm_batched(const struct xs_gemm_job *first, const struct xs_gemm_batch *batch)
{
    if (batch->count == 1)
        return xs_gemm(first);
    if (batch->count == 0 || first->m == 0 || first->n == 0)
        return XISHU_OK;

    /* Whole products are the best tasks, unless they are large and leave many threads idle. */
    const double cycles = (double)first->m * (double)first->n * (double)(first->k + 8) / 16;
    const int64_t idle = xs_round_up(batch->count, first->threads) - batch->count;
    const bool whole = 8 * idle <= batch->count || cycles < 20000.0 * first->threads;
    const int threads = whole ? xs_threads_for(first->threads, cycles * (double)batch->count) : 1;

    struct run run = {.first = *first, .batch = batch};
    run.first.threads = whole ? 1 : first->threads;
    run.worker_bytes = xs_gemm_bytes(&run.first);
    run.scratch = xs_scratch(run.worker_bytes * xs_min(threads, batch->count));
    if (!run.scratch)
        return XISHU_ERROR_MEMORY;
    xs_parallel_for(threads, batch->count, run_product, &run);
    return XISHU_OK;
}
