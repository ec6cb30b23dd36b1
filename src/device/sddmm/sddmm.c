/* SDDMM. Its plan is the number of entries, and from XS_CACHE_LINE on a list of them. */
#include "device/common/operands.h"
#include "device/operators.h"
#include "device/sddmm/arguments.h"
#include "runtime/memory.h"

extern const struct xs_kernel_source xs_sddmm_source;

/* Eight packets are a GPU's cache line. */
enum { WIDEST_TEAM_SHIFT = 3 };

const char *xs_device_lacks_sddmm(const struct xs_job *job)
{
    const struct xs_sddmm_job *j = &job->sddmm;
    if (j->clears_padding || j->out.cols != 1)
        return "SDDMM for several heads, or on a xishu_matrix";
    return xs_device_lacks_matrix(&j->a);
}

static int64_t plan_bytes(const struct xs_job *job)
{
    return XS_CACHE_LINE + job->sddmm.a.nnz * (int64_t)sizeof(struct xs_sample);
}

static xishu_status upload(const struct xs_rows *rows, void *memory)
{
    struct xs_sample *samples = xs_alloc(rows->nnz, sizeof *samples);
    if (!samples)
        return XISHU_ERROR_MEMORY;
    for (int32_t i = 0, p = 0; p < rows->nnz; i++)
        for (; p < xs_index(rows->offsets, i + 1); p++)
            samples[p] = (struct xs_sample){i, (int32_t)xs_index(rows->columns, p),
                                            (int32_t)xs_source_of(rows, p)};
    const xishu_status status =
        xs_device_copy(xs_at(memory, XS_CACHE_LINE), samples, (size_t)rows->nnz * sizeof *samples);
    xs_free(samples);
    return status == XISHU_OK ? xs_device_copy(memory, &rows->nnz, sizeof rows->nnz) : status;
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_rows rows;
    XS_TRY(xs_fetch_rows(&job->sddmm.a, true, &rows));
    const xishu_status status = upload(&rows, plan->memory);
    xs_rows_free(&rows);
    return status;
}

static struct xs_sampled sampled(const xishu_dense *d)
{
    return (struct xs_sampled){d->row_stride, d->col_stride,
                               xs_has_aligned_rows(d, xs_packet_lanes(d->type))};
}

static xishu_status sample(const struct xs_sddmm_job *j, const struct xs_plan *plan)
{
    const aclDataType type = j->out.type;
    struct xs_queue *queue;
    cl_kernel kernel;
    XS_TRY(xs_open_queue(&queue));
    XS_TRY(xs_get_kernel(queue, &xs_sddmm_source, type, 0, &kernel));
    for (int64_t i = 0; j->a.nnz > 0 && i < j->x.count; i++) {
        const xishu_dense x = xs_stack_member(&j->x, i), y = xs_stack_member(&j->y, i);
        const void *memory = xs_member_plan(*plan, i % xs_sparse_members(&j->a)).memory;
        const void *out = xs_at(j->out.data, i * j->a.batch.stride * xs_size_of(type));
        struct xs_sddmm_arguments a = {
            .k = x.cols,
            .team_shift = xs_team_shift(x.cols / xs_packet_lanes(type), WIDEST_TEAM_SHIFT),
            .x = sampled(&x),
            .y = sampled(&y),
            .out_stride = j->out.row_stride,
            .alpha = j->scaling.alpha.i64,
            .beta = j->scaling.beta.i64};
        XS_TRY(xs_device_copy(&a.entries, memory, sizeof a.entries));
        XS_TRY(xs_launch(
            queue, &(struct xs_launch){kernel,
                                       XS_SDDMM_ITEMS,
                                       {xs_ceil_div(a.entries << a.team_shift, XS_SDDMM_ITEMS), 1},
                                       XS_PASSING(a, xs_input_at(xs_at(memory, XS_CACHE_LINE)),
                                                  xs_input_at(x.data), xs_input_at(y.data),
                                                  xs_output_at(out))}));
    }
    return XISHU_OK;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    return xs_end_work(sample(&job->sddmm, plan));
}

const struct xs_operator_table xs_device_sddmm = {
    .plan_bytes = plan_bytes, .prepare = prepare, .can_run = xs_has_plan, .run = run};
