/* A batch of matrix products. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_BATCH_MATMUL_H
#define XISHU_ACLNNOP_ACLNN_BATCH_MATMUL_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out [b, m, n] = self [b, m, k] @ mat2 [b, k, n], with Addmm's types. An input whose batch is 1
 * serves every product. */
XISHU_API aclnnStatus aclnnBatchMatMulGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2,
                                                       aclTensor *out, int8_t cubeMathType,
                                                       uint64_t *workspaceSize,
                                                       aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnBatchMatMul(void *workspace, uint64_t workspaceSize,
                                       aclOpExecutor *executor, aclrtStream stream);

XISHU_END_DECLS

#endif
