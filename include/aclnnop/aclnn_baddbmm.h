/* A batch of matrix products, plus a tensor. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_BADDBMM_H
#define XISHU_ACLNNOP_ACLNN_BADDBMM_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out [b, m, n] = beta * self + alpha * batch1 [b, m, k] @ batch2 [b, k, n], by Addmm's rules.
 * `self` has up to three dimensions and is broadcast, as is a factor whose batch is 1. */
XISHU_API aclnnStatus aclnnBaddbmmGetWorkspaceSize(const aclTensor *self, const aclTensor *batch1,
                                                   const aclTensor *batch2, const aclScalar *beta,
                                                   const aclScalar *alpha, aclTensor *out,
                                                   int8_t cubeMathType, uint64_t *workspaceSize,
                                                   aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnBaddbmm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                   aclrtStream stream);

/* The same, with selfRef as both self and out. */
XISHU_API aclnnStatus aclnnInplaceBaddbmmGetWorkspaceSize(
    const aclTensor *selfRef, const aclTensor *batch1, const aclTensor *batch2,
    const aclScalar *beta, const aclScalar *alpha, int8_t cubeMathType, uint64_t *workspaceSize,
    aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnInplaceBaddbmm(void *workspace, uint64_t workspaceSize,
                                          aclOpExecutor *executor, aclrtStream stream);

XISHU_END_DECLS

#endif
