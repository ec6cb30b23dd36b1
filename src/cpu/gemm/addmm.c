/* Addmm, and batches of it, on the dense engine. */
#include <math.h>

#include "core/backend.h"
#include "cpu/gemm/schedule.h"
#include "runtime/scratch.h"
#include "runtime/threads/cancel.h"

struct run {
    struct xs_gemm_product first;
    const struct xs_addmm_job *batch;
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
    struct xs_gemm_product product = run->first;
    if (product.k > 0) {
        advance(&product.a, index * run->batch->a.stride);
        advance(&product.b, index * run->batch->b.stride);
    }
    if (run->batch->has_addend)
        advance(&product.addend, index * run->batch->addend.stride);
    advance(&product.c, index * run->batch->out.stride);
    xs_gemm_in(&product, run->scratch + worker * run->worker_bytes);
}

static xishu_status run_batch(const struct xs_gemm_product *first, const struct xs_addmm_job *batch)
{
    const int64_t count = batch->out.count;
    if (count == 0 || first->m == 0 || first->n == 0)
        return XISHU_OK;

    /* Whole products are the best tasks, unless they are large and leave many threads idle. */
    const double cycles = (double)first->m * (double)first->n * (double)(first->k + 8) / 16;
    const int64_t idle = xs_round_up(count, first->threads) - count;
    const bool whole = 8 * idle <= count || cycles < 20000.0 * first->threads;
    const int threads = whole ? xs_threads_for(first->threads, cycles * (double)count) : 1;

    struct run run = {.first = *first, .batch = batch};
    run.first.threads = whole ? 1 : first->threads;
    run.worker_bytes = xs_gemm_bytes(&run.first);
    run.scratch = xs_scratch(run.worker_bytes * xs_min(threads, count));
    if (!run.scratch)
        return XISHU_ERROR_MEMORY;
    xs_cancellable_for(threads, count, run_product, &run);
    return XISHU_OK;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_addmm_job *j = &job->addmm;
    struct xs_gemm_product first;
    (void)plan;
    first.m = j->out.first.rows;
    first.n = j->out.first.cols;
    first.k = j->a.first.cols;
    first.a = xs_operand_of(&j->a.first);
    first.b = xs_operand_of(&j->b.first);
    first.c = xs_operand_of(&j->out.first);
    first.addend = j->has_addend ? xs_broadcast_operand(&j->addend.first) : first.c;
    for (int part = 0; part < 2; part++) {
        first.alpha[part] = j->alpha[part];
        first.beta[part] = j->has_addend ? j->beta[part] : 0;
    }
    first.flags = j->flags;
    first.activation = XISHU_ACTIVATION_NONE;
    first.schedule = j->schedule;
    first.threads = j->threads;
    return j->out.count == 1 ? xs_gemm(&first) : run_batch(&first, j);
}

const struct xs_operator_table xs_cpu_addmm = {.run = run};

double xs_balance_of(aclDataType type, int64_t m, int64_t n, int64_t k, int threads,
                     xishu_schedule *schedule)
{
    const struct xs_gemm_product product = {.m = m,
                                            .n = n,
                                            .k = k,
                                            .a = {.row_stride = k, .col_stride = 1, .type = type},
                                            .b = {.row_stride = n, .col_stride = 1, .type = type},
                                            .c = {.row_stride = n, .col_stride = 1, .type = type},
                                            .alpha = {1},
                                            .schedule = *schedule,
                                            .threads = threads};
    struct xs_gemm_plan plan;
    struct xs_gemm_schedule shared;
    xs_gemm_plan(&product, &plan);
    xs_gemm_schedule(&plan, &shared);
    *schedule = shared.parts.kind;
    return fmin(1 / (xs_longest_path(&shared.parts, shared.threads) * threads), 1);
}
