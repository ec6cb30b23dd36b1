/* What aclsparse operators share: the handle, and how their arguments become a job. */
#ifndef XS_API_ACLSPARSE_CONTEXT_H
#define XS_API_ACLSPARSE_CONTEXT_H

#include "api/aclsparse/descriptors.h"
#include "core/submit.h"

struct aclsparseContext {
    struct xs_stream *stream;
    aclsparsePointerMode_t pointer_mode;
};

#define REQUIRE_HANDLE(handle)                                                                     \
    do {                                                                                           \
        if (!(handle))                                                                             \
            return XS_FAIL(ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "%s: handle is NULL", __func__);   \
    } while (0)

/* The size of a buffer that nothing is kept in. Clients allocate it without testing for 0. */
enum { XS_UNUSED_BUFFER_BYTES = 64 };

static inline xishu_status xs_give_unused_buffer_size(size_t *size)
{
    GIVE(size, XS_UNUSED_BUFFER_BYTES);
    return xs_check_not_null(size, "size");
}

/* Such a buffer may be NULL. An NPU may use it, so XISHU_STRICT makes it the job's scratch. */
xishu_status xs_take_unused_buffer(const void *buffer, const char *name, struct xs_job *job);

/* Under XISHU_STRICT, that it lies where the handle's pointer mode says. */
xishu_status xs_check_scalar_place(aclsparseHandle_t handle, const void *scalar, int64_t size,
                                   const char *name);

/* One call of an operator that has a size, a Preprocess and a product. */
struct xs_phase {
    const char *function;
    aclsparseHandle_t handle;
    enum { XS_BUFFER_SIZE, XS_PREPROCESS, XS_PRODUCT } kind;
    void *buffer;
    size_t *size;
};

#define SIZE_PHASE(size) ((struct xs_phase){__func__, handle, XS_BUFFER_SIZE, NULL, size})
#define PHASE(kind, buffer) ((struct xs_phase){__func__, handle, kind, buffer, NULL})

/* Begins a job for the public `function`. */
xishu_status xs_begin_acl_job(struct xs_job *job, enum xs_operator op, const char *const *names,
                              const char *function);

/* Gives a checked job its alpha and beta: their values, or in device pointer mode their places. */
xishu_status xs_take_scalars(aclsparseHandle_t handle, const void *alpha, const void *beta,
                             struct xs_job *job);

/* Does the phase for a job whose shapes are checked. `matrix` keeps the records of its plans. */
xishu_status xs_run_phase(struct xs_phase phase, struct xs_job *job,
                          aclsparseConstSpMatDescr_t matrix, const void *alpha, const void *beta);

/* op(descr). The dense one serves each of the `count` members of an output. */
xishu_status xs_take_sparse(aclsparseConstSpMatDescr_t descr, const char *name,
                            aclsparseOperation_t op, const char *op_name, struct xs_sparse *out);
xishu_status xs_take_dense(aclsparseConstDnMatDescr_t descr, const char *name,
                           aclsparseOperation_t op, const char *op_name, int64_t count,
                           xishu_stack *out);

/* An input has as many members as matC, or one. */
xishu_status xs_check_batch_count(int64_t count, const char *name, int64_t output_count);

static inline xishu_status xs_check_alg(int alg, int last, const char *type)
{
    if (alg >= 0 && alg <= last)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, which is not an %s", alg, type);
}

static inline xishu_status xs_check_operation(aclsparseOperation_t op, const char *name)
{
    if ((unsigned)op <= ACL_SPARSE_OP_CONJUGATE_TRANSPOSE)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is %d, which is not an aclsparseOperation_t", name,
                   (int)op);
}

/* `name` is the operand whose `type` decides it. */
static inline xishu_status xs_check_compute_type(aclDataType compute_type, aclDataType type,
                                                 const char *name)
{
    if (compute_type == xs_types[type].sum)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "computeType is %s, but for %s of %s it must be %s",
                   xs_type_name(compute_type), name, xs_type_name(type),
                   xs_type_name(xs_types[type].sum));
}

#endif
