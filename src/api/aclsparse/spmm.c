#include "aclsparse/spmm.h"

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "cpu/spmm/spmm_batch.h"

/* The arguments that the three phases have in common. */
struct arguments {
    aclsparseHandle_t handle;
    aclsparseOperation_t op_a, op_b;
    const void *alpha;
    aclsparseConstSpMatDescr_t a;
    aclsparseConstDnMatDescr_t b;
    const void *beta;
    aclsparseConstDnMatDescr_t c;
    aclDataType compute_type;
    aclsparseSpMMAlg_t alg;
};

struct call {
    struct xs_spmm_job job;
    struct xs_spmm_batch batch;
    struct xs_scalar_argument alpha, beta;
    bool needs_plan;
};

static const char *const names[] = {"op(matA)", "op(matB)", "matC"};

static xishu_status check_strict_arguments(const struct arguments *args)
{
    const struct xs_sparse *a = &args->a->view;
    if (a->format != XISHU_FORMAT_CSR)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matA is %s, not CSR",
                              xs_format_name(a->format));
    if (a->outer.wide || a->inner.wide)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matA has 64-bit offsets or indices");
    if (a->inner.base != 0)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matA has index base 1");
    if (args->op_a != ACL_SPARSE_OP_NON_TRANSPOSE)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "opA is a transpose");
    if (args->op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "opB is the conjugate transpose");
    if (args->c->batch.count > 1)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matC is a batch");
    if (a->type != ACL_FLOAT && a->type != ACL_FLOAT16 && a->type != ACL_INT8)
        return XS_STRICT_FAIL(XISHU_ERROR_TYPE, "matA is %s, not fp32, fp16 or int8",
                              xs_type_name(a->type));
    return XISHU_OK;
}

/* Everything but the pointers to data, which GetBufferSize does not need. */
static xishu_status make_job(const struct arguments *args, struct call *call)
{
    struct xs_spmm_job *job = &call->job;
    XS_TRY(xs_check_not_null(args->a, "matA"));
    XS_TRY(xs_check_not_null(args->b, "matB"));
    XS_TRY(xs_check_not_null(args->c, "matC"));
    XS_TRY(xs_check_operation(args->op_a, "opA"));
    XS_TRY(xs_check_operation(args->op_b, "opB"));
    if ((unsigned)args->alg > ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG)
        return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, which is not an aclsparseSpMMAlg_t",
                       (int)args->alg);

    const aclDataType type = args->a->view.type;
    job->key = args->a->key;

    job->a = args->op_a != ACL_SPARSE_OP_NON_TRANSPOSE ? xs_sparse_transposed(args->a->view)
                                                       : args->a->view;
    job->b = args->op_b != ACL_SPARSE_OP_NON_TRANSPOSE ? xs_dense_transposed(args->b->view)
                                                       : args->b->view;
    job->c = args->c->view;
    job->compensated =
        args->alg == ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG && type == ACL_FLOAT;
    job->conjugate_a = args->op_a == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE;
    job->conjugate_b = args->op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE;
    job->rehearsal = false;
    job->threads = xs_threads();
    call->batch = (struct xs_spmm_batch){args->a->batch, args->b->batch, args->c->batch};

    XS_TRY(xs_check_spmm_shapes(job, names));
    XS_TRY(xs_check_compute_type(args->compute_type, type, "matA"));
    if (xs_is_spmm_batch(&call->batch))
        XS_TRY(xs_check_spmm_batch_shapes(job, &call->batch));
    return xs_strict() ? check_strict_arguments(args) : XISHU_OK;
}

static xishu_status check_strict_data(const struct xs_spmm_job *job, struct xs_span buffer)
{
    XS_TRY(xs_strict_sparse_on_device(&job->a));
    XS_TRY(xs_strict_on_device(xs_dense_span(&job->b, "matB")));
    XS_TRY(xs_strict_on_device(xs_dense_span(&job->c, "matC")));
    return xs_strict_on_device(buffer);
}

static xishu_status attach_buffer(struct call *call, void *buffer, bool to_write)
{
    struct xs_spmm_job *job = &call->job;
    const struct xs_spmm_batch *batch = &call->batch;
    XS_TRY(xs_check_not_null(buffer, "buffer"));
    const struct xs_span span =
        xs_span_of(buffer, xs_spmm_batch_buffer_bytes(job, batch), "buffer");
    job->buffer = buffer;
    if (to_write) {
        XS_TRY(xs_check_batch_arrays(&job->a, batch->a, &span));
        if (job->b.data)
            XS_TRY(xs_check_apart(span, xs_dense_batch_span(&job->b, batch->b, "matB")));
    }
    if (job->c.data)
        XS_TRY(xs_check_apart(span, xs_dense_batch_span(&job->c, batch->c, "matC")));
    return xs_strict() ? check_strict_data(job, span) : XISHU_OK;
}

