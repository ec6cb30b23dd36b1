/* A matrix product with transposes, plus a tensor. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_GEMM_H
#define XISHU_ACLNNOP_ACLNN_GEMM_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out = alpha * op(A) @ op(B) + beta * C, where op transposes a matrix whose trans is not 0. The
 * rules are Addmm's, with C as its self. */
XISHU_API aclnnStatus aclnnGemmGetWorkspaceSize(const aclTensor *A, const aclTensor *B,
                                                const aclTensor *C, float alpha, float beta,
                                                int64_t transA, int64_t transB, aclTensor *out,
                                                int8_t cubeMathType, uint64_t *workspaceSize,
                                                aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnGemm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                aclrtStream stream);

XISHU_END_DECLS

#endif
