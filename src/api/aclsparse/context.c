#include "api/aclsparse/context.h"

#include "api/acl/device.h"
#include "core/rules.h"
#include "core/strict.h"
#include "formats/values.h"

xishu_status xs_take_unused_buffer(const void *buffer, const char *name, struct xs_job *job)
{
    if (!xs_strict())
        return XISHU_OK;
    if (!buffer)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "%s is NULL, but %d bytes are needed", name,
                              XS_UNUSED_BUFFER_BYTES);
    job->plans.buffer = xs_span_of(buffer, XS_UNUSED_BUFFER_BYTES, name);
    return xs_strict_on_device(job->plans.buffer);
}

xishu_status xs_check_scalar_place(aclsparseHandle_t handle, const void *scalar, int64_t size,
                                   const char *name)
{
    if (!xs_strict())
        return XISHU_OK;
    if (handle->pointer_mode == ACL_SPARSE_POINTER_MODE_DEVICE)
        return xs_strict_on_device(xs_span_of(scalar, size, name));
    return xs_strict_on_host(scalar, name, "the handle is in ACL_SPARSE_POINTER_MODE_HOST");
}

xishu_status xs_begin_acl_job(struct xs_job *job, enum xs_operator op, const char *const *names,
                              const char *function)
{
    xs_begin_job(job, op, names);
    job->function = function;
    job->on_device = true;
    return xs_check_device();
}

xishu_status xs_take_sparse(aclsparseConstSpMatDescr_t descr, const char *name,
                            aclsparseOperation_t op, const char *op_name, struct xs_sparse *out)
{
    XS_TRY(xs_check_not_null(descr, name));
    XS_TRY(xs_check_operation(op, op_name));
    *out = op == ACL_SPARSE_OP_NON_TRANSPOSE ? descr->view : xs_sparse_transposed(descr->view);
    return XISHU_OK;
}

xishu_status xs_check_batch_count(int64_t count, const char *name, int64_t output_count)
{
    if (count <= 1 || count == output_count)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is a batch of %" PRId64 ", but matC of %" PRId64, name,
                   count, output_count);
}

xishu_status xs_take_dense(aclsparseConstDnMatDescr_t descr, const char *name,
                           aclsparseOperation_t op, const char *op_name, int64_t count,
                           xishu_stack *out)
{
    XS_TRY(xs_check_not_null(descr, name));
    XS_TRY(xs_check_operation(op, op_name));
    *out = op == ACL_SPARSE_OP_NON_TRANSPOSE ? descr->view : xs_stack_transposed(descr->view);
    out->count = count;
    return xs_check_batch_count(descr->view.count, name, count);
}

xishu_status xs_take_scalars(aclsparseHandle_t handle, const void *alpha, const void *beta,
                             struct xs_job *job)
{
    const struct xs_outline outline = xs_rules_of(job)->outline(job);
    struct xs_scaling *scaling = (struct xs_scaling *)outline.scaling;
    const int64_t size = xs_size_of(xs_types[outline.type].sum);
    XS_TRY(xs_check_not_null(alpha, "alpha"));
    XS_TRY(xs_check_not_null(beta, "beta"));
    XS_TRY(xs_check_scalar_place(handle, alpha, size, "alpha"));
    XS_TRY(xs_check_scalar_place(handle, beta, size, "beta"));
    *scaling = (struct xs_scaling){.alpha.c128 = {0, 0}, .beta.c128 = {0, 0}};
    if (handle->pointer_mode == ACL_SPARSE_POINTER_MODE_HOST) {
        if (xs_is_out_of_reach(alpha) || xs_is_out_of_reach(beta))
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "%s is in device memory, but the pointer mode is the host's",
                           xs_is_out_of_reach(alpha) ? "alpha" : "beta");
        xs_copy_value(&scaling->alpha, 0, alpha, 0, size);
        xs_copy_value(&scaling->beta, 0, beta, 0, size);
        return XISHU_OK;
    }
    job->alpha = alpha;
    job->beta = beta;
    return XISHU_OK;
}

xishu_status xs_run_phase(struct xs_phase phase, struct xs_job *job,
                          aclsparseConstSpMatDescr_t matrix, const void *alpha, const void *beta)
{
    struct xs_buffer_plans *plans = (struct xs_buffer_plans *)&matrix->plans;
    int64_t bytes;
    XS_TRY(xs_buffer_bytes(xs_device(), job, &bytes));
    if (phase.kind == XS_BUFFER_SIZE) {
        XS_TRY(xs_check_not_null(phase.size, "size"));
        *phase.size = (size_t)bytes;
        return XISHU_OK;
    }

    XS_TRY(xs_check_not_null(phase.buffer, "buffer"));
    job->plans.buffer = xs_span_of(phase.buffer, bytes, "buffer");
    XS_TRY(xs_check_data(job, phase.kind == XS_PREPROCESS));
    if (phase.kind == XS_PREPROCESS) {
        job->plans.given = xs_new_buffer_plan(xs_device(), job);
        XS_TRY(xs_submit(job, phase.handle->stream, XS_PLAN_ONLY));
        return xs_record_plan(plans, job); /* Last, so that a refusal keeps the earlier plan. */
    }

    XS_TRY(xs_take_scalars(phase.handle, alpha, beta, job));
    xs_recall_plan(plans, job);
    if (job->plans.if_missing && !job->plans.given.memory)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s", job->plans.if_missing);
    return xs_submit(job, phase.handle->stream, XS_RUN);
}
