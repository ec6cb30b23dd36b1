/* The aclsparse interface. Xishu is an independent implementation. */
#ifndef XISHU_CANN_OPS_SPARSE_H
#define XISHU_CANN_OPS_SPARSE_H

#include "aclsparse/batch.h"
#include "aclsparse/conversion.h"
#include "aclsparse/dense.h"
#include "aclsparse/gather.h"
#include "aclsparse/handle.h"
#include "aclsparse/sddmm.h"
#include "aclsparse/sparse_matrix.h"
#include "aclsparse/sparse_vector.h"
#include "aclsparse/spgemm.h"
#include "aclsparse/spmm.h"
#include "aclsparse/spmv.h"
#include "aclsparse/types.h"
#include "aclsparse/vector_ops.h"

#endif
