/* Tensors, scalars and executors, for the operators of aclnnop/. */
#ifndef XISHU_ACLNN_ACL_META_H
#define XISHU_ACLNN_ACL_META_H

#include "acl/acl_base.h"

XISHU_BEGIN_DECLS

/* After a failure, aclGetRecentErrMsg says why. Lack of memory is ACL_ERROR_BAD_ALLOC. */
typedef int32_t aclnnStatus;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002 /* A wrong type, shape or option. */

typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclOpExecutor aclOpExecutor;

/* A view of up to 8 dimensions, whose elements are at data[offset + sum of index * stride]. NULL
 * strides mean row-major. The arrays are copied and the data is borrowed. The storage's dimensions
 * are not used. NULL on failure. */
XISHU_API aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum,
                                     aclDataType dataType, const int64_t *strides, int64_t offset,
                                     aclFormat format, const int64_t *storageDims,
                                     uint64_t storageDimsNum, void *data);

/* Copies a value of any number type. NULL on failure. */
XISHU_API aclScalar *aclCreateScalar(void *value, aclDataType dataType);

/* These accept NULL. Executors and queued work have their own copies. */
XISHU_API aclnnStatus aclDestroyTensor(const aclTensor *tensor);
XISHU_API aclnnStatus aclDestroyScalar(const aclScalar *scalar);

/* An executor ends with its first accepted run, unless it is made repeatable. Then, or if it never
 * runs, destroy it. */
XISHU_API aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor);
XISHU_API aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor);

/* Gives `tensor` new data for the executor's later runs; its offset still applies. `index` counts
 * the operator's input tensors and then its output. Not while another thread runs the executor. */
XISHU_API aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor,
                                       void *addr);

XISHU_END_DECLS

#endif
