#include "cpu/spmm/complex_spmm.h"

#include "cpu/spmm/reduce.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/scalars.h"
#include "cpu/common/staging.h"

static struct xs_row_plan plan_of(const struct xs_spmm_job *job)
{
    return (struct xs_row_plan){.a = &job->a, .token = job->key.pattern, .buffer = job->buffer};
}

int64_t xs_complex_spmm_buffer_bytes(const struct xs_sparse *a)
{
    return xs_row_plan_bytes(a, 0);
}

xishu_status xs_complex_spmm_preprocess(const struct xs_spmm_job *job)
{
    struct xs_row_plan plan = plan_of(job);
    XS_TRY(xs_check_sparse_indices(&job->a, job->threads));
    XS_TRY(xs_row_plan_begin(&plan));
    xs_row_plan_seal(&plan);
    return XISHU_OK;
}

bool xs_complex_spmm_is_planned(const struct xs_spmm_job *job)
{
    struct xs_row_plan plan = plan_of(job);
    return job->buffer && xs_row_plan_open(&plan);
}

static xishu_status multiply(const struct xs_spmm_job *job, const struct xs_rows *rows)
{
    const aclDataType type = job->a.type;
    if (xs_dense_is_empty(&job->c))
        return XISHU_OK;
    if (xs_scalar_equals(&job->scaling.alpha, type, 0)) {
        if (!job->rehearsal)
            xs_scale_dense(&job->c, type, &job->scaling.beta);
        return XISHU_OK;
    }

    const bool reads_c = job->rehearsal || !xs_scalar_equals(&job->scaling.beta, type, 0);
    struct xs_staging staging = {.threads = job->threads};
    xishu_stack b = xishu_single(job->b), c = xishu_single(job->c);
    xs_staging_add(&staging, &b, XS_READ);
    xs_staging_add(&staging, &c, reads_c ? XS_UPDATED : XS_WRITTEN);
    XS_TRY(xs_stage(&staging));

    const xishu_dense values = xishu_row_major(job->a.values, type, job->a.nnz, 1);
    struct xs_reduce_operands operands = xs_reduce_operands_of(&values, &b, &c);
    operands.scaling = job->scaling;
    operands.conjugate_values = job->conjugate_a;
    operands.conjugate_b = job->conjugate_b;
    if (!job->rehearsal)
        xs_reduce(XS_SUM, rows, &operands, type, job->threads);
    return xs_unstage(&staging, XISHU_OK);
}

xishu_status xs_complex_spmm(const struct xs_spmm_job *job)
{
    struct xs_row_plan plan = plan_of(job);
    if (job->buffer && xs_row_plan_open(&plan))
        return multiply(job, &plan.rows);

    struct xs_rows rows;
    XS_TRY(xs_check_sparse_indices(&job->a, job->threads));
    XS_TRY(xs_rows_of(&job->a, &rows));
    const xishu_status status = multiply(job, &rows);
    xs_rows_free(&rows);
    return status;
}
