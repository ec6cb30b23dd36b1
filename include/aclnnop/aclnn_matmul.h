/* Matrix products, as NumPy's matmul has them. See aclnn/aclnn_base.h. */
#ifndef XISHU_ACLNNOP_ACLNN_MATMUL_H
#define XISHU_ACLNNOP_ACLNN_MATMUL_H

#include "aclnn/aclnn_base.h"

XISHU_BEGIN_DECLS

/* out [..., m, n] = self [..., m, k] @ mat2 [..., k, n], with Addmm's types. Ranks are from 1 to 6,
 * and the leading dimensions broadcast. If self is [k], out lacks m; if mat2 is [k], it lacks n. */
XISHU_API aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2,
                                                  aclTensor *out, int8_t cubeMathType,
                                                  uint64_t *workspaceSize,
                                                  aclOpExecutor **executor);
XISHU_API aclnnStatus aclnnMatmul(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                  aclrtStream stream);

XISHU_END_DECLS

#endif
