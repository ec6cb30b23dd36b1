#include "aclsparse/sddmm.h"

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "cpu/sddmm/kernels/sddmm.h"
#include "cpu/sddmm/job.h"

/* The arguments that the three phases have in common. */
struct arguments {
    aclsparseHandle_t handle;
    aclsparseOperation_t op_a, op_b;
    const void *alpha;
    aclsparseConstDnMatDescr_t a, b;
    const void *beta;
    aclsparseConstSpMatDescr_t c;
    aclDataType compute_type;
    aclsparseSDDMMAlg_t alg;
};

struct call {
    struct xs_sddmm_job job;
    struct xs_scalar_argument alpha, beta;
};

static xishu_status check_types(const struct arguments *args)
{
    const aclDataType type = args->c->view.type;
    if (!xs_sddmm_tables[XS_ISA_PORTABLE][type])
        return XS_FAIL(XISHU_ERROR_TYPE, "matC is %s, which SDDMM does not take",
                       xs_type_name(type));
    if (args->a->view.type != type || args->b->view.type != type)
        return XS_FAIL(XISHU_ERROR_TYPE, "matA is %s and matB is %s, but matC is %s",
                       xs_type_name(args->a->view.type), xs_type_name(args->b->view.type),
                       xs_type_name(type));
    return xs_check_compute_type(args->compute_type, type, "matC");
}

static xishu_status check_shapes(const struct arguments *args, const struct xs_sddmm_job *job)
{
    const xishu_dense *x = &job->x.first, *y = &job->y.first;
    if (x->cols != y->cols || x->rows != job->c.rows || y->rows != job->c.cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "shapes do not match: op(matA) is %" PRId64 " x %" PRId64
                       ", op(matB) is %" PRId64 " x %" PRId64 " and matC is %" PRId64 " x %" PRId64,
                       x->rows, x->cols, y->cols, y->rows, job->c.rows, job->c.cols);
    XS_TRY(xs_check_batch_count(args->a->batch.count, "matA", job->batch.count, "matC"));
    XS_TRY(xs_check_batch_count(args->b->batch.count, "matB", job->batch.count, "matC"));
    if (job->batch.count > 1 && job->batch.stride < job->c.nnz)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "matC has %" PRId64 " values and a batch stride of %" PRId64
                       ", so it overlaps itself",
                       job->c.nnz, job->batch.stride);
    return xs_check_batch_plans(job->batch.count, xs_sddmm_plan_bytes(&job->c));
}

/* Everything but the pointers to data, which GetBufferSize does not need. */
static xishu_status make_job(const struct arguments *args, struct xs_sddmm_job *job)
{
    XS_TRY(xs_check_not_null(args->a, "matA"));
    XS_TRY(xs_check_not_null(args->b, "matB"));
    XS_TRY(xs_check_not_null(args->c, "matC"));
    XS_TRY(xs_check_operation(args->op_a, "opA"));
    XS_TRY(xs_check_operation(args->op_b, "opB"));
    if (args->alg != ACL_SPARSE_SDDMM_ALG_DEFAULT)
        return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, which is not an aclsparseSDDMMAlg_t",
                       (int)args->alg);

    const xishu_dense a = args->a->view, b = args->b->view;
    const xishu_dense x = args->op_a == ACL_SPARSE_OP_NON_TRANSPOSE ? a : xs_dense_transposed(a);
    const xishu_dense y = args->op_b == ACL_SPARSE_OP_NON_TRANSPOSE ? xs_dense_transposed(b) : b;
    *job = (struct xs_sddmm_job){
        .x = xs_stack_of(x, args->a->batch, args->c->batch.count),
        .y = xs_stack_of(y, args->b->batch, args->c->batch.count),
        .conjugate_x = args->op_a == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE,
        .conjugate_y = args->op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE,
        .c = args->c->view,
        .batch = args->c->batch,
        .token = args->c->key.pattern,
        .threads = xs_threads(),
    };
    XS_TRY(check_types(args));
    return check_shapes(args, job);
}

static int64_t buffer_bytes(const struct xs_sddmm_job *job)
{
    return xs_members(job->batch.count) * xs_sddmm_plan_bytes(&job->c);
}

