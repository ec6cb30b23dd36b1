#include "aclsparse/vector_ops.h"

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "api/aclsparse/vector_pair.h"
#include "cpu/vector/kernels/sparse_vector.h"
#include "cpu/vector/sparse_vector.h"

struct axpby_call {
    struct xs_vector_pair pair;
    struct xs_scalar_argument alpha, beta;
};

struct spvv_call {
    struct xs_vector_pair pair;
    bool conjugate;
    void *result;
};

static xishu_status make_pair(aclsparseConstSpVecDescr_t x, aclsparseConstDnVecDescr_t y,
                              struct xs_vector_pair *pair)
{
    XS_TRY(xs_check_not_null(x, "vecX"));
    XS_TRY(xs_check_not_null(y, "vecY"));
    *pair = (struct xs_vector_pair){x->view, y->view, xs_threads()};
    return xs_check_pair_shapes(&pair->x, &pair->y);
}

static xishu_status check_arithmetic(aclDataType type)
{
    if (xs_sparse_vector_tables[XS_ISA_PORTABLE][type])
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "the vectors are %s, not floating point", xs_type_name(type));
}

/* The output is `result`, or y if that is NULL. */
static xishu_status check_data(const struct xs_vector_pair *pair, const struct xs_span *result)
{
    struct xs_span arrays[XS_PAIR_ARRAYS];
    const struct xs_span *output = result ? result : &arrays[XS_Y_VALUES];
    XS_TRY(xs_check_pair_arrays(&pair->x, &pair->y, arrays));
    for (int i = 0; i < XS_PAIR_ARRAYS; i++) {
        if (output != &arrays[i])
            XS_TRY(xs_check_apart(*output, arrays[i]));
        if (xs_strict())
            XS_TRY(xs_strict_on_device(arrays[i]));
    }
    return XISHU_OK;
}

static bool is_tiny(int64_t entries)
{
    return entries <= XS_TINY_WORK / 4;
}

static xishu_status run_scatter(const void *pair)
{
    return xs_scatter(pair);
}

static xishu_status scatter(const char *name, aclsparseHandle_t handle,
                            aclsparseConstSpVecDescr_t x, aclsparseDnVecDescr_t y)
{
    struct xs_vector_pair pair;
    XS_TRY(make_pair(x, y, &pair));
    XS_TRY(check_data(&pair, NULL));
    return xs_submit(handle->stream,
                     &(struct xs_job){name, run_scatter, &pair, sizeof pair, is_tiny(pair.x.nnz)});
}

static xishu_status run_axpby(const void *args)
{
    const struct axpby_call *call = args;
    const aclDataType type = xs_types[call->pair.y.type].sum;
    const struct xs_scaling scaling = {xs_read_scalar(&call->alpha, type),
                                       xs_read_scalar(&call->beta, type)};
    return xs_axpby(&call->pair, &scaling);
}

static xishu_status axpby(const char *name, aclsparseHandle_t handle, const void *alpha,
                          aclsparseConstSpVecDescr_t x, const void *beta, aclsparseDnVecDescr_t y)
{
    struct axpby_call call;
    XS_TRY(make_pair(x, y, &call.pair));
    const aclDataType type = call.pair.y.type;
    XS_TRY(check_arithmetic(type));
    XS_TRY(check_data(&call.pair, NULL));
    XS_TRY(xs_capture_scalar(handle, alpha, xs_types[type].sum, "alpha", &call.alpha));
    XS_TRY(xs_capture_scalar(handle, beta, xs_types[type].sum, "beta", &call.beta));
    const bool tiny = is_tiny(call.pair.x.nnz + call.pair.y.size / 4);
    return xs_submit(handle->stream, &(struct xs_job){name, run_axpby, &call, sizeof call, tiny});
}

static xishu_status make_spvv(aclsparseOperation_t op, aclsparseConstSpVecDescr_t x,
                              aclsparseConstDnVecDescr_t y, aclDataType compute_type,
                              struct spvv_call *call)
{
    *call = (struct spvv_call){.conjugate = op == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE};
    XS_TRY(xs_check_operation(op, "opX"));
    XS_TRY(make_pair(x, y, &call->pair));
    XS_TRY(check_arithmetic(call->pair.y.type));
    return xs_check_compute_type(compute_type, call->pair.y.type, "vecX");
}

static xishu_status run_spvv(const void *args)
{
    const struct spvv_call *call = args;
    return xs_spvv(&call->pair, call->conjugate, call->result);
}

static xishu_status spvv(const char *name, aclsparseHandle_t handle, struct spvv_call call,
                         void *result, const void *buffer)
{
    const struct xs_type *type = &xs_types[xs_types[call.pair.y.type].sum];
    const struct xs_span output = xs_span_of(result, type->size, "result");
    const bool tiny = is_tiny(call.pair.x.nnz);
    XS_TRY(xs_check_not_null(buffer, "buffer"));
    XS_TRY(xs_check_array(output, type->alignment));
    XS_TRY(check_data(&call.pair, &output));
    XS_TRY(xs_check_unused_buffer(buffer, "buffer"));
    call.result = result;
    if (handle->pointer_mode == ACL_SPARSE_POINTER_MODE_HOST)
        return xs_run_in_order(handle->stream, run_spvv, &call, tiny);
    if (xs_strict())
        XS_TRY(xs_strict_on_device(output));
    return xs_submit(handle->stream, &(struct xs_job){name, run_spvv, &call, sizeof call, tiny});
}

aclsparseStatus_t aclsparseScatter(aclsparseHandle_t handle, aclsparseConstSpVecDescr_t vecX,
                                   aclsparseDnVecDescr_t vecY)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(scatter(__func__, handle, vecX, vecY));
}

aclsparseStatus_t aclsparseAxpby(aclsparseHandle_t handle, const void *alpha,
                                 aclsparseConstSpVecDescr_t vecX, const void *beta,
                                 aclsparseDnVecDescr_t vecY)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(axpby(__func__, handle, alpha, vecX, beta, vecY));
}

aclsparseStatus_t aclsparseSpVVGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opX,
                                             aclsparseConstSpVecDescr_t vecX,
                                             aclsparseConstDnVecDescr_t vecY, const void *result,
                                             aclDataType computeType, size_t *size)
{
    struct spvv_call call;
    (void)result;
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, size);
    const xishu_status status = make_spvv(opX, vecX, vecY, computeType, &call);
    if (status == XISHU_OK)
        *size = XS_UNUSED_BUFFER_BYTES;
    return SPARSE_RESULT(status);
}

aclsparseStatus_t aclsparseSpVV(aclsparseHandle_t handle, aclsparseOperation_t opX,
                                aclsparseConstSpVecDescr_t vecX, aclsparseConstDnVecDescr_t vecY,
                                void *result, aclDataType computeType, void *buffer)
{
    struct spvv_call call;
    REQUIRE_HANDLE(handle);
    const xishu_status status = make_spvv(opX, vecX, vecY, computeType, &call);
    return SPARSE_RESULT(status == XISHU_OK ? spvv(__func__, handle, call, result, buffer)
                                            : status);
}
