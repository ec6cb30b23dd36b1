/* What aclsparse operators share: the handle, scalars and operations. */
#ifndef XS_API_ACLSPARSE_HANDLE_H
#define XS_API_ACLSPARSE_HANDLE_H

#include "api/status.h"
#include "formats/array.h"
#include "runtime/stream.h"
#include "runtime/types.h"

struct aclsparseContext {
    struct xs_stream *stream;
    aclsparsePointerMode_t pointer_mode;
};

#define REQUIRE_HANDLE(handle)                                                                     \
    do {                                                                                           \
        if (!(handle))                                                                             \
            return XS_FAIL(ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "%s: handle is NULL", __func__);   \
    } while (0)

/* Work of up to this many multiply-adds takes less time than waking the executor. */
enum { XS_TINY_WORK = 1 << 14 };

/* The size of a buffer that nothing is kept in. Clients allocate it without testing for 0. */
enum { XS_UNUSED_BUFFER_BYTES = 64 };

/* Such a buffer may be NULL. An NPU may use it, so XISHU_STRICT wants it on the device. */
xishu_status xs_check_unused_buffer(const void *buffer, const char *name);

/* A scalar in a job: its value, or where to find it when the job runs. */
struct xs_scalar_argument {
    const void *on_device;
    union xs_scalar value;
};

xishu_status xs_capture_scalar(const struct aclsparseContext *handle, const void *pointer,
                               aclDataType type, const char *name, struct xs_scalar_argument *out);
union xs_scalar xs_read_scalar(const struct xs_scalar_argument *argument, aclDataType type);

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
