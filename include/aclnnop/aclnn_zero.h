/* Clearing a tensor. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_ZERO_H
#define XISHU_ACLNNOP_ACLNN_ZERO_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* Sets every element to zero, for any number type, rank and strides. */
XISHU_API aclnnStatus aclnnInplaceZeroGetWorkspaceSize(aclTensor *selfRef, uint64_t *workspaceSize,
                                                       aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnInplaceZero(void *workspace, uint64_t workspaceSize,
                                       aclOpExecutor *executor, aclrtStream stream);

XISHU_END_DECLS

#endif
