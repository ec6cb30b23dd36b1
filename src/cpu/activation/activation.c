/* The gradient through a bias and an activation. */
#include "cpu/activation/kernels/activation.h"

#include "core/backend.h"
#include "cpu/common/epilogue.h"
#include "cpu/common/staging.h"
#include "formats/number.h"
#include "runtime/scratch.h"
#include "runtime/threads/cancel.h"

/* Each task adds up its own rows. Their number is fixed, so the threads change no bit. */
enum { TASK_ROWS = 128 };

struct work {
    struct xs_activation_job job;
    const struct xs_activation_kernels *kernels;
    char *totals;
    int64_t pitch;
};

static void run_task(void *context, int64_t task, int worker)
{
    const struct work *w = context;
    (void)worker;
    w->kernels->pass_back(&w->job, task * TASK_ROWS, xs_min((task + 1) * TASK_ROWS, w->job.z.rows),
                          w->totals + task * w->pitch);
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_activation_job *j = &job->activation;
    const aclDataType type = j->z.type;
    const int64_t cols = j->z.cols, tasks = xs_ceil_div(j->z.rows, TASK_ROWS);
    (void)plan;
    if (cols == 0 || (tasks == 0 && !j->has_grad_bias))
        return XISHU_OK;

    xishu_stack z = xishu_single(j->z), grad = xishu_single(j->grad),
                grad_z = xishu_single(j->grad_z);
    struct xs_staging staging = {.threads = j->threads};
    struct work w = {*j, xs_activation_tables[xs_isa()][type],
                     .pitch = xs_round_up(cols * xs_size_of(xs_types[type].sum), XS_CACHE_LINE)};
    int64_t bytes;
    xs_staging_add(&staging, &z, XS_READ);
    xs_staging_add(&staging, &grad, XS_READ);
    xs_staging_add(&staging, &grad_z, XS_WRITTEN);
    XS_TRY(xs_staging_bytes(&staging, &bytes));
    char *scratch = xs_scratch(bytes + xs_max(tasks, 1) * w.pitch);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    xs_stage_in(&staging, scratch);
    w.job.z = z.first;
    w.job.grad = grad.first;
    w.job.grad_z = grad_z.first;
    w.totals = scratch + bytes;

    xs_cancellable_for(xs_threads_for(j->threads, (double)j->z.rows * (double)cols / 2), tasks,
                       run_task, &w);
    xs_unstage(&staging);
    if (j->has_grad_bias) {
        const struct xs_scaling none = xs_no_scaling(type);
        const struct xs_epilogue epilogue = xs_epilogue_of(&j->grad_bias, type, &none);
        w.kernels->add_rows(w.totals, tasks, cols, w.pitch);
        xs_finish(&epilogue, (struct xs_region){0, 0, 1, cols}, w.totals, cols);
    }
    return XISHU_OK;
}

const struct xs_operator_table xs_cpu_activation = {.run = run};