static xishu_status run_preprocess(const void *args)
{
    const struct call *call = args;
    return xs_spmm_batch_preprocess(&call->job, &call->batch);
}

static xishu_status preprocess(const char *name, const struct arguments *args, void *buffer)
{
    struct call call = {0};
    XS_TRY(make_job(args, &call));
    XS_TRY(attach_buffer(&call, buffer, true));
    const bool tiny =
        call.job.a.nnz + call.job.a.rows <= XS_TINY_WORK / 16 / xs_members(call.batch.a.count);
    XS_TRY(xs_submit(args->handle->stream,
                     &(struct xs_job){name, run_preprocess, &call, sizeof call, tiny}));
    ((aclsparseSpMatDescr_t)args->a)->preprocessed = true;
    return XISHU_OK;
}

static xishu_status not_preprocessed(void)
{
    return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                          "buffer holds no plan for matA; call aclsparseSpMMPreprocess first");
}

static xishu_status run_multiply(const void *args)
{
    const struct call *call = args;
    if (call->needs_plan && !xs_spmm_is_planned(&call->job))
        return not_preprocessed();
    struct xs_spmm_job job = call->job;
    job.scaling.alpha = xs_read_scalar(&call->alpha, xs_types[job.a.type].sum);
    job.scaling.beta = xs_read_scalar(&call->beta, xs_types[job.a.type].sum);
    return xs_is_spmm_batch(&call->batch) ? xs_spmm_batch(&job, &call->batch) : xs_spmm(&job);
}

static xishu_status multiply(const char *name, const struct arguments *args, void *buffer)
{
    struct call call;
    XS_TRY(make_job(args, &call));
    XS_TRY(xs_check_spmm_data(&call.job, names));
    if (xs_is_spmm_batch(&call.batch))
        XS_TRY(xs_check_spmm_batch_data(&call.job, &call.batch));
    XS_TRY(attach_buffer(&call, buffer, false));
    XS_TRY(xs_capture_scalar(args->handle, args->alpha, args->compute_type, "alpha", &call.alpha));
    XS_TRY(xs_capture_scalar(args->handle, args->beta, args->compute_type, "beta", &call.beta));
    call.needs_plan = xs_strict();
    if (call.needs_plan && !args->a->preprocessed)
        return not_preprocessed();

    const double work = (double)(call.job.a.nnz + call.job.a.rows) * (double)(call.job.c.cols + 8) *
                        (double)xs_members(call.batch.c.count);
    return xs_submit(args->handle->stream, &(struct xs_job){name, run_multiply, &call, sizeof call,
                                                            work <= XS_TINY_WORK});
}

aclsparseStatus_t aclsparseSpMMGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                             aclsparseOperation_t opB, const void *alpha,
                                             aclsparseConstSpMatDescr_t matA,
                                             aclsparseConstDnMatDescr_t matB, const void *beta,
                                             aclsparseDnMatDescr_t matC, aclDataType computeType,
                                             aclsparseSpMMAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, size);
    const struct arguments args = {handle, opA,  opB,  alpha,       matA,
                                   matB,   beta, matC, computeType, alg};
    struct call call;
    const xishu_status status = make_job(&args, &call);
    if (status == XISHU_OK)
        *size = (size_t)xs_spmm_batch_buffer_bytes(&call.job, &call.batch);
    return SPARSE_RESULT(status);
}

aclsparseStatus_t aclsparseSpMMPreprocess(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                          aclsparseOperation_t opB, const void *alpha,
                                          aclsparseConstSpMatDescr_t matA,
                                          aclsparseConstDnMatDescr_t matB, const void *beta,
                                          aclsparseDnMatDescr_t matC, aclDataType computeType,
                                          aclsparseSpMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA,  opB,  alpha,       matA,
                                   matB,   beta, matC, computeType, alg};
    return SPARSE_RESULT(preprocess(__func__, &args, buffer));
}

aclsparseStatus_t aclsparseSpMM(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                aclsparseOperation_t opB, const void *alpha,
                                aclsparseConstSpMatDescr_t matA, aclsparseConstDnMatDescr_t matB,
                                const void *beta, aclsparseDnMatDescr_t matC,
                                aclDataType computeType, aclsparseSpMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA,  opB,  alpha,       matA,
                                   matB,   beta, matC, computeType, alg};
    return SPARSE_RESULT(multiply(__func__, &args, buffer));
}
