/* A matrix product plus a tensor. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_ADDMM_H
#define XISHU_ACLNNOP_ACLNN_ADDMM_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out = beta * self + alpha * mat1 @ mat2
 *
 * fp32, fp16 and bf16 mix freely; with fp64 or a complex type all four tensors are alike. `self`
 * has up to two dimensions and is broadcast. It may be the same view as `out`, which overlaps
 * nothing otherwise. A NULL scalar is 1. beta == 0 never reads self, nor alpha == 0 the matrices.
 */
XISHU_API aclnnStatus aclnnAddmmGetWorkspaceSize(const aclTensor *self, const aclTensor *mat1,
                                                 const aclTensor *mat2, const aclScalar *beta,
                                                 const aclScalar *alpha, aclTensor *out,
                                                 int8_t cubeMathType, uint64_t *workspaceSize,
                                                 aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnAddmm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                 aclrtStream stream);

/* The same, with selfRef as both self and out. */
XISHU_API aclnnStatus aclnnInplaceAddmmGetWorkspaceSize(
    const aclTensor *selfRef, const aclTensor *mat1, const aclTensor *mat2, const aclScalar *beta,
    const aclScalar *alpha, int8_t cubeMathType, uint64_t *workspaceSize, aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnInplaceAddmm(void *workspace, uint64_t workspaceSize,
                                        aclOpExecutor *executor, aclrtStream stream);

XISHU_END_DECLS

/* The specification writes these as (workspace, workspaceSize, stream, &executor). */
#define aclnnAddmm(workspace, size, third, fourth)                                                 \
    XISHU_EITHER_ORDER(aclnnAddmm, workspace, size, third, fourth)
#define aclnnInplaceAddmm(workspace, size, third, fourth)                                          \
    XISHU_EITHER_ORDER(aclnnInplaceAddmm, workspace, size, third, fourth)

#endif
