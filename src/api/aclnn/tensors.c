#include <string.h>

#include "api/aclnn/aclnn.h"
#include "core/strict.h"
#include "formats/number.h"
#include "runtime/memory.h"

static xishu_status set_shape(aclTensor *t, const int64_t *dims, uint64_t rank,
                              const int64_t *strides)
{
    if (rank > XS_MAX_RANK)
        return XS_FAIL(XISHU_ERROR_VALUE, "viewDimsNum is %" PRIu64 ", more than %d", rank,
                       XS_MAX_RANK);
    if (rank > 0)
        XS_TRY(xs_check_not_null(dims, "viewDims"));
    t->rank = (int)rank;
    int64_t dense_stride = 1;
    for (int d = t->rank - 1; d >= 0; d--) {
        XS_TRY(xs_check_count(dims[d], "a dimension"));
        t->dims[d] = dims[d];
        t->strides[d] = strides ? strides[d] : dense_stride;
        if (!strides && __builtin_mul_overflow(dense_stride, dims[d], &dense_stride))
            return XS_FAIL(XISHU_ERROR_VALUE, "viewDims has more than 2^63 elements");
    }
    if (t->offset < -XS_MAX_COUNT || t->offset > XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_VALUE, "offset is %" PRId64 ", which is past 2^48", t->offset);
    return XISHU_OK;
}

xishu_status xs_check_tensor(const aclTensor *t, const char *name)
{
    /* Clients label plain tensors as NCL, NCHW and the like. */
    if (t->format == ACL_FORMAT_FRACTAL_NZ)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "%s is in ACL_FORMAT_FRACTAL_NZ, not ND", name);
    for (int d = 0; d < t->rank; d++)
        if (t->dims[d] == 0)
            return XISHU_OK;
    for (int d = 0; d < t->rank; d++) {
        int64_t reach;
        if (__builtin_mul_overflow(t->dims[d] - 1, t->strides[d], &reach) || reach > XS_MAX_COUNT ||
            reach < -XS_MAX_COUNT)
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "%s has a dimension of %" PRId64 " with a stride of %" PRId64
                           ", which reaches past 2^48 values",
                           name, t->dims[d], t->strides[d]);
    }
    return XISHU_OK;
}

/* A copy of `object` that the caller owns, or NULL with the message set. */
static void *created(const char *function, xishu_status status, const void *object, size_t size)
{
    void *copy = status == XISHU_OK ? xs_alloc_copy(object, 1, size) : NULL;
    if (!copy)
        xs_prefix_message("%s", function);
    return copy;
}

aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t *strides, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *data)
{
    /* Clients sometimes leave the offset out of these, so they bound nothing. */
    (void)storageDims;
    (void)storageDimsNum;
    aclTensor tensor = {.data = data, .type = dataType, .format = format, .offset = offset};
    const xishu_status status = set_shape(&tensor, viewDims, viewDimsNum, strides);
    return created(__func__, status, &tensor, sizeof tensor);
}

static xishu_status read_scalar(const void *value, aclDataType type, aclScalar *scalar)
{
    XS_TRY(xs_check_not_null(value, "value"));
    XS_TRY(xs_check_type(type, "value"));
    if (xs_strict())
        XS_TRY(xs_strict_on_host(value, "value", "an aclScalar is the host's"));
    union xs_scalar aligned;
    memcpy(&aligned, value, (size_t)xs_size_of(type));
    const struct xs_number x = xs_load_number(&aligned, type);
    *scalar = (aclScalar){{(double)x.real, x.imaginary}};
    return XISHU_OK;
}

aclScalar *aclCreateScalar(void *value, aclDataType dataType)
{
    aclScalar scalar = {{0}};
    const xishu_status status = read_scalar(value, dataType, &scalar);
    return created(__func__, status, &scalar, sizeof scalar);
}

aclnnStatus aclDestroyTensor(const aclTensor *tensor)
{
    xs_free(tensor);
    return ACLNN_SUCCESS;
}

aclnnStatus aclDestroyScalar(const aclScalar *scalar)
{
    xs_free(scalar);
    return ACLNN_SUCCESS;
}
