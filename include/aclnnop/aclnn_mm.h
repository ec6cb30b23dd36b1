/* A matrix product. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_MM_H
#define XISHU_ACLNNOP_ACLNN_MM_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out [m, n] = self [m, k] @ mat2 [k, n], with Addmm's types. */
XISHU_API aclnnStatus aclnnMmGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2,
                                              aclTensor *out, int8_t cubeMathType,
                                              uint64_t *workspaceSize, aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnMm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                              aclrtStream stream);

XISHU_END_DECLS

#endif
