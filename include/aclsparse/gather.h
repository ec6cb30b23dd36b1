/* Gather. Include cann_ops_sparse.h. */
#ifndef XISHU_ACLSPARSE_GATHER_H
#define XISHU_ACLSPARSE_GATHER_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

/* X.values[i] = Y[X.indices[i] - idxBase], bit for bit, for any value type.
 *
 * X and Y have the same type, X.size <= Y.size, and X.values overlaps no input. An index outside Y
 * is an error that names it; other values of X may have been written by then. */
XISHU_API aclsparseStatus_t aclsparseGather(aclsparseHandle_t handle,
                                            aclsparseConstDnVecDescr_t vecY,
                                            aclsparseSpVecDescr_t vecX);

XISHU_END_DECLS

#endif
