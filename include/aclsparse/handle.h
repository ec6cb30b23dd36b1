/* The handle, which carries a stream and a pointer mode. Include cann_ops_sparse.h. */
#ifndef XISHU_ACLSPARSE_HANDLE_H
#define XISHU_ACLSPARSE_HANDLE_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

/* A new handle has no stream, so each call is done when it returns, and host pointer mode. */
XISHU_API aclsparseStatus_t aclsparseCreate(aclsparseHandle_t *handle);

/* Queued work does not need the handle, and goes on. */
XISHU_API aclsparseStatus_t aclsparseDestroy(aclsparseHandle_t handle);

/* With a stream, a fault in the contents of an array is found when the work runs, and is
 * returned by the next aclrtSynchronizeStream. */
XISHU_API aclsparseStatus_t aclsparseSetStream(aclsparseHandle_t handle, aclrtStream stream);
XISHU_API aclsparseStatus_t aclsparseGetStream(aclsparseHandle_t handle, aclrtStream *stream);

XISHU_API aclsparseStatus_t aclsparseSetPointerMode(aclsparseHandle_t handle,
                                                    aclsparsePointerMode_t mode);
XISHU_API aclsparseStatus_t aclsparseGetPointerMode(aclsparseHandle_t handle,
                                                    aclsparsePointerMode_t *mode);

/* The status's name, and its meaning. aclGetRecentErrMsg says which argument was wrong. */
XISHU_API const char *aclsparseGetErrorName(aclsparseStatus_t status);
XISHU_API const char *aclsparseGetErrorString(aclsparseStatus_t status);

XISHU_END_DECLS

#endif