/* Preprocess writes the buffer, and the product C's values. Either keeps clear of all the rest. */
static xishu_status attach_data(struct xs_sddmm_job *job, void *buffer, bool preprocess)
{
    enum { A = XS_SPARSE_ARRAYS, B, BUFFER, ARRAYS };
    XS_TRY(xs_check_not_null(buffer, "buffer"));
    XS_TRY(xs_check_batch_arrays(&job->c, job->batch, NULL));
    if (!preprocess) {
        XS_TRY(xs_check_stack_data(&job->x, "matA", false));
        XS_TRY(xs_check_stack_data(&job->y, "matB", false));
    }
    job->buffer = buffer;

    struct xs_span arrays[ARRAYS] = {[BUFFER] = xs_span_of(buffer, buffer_bytes(job), "buffer")};
    const int output = preprocess ? BUFFER : XS_VALUES;
    xs_batch_spans(&job->c, job->batch, arrays);
    if (job->x.first.data)
        arrays[A] = xs_stack_span(&job->x, "matA");
    if (job->y.first.data)
        arrays[B] = xs_stack_span(&job->y, "matB");
    for (int i = 0; i < ARRAYS; i++) {
        if (i != output)
            XS_TRY(xs_check_apart(arrays[output], arrays[i]));
        if (xs_strict())
            XS_TRY(xs_strict_on_device(arrays[i]));
    }
    return XISHU_OK;
}

static bool is_tiny(const struct xs_sddmm_job *job, int64_t work_of_entry)
{
    const double entries = (double)(job->c.nnz + job->c.rows + job->c.cols) * (double)job->x.count;
    return entries * (double)work_of_entry <= XS_TINY_WORK;
}

static xishu_status run_preprocess(const void *job)
{
    return xs_sddmm_preprocess(job);
}

static xishu_status preprocess(const char *name, const struct arguments *args, void *buffer)
{
    struct xs_sddmm_job job;
    XS_TRY(make_job(args, &job));
    XS_TRY(attach_data(&job, buffer, true));
    return xs_submit(args->handle->stream,
                     &(struct xs_job){name, run_preprocess, &job, sizeof job, is_tiny(&job, 16)});
}

static xishu_status run_multiply(const void *args)
{
    const struct call *call = args;
    struct xs_sddmm_job job = call->job;
    job.scaling.alpha = xs_read_scalar(&call->alpha, xs_types[job.c.type].sum);
    job.scaling.beta = xs_read_scalar(&call->beta, xs_types[job.c.type].sum);
    return xs_sddmm_run(&job);
}

static xishu_status multiply(const char *name, const struct arguments *args, void *buffer)
{
    struct call call;
    XS_TRY(make_job(args, &call.job));
    XS_TRY(attach_data(&call.job, buffer, false));
    XS_TRY(xs_capture_scalar(args->handle, args->alpha, args->compute_type, "alpha", &call.alpha));
    XS_TRY(xs_capture_scalar(args->handle, args->beta, args->compute_type, "beta", &call.beta));
    xs_retire_values((aclsparseSpMatDescr_t)args->c);
    const bool tiny = is_tiny(&call.job, call.job.x.first.cols + 8);
    return xs_submit(args->handle->stream,
                     &(struct xs_job){name, run_multiply, &call, sizeof call, tiny});
}

aclsparseStatus_t aclsparseSDDMMGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                              aclsparseOperation_t opB, const void *alpha,
                                              aclsparseConstDnMatDescr_t matA,
                                              aclsparseConstDnMatDescr_t matB, const void *beta,
                                              aclsparseSpMatDescr_t matC, aclDataType computeType,
                                              aclsparseSDDMMAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, size);
    const struct arguments args = {handle, opA,  opB,  alpha,       matA,
                                   matB,   beta, matC, computeType, alg};
    struct xs_sddmm_job job;
    const xishu_status status = make_job(&args, &job);
    if (status == XISHU_OK)
        *size = (size_t)buffer_bytes(&job);
    return SPARSE_RESULT(status);
}

aclsparseStatus_t aclsparseSDDMMPreprocess(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                           aclsparseOperation_t opB, const void *alpha,
                                           aclsparseConstDnMatDescr_t matA,
                                           aclsparseConstDnMatDescr_t matB, const void *beta,
                                           aclsparseSpMatDescr_t matC, aclDataType computeType,
                                           aclsparseSDDMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA,  opB,  alpha,       matA,
                                   matB,   beta, matC, computeType, alg};
    return SPARSE_RESULT(preprocess(__func__, &args, buffer));
}

aclsparseStatus_t aclsparseSDDMM(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                 aclsparseOperation_t opB, const void *alpha,
                                 aclsparseConstDnMatDescr_t matA, aclsparseConstDnMatDescr_t matB,
                                 const void *beta, aclsparseSpMatDescr_t matC,
                                 aclDataType computeType, aclsparseSDDMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA,  opB,  alpha,       matA,
                                   matB,   beta, matC, computeType, alg};
    return SPARSE_RESULT(multiply(__func__, &args, buffer));
}
