#include "aclsparse/spmv.h"

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "cpu/spmv/spmv.h"

/* The arguments that the three phases have in common. */
struct arguments {
    aclsparseHandle_t handle;
    aclsparseOperation_t op;
    const void *alpha;
    aclsparseConstSpMatDescr_t a;
    aclsparseConstDnVecDescr_t x;
    const void *beta;
    aclsparseConstDnVecDescr_t y;
    aclDataType compute_type;
    aclsparseSpMVAlg_t alg;
};

struct call {
    struct xs_spmv_job job;
    struct xs_scalar_argument alpha, beta;
};

static const char *const names[] = {"op(matA)", "vecX", "vecY"};

static xishu_dense column_of(aclsparseConstDnVecDescr_t vector)
{
    return xishu_row_major(vector->view.values, vector->view.type, vector->view.size, 1);
}

/* Everything but the pointers to data, which GetBufferSize does not need. */
static xishu_status make_job(const struct arguments *args, struct xs_spmv_job *job)
{
    XS_TRY(xs_check_not_null(args->a, "matA"));
    XS_TRY(xs_check_not_null(args->x, "vecX"));
    XS_TRY(xs_check_not_null(args->y, "vecY"));
    XS_TRY(xs_check_unbatched(args->a->batch.count, "matA"));
    XS_TRY(xs_check_operation(args->op, "opA"));
    if ((unsigned)args->alg > ACL_SPARSE_SPMV_BSR_ALG1)
        return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, which is not an aclsparseSpMVAlg_t",
                       (int)args->alg);

    const struct xs_sparse *a = &args->a->view;
    *job = (struct xs_spmv_job){
        .a = args->op == ACL_SPARSE_OP_NON_TRANSPOSE ? *a : xs_sparse_transposed(*a),
        .x = column_of(args->x),
        .y = column_of(args->y),
        .conjugate = args->op == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE,
        .key = args->a->key,
        .threads = xs_threads()};
    XS_TRY(xs_check_spmv_shapes(job, names));
    return xs_check_compute_type(args->compute_type, a->type, "matA");
}

/* Preprocess needs no data in the vectors. */
static xishu_status check_strict_data(const struct xs_spmv_job *job, struct xs_span buffer)
{
    XS_TRY(xs_strict_sparse_on_device(&job->a));
    if (job->x.data)
        XS_TRY(xs_strict_on_device(xs_dense_span(&job->x, "vecX")));
    if (job->y.data)
        XS_TRY(xs_strict_on_device(xs_dense_span(&job->y, "vecY")));
    return xs_strict_on_device(buffer);
}

static xishu_status attach_buffer(struct xs_spmv_job *job, void *buffer, bool to_write)
{
    XS_TRY(xs_check_not_null(buffer, "buffer"));
    const struct xs_span span = xs_span_of(buffer, xs_spmv_buffer_bytes(&job->a), "buffer");
    job->buffer = buffer;
    if (to_write) {
        XS_TRY(xs_check_sparse_arrays(&job->a, &span));
        if (job->x.data)
            XS_TRY(xs_check_apart(span, xs_dense_span(&job->x, "vecX")));
    }
    if (job->y.data)
        XS_TRY(xs_check_apart(span, xs_dense_span(&job->y, "vecY")));
    return xs_strict() ? check_strict_data(job, span) : XISHU_OK;
}

static xishu_status run_preprocess(const void *job)
{
    return xs_spmv_preprocess(job);
}

static xishu_status preprocess(const char *name, const struct arguments *args, void *buffer)
{
    struct xs_spmv_job job;
    XS_TRY(make_job(args, &job));
    XS_TRY(attach_buffer(&job, buffer, true));
    const bool tiny = job.a.nnz + job.a.rows <= XS_TINY_WORK / 16;
    return xs_submit(args->handle->stream,
                     &(struct xs_job){name, run_preprocess, &job, sizeof job, tiny});
}

static xishu_status run_multiply(const void *args)
{
    const struct call *call = args;
    struct xs_spmv_job job = call->job;
    job.scaling.alpha = xs_read_scalar(&call->alpha, xs_types[job.a.type].sum);
    job.scaling.beta = xs_read_scalar(&call->beta, xs_types[job.a.type].sum);
    return xs_spmv(&job);
}

static xishu_status multiply(const char *name, const struct arguments *args, void *buffer)
{
    struct call call;
    XS_TRY(make_job(args, &call.job));
    XS_TRY(xs_check_spmv_data(&call.job, names));
    XS_TRY(attach_buffer(&call.job, buffer, false));
    XS_TRY(xs_capture_scalar(args->handle, args->alpha, args->compute_type, "alpha", &call.alpha));
    XS_TRY(xs_capture_scalar(args->handle, args->beta, args->compute_type, "beta", &call.beta));
    const bool tiny = call.job.a.nnz + call.job.a.rows <= XS_TINY_WORK;
    return xs_submit(args->handle->stream,
                     &(struct xs_job){name, run_multiply, &call, sizeof call, tiny});
}

aclsparseStatus_t aclsparseSpMVGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                             const void *alpha, aclsparseConstSpMatDescr_t matA,
                                             aclsparseConstDnVecDescr_t vecX, const void *beta,
                                             aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                             aclsparseSpMVAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, size);
    const struct arguments args = {handle, opA, alpha, matA, vecX, beta, vecY, computeType, alg};
    struct xs_spmv_job job;
    const xishu_status status = make_job(&args, &job);
    if (status == XISHU_OK)
        *size = (size_t)xs_spmv_buffer_bytes(&job.a);
    return SPARSE_RESULT(status);
}

aclsparseStatus_t aclsparseSpMVPreprocess(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                          const void *alpha, aclsparseConstSpMatDescr_t matA,
                                          aclsparseConstDnVecDescr_t vecX, const void *beta,
                                          aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                          aclsparseSpMVAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA, alpha, matA, vecX, beta, vecY, computeType, alg};
    return SPARSE_RESULT(preprocess(__func__, &args, buffer));
}

aclsparseStatus_t aclsparseSpMV(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                const void *alpha, aclsparseConstSpMatDescr_t matA,
                                aclsparseConstDnVecDescr_t vecX, const void *beta,
                                aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                aclsparseSpMVAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA, alpha, matA, vecX, beta, vecY, computeType, alg};
    return SPARSE_RESULT(multiply(__func__, &args, buffer));
}
