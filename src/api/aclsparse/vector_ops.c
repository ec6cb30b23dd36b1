#include "aclsparse/vector_ops.h"

#include "aclsparse/gather.h"
#include "api/aclsparse/context.h"
#include "core/strict.h"

static xishu_status make_job(const char *function, enum xs_vector_step step,
                             aclsparseConstSpVecDescr_t x, aclsparseConstDnVecDescr_t y,
                             struct xs_job *job)
{
    static const char *const names[] = {"vecX", "vecY", "vecX's indices", "vecX's values",
                                        "vecY's values"};
    XS_TRY(xs_check_not_null(x, "vecX"));
    XS_TRY(xs_check_not_null(y, "vecY"));
    XS_TRY(xs_begin_acl_job(job, XS_VECTOR, names, function));
    job->vector = (struct xs_vector_job){x->view, y->view, step, .threads = xs_threads()};
    return xs_check_shapes(job);
}

static xishu_status check_strict_gather(aclsparseHandle_t handle, aclDataType type)
{
    if (!handle->stream)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "the handle has no stream; call aclsparseSetStream first");
    if (xs_types[type].kind != XS_REAL)
        return XS_STRICT_FAIL(XISHU_ERROR_TYPE, "the values are %s, not fp32, fp16, bf16 or fp64",
                              xs_type_name(type));
    return XISHU_OK;
}

static xishu_status call(const char *function, aclsparseHandle_t handle, enum xs_vector_step step,
                         const void *alpha, aclsparseConstSpVecDescr_t x, const void *beta,
                         aclsparseConstDnVecDescr_t y)
{
    struct xs_job job;
    XS_TRY(make_job(function, step, x, y, &job));
    if (step == XS_GATHER && xs_strict())
        XS_TRY(check_strict_gather(handle, y->view.type));
    XS_TRY(xs_check_data(&job, false));
    if (step == XS_AXPBY)
        XS_TRY(xs_take_scalars(handle, alpha, beta, &job));
    return xs_submit(&job, handle->stream, XS_RUN);
}

static xishu_status dot(struct xs_phase phase, aclsparseOperation_t op,
                        aclsparseConstSpVecDescr_t x, aclsparseConstDnVecDescr_t y, void *result,
                        aclDataType compute_type)
{
    struct xs_job job;
    XS_TRY(xs_check_operation(op, "opX"));
    XS_TRY(make_job(phase.function, XS_DOT, x, y, &job));
    XS_TRY(xs_check_compute_type(compute_type, y->view.type, "vecX"));
    if (phase.kind == XS_BUFFER_SIZE)
        return xs_give_unused_buffer_size(phase.size);

    job.vector.conjugate_x = op == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE;
    job.vector.result = result;
    XS_TRY(xs_check_not_null(phase.buffer, "buffer"));
    XS_TRY(xs_take_unused_buffer(phase.buffer, "buffer", &job));
    XS_TRY(xs_check_data(&job, false));
    XS_TRY(xs_check_scalar_place(phase.handle, result, xs_size_of(compute_type), "result"));
    const bool to_host = phase.handle->pointer_mode == ACL_SPARSE_POINTER_MODE_HOST;
    return xs_submit(&job, phase.handle->stream, to_host ? XS_AND_WAIT : XS_RUN);
}

aclsparseStatus_t aclsparseGather(aclsparseHandle_t handle, aclsparseConstDnVecDescr_t vecY,
                                  aclsparseSpVecDescr_t vecX)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(__func__, handle, XS_GATHER, NULL, vecX, NULL, vecY));
}

aclsparseStatus_t aclsparseScatter(aclsparseHandle_t handle, aclsparseConstSpVecDescr_t vecX,
                                   aclsparseDnVecDescr_t vecY)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(__func__, handle, XS_SCATTER, NULL, vecX, NULL, vecY));
}

aclsparseStatus_t aclsparseAxpby(aclsparseHandle_t handle, const void *alpha,
                                 aclsparseConstSpVecDescr_t vecX, const void *beta,
                                 aclsparseDnVecDescr_t vecY)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(__func__, handle, XS_AXPBY, alpha, vecX, beta, vecY));
}

aclsparseStatus_t aclsparseSpVVGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opX,
                                             aclsparseConstSpVecDescr_t vecX,
                                             aclsparseConstDnVecDescr_t vecY, const void *result,
                                             aclDataType computeType, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(dot(SIZE_PHASE(size), opX, vecX, vecY, (void *)result, computeType));
}

aclsparseStatus_t aclsparseSpVV(aclsparseHandle_t handle, aclsparseOperation_t opX,
                                aclsparseConstSpVecDescr_t vecX, aclsparseConstDnVecDescr_t vecY,
                                void *result, aclDataType computeType, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(dot(PHASE(XS_PRODUCT, buffer), opX, vecX, vecY, result, computeType));
}
