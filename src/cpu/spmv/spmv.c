#include "cpu/spmv/spmv.h"

#include "cpu/spmv/plan.h"
#include "runtime/memory.h"
#include "runtime/plan_buffer.h"

xishu_status xs_check_spmv_shapes(const struct xs_spmv_job *job, const char *const names[3])
{
    const struct xs_sparse *a = &job->a;
    const xishu_dense *x = &job->x, *y = &job->y;
    if (!xs_spmv_tables[XS_ISA_PORTABLE][a->type])
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, which SpMV does not take", names[0],
                       xs_type_name(a->type));
    if (x->type != a->type || y->type != a->type)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s and %s is %s, but both must be %s like %s",
                       names[1], xs_type_name(x->type), names[2], xs_type_name(y->type),
                       xs_type_name(a->type), names[0]);
    if (x->rows != a->cols || y->rows != a->rows || x->cols != 1 || y->cols != 1)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "shapes do not match: %s is %" PRId64 " x %" PRId64 ", %s is %" PRId64
                       " x %" PRId64 " and %s is %" PRId64 " x %" PRId64,
                       names[0], a->rows, a->cols, names[1], x->rows, x->cols, names[2], y->rows,
                       y->cols);
    return XISHU_OK;
}

xishu_status xs_check_spmv_data(const struct xs_spmv_job *job, const char *const names[3])
{
    XS_TRY(xs_check_dense_data(&job->x, names[1], false));
    XS_TRY(xs_check_dense_data(&job->y, names[2], true));
    XS_TRY(xs_check_dense_apart(&job->y, names[2], &job->x, names[1]));
    const struct xs_span y = xs_dense_span(&job->y, names[2]);
    return xs_check_sparse_arrays(&job->a, &y);
}

static xishu_status check_indices(const struct xs_spmv_job *job)
{
    return job->checked ? XISHU_OK : xs_check_sparse_indices(&job->a, job->threads);
}

xishu_status xs_spmv_preprocess(const struct xs_spmv_job *job)
{
    xs_spoil_plan(job->buffer);
    XS_TRY(check_indices(job));
    return xs_spmv_write_plan(job);
}

/* The caller's buffer may hold another matrix's plan, or be shared, so it is left alone. */
static xishu_status multiply_by_own_plan(struct xs_spmv_job job)
{
    job.key.values = 0; /* One product does not repay packing. */
    job.buffer = xs_alloc(xs_spmv_buffer_bytes(&job.a), 1);
    xishu_status status = job.buffer ? xs_spmv_write_plan(&job) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK)
        status = xs_spmv_execute(&job, xs_spmv_find_plan(&job));
    xs_free(job.buffer);
    return status;
}

xishu_status xs_spmv(const struct xs_spmv_job *job)
{
    const struct xs_spmv_plan *plan = xs_spmv_find_plan(job);
    if (plan)
        return xs_spmv_execute(job, plan);
    XS_TRY(check_indices(job));
    if (xs_is_plain(&job->a) || xs_spmv_native_kernel_for(&job->a, XS_ISA_PORTABLE))
        return xs_spmv_execute(job, NULL);
    return multiply_by_own_plan(*job);
}
