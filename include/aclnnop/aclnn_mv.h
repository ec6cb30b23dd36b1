/* A matrix times a vector. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_MV_H
#define XISHU_ACLNNOP_ACLNN_MV_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out [m] = self [m, k] @ vec [k], with Addmm's types. */
XISHU_API aclnnStatus aclnnMvGetWorkspaceSize(const aclTensor *self, const aclTensor *vec,
                                              aclTensor *out, int8_t cubeMathType,
                                              uint64_t *workspaceSize, aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnMv(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                              aclrtStream stream);

XISHU_END_DECLS

#endif
