/* Xishu's own interface: matrices that manage their plans, files and settings. */
#ifndef XISHU_H
#define XISHU_H

#include "xishu/activation.h"
#include "xishu/attention.h"
#include "xishu/block.h"
#include "xishu/block_edit.h"
#include "xishu/block_ops.h"
#include "xishu/compact.h"
#include "xishu/core.h"
#include "xishu/dense.h"
#include "xishu/device.h"
#include "xishu/files.h"
#include "xishu/formats.h"
#include "xishu/gemm.h"
#include "xishu/matrix.h"
#include "xishu/plans.h"
#include "xishu/semiring.h"
#include "xishu/spgemm.h"
#include "xishu/spmm.h"
#include "xishu/spmm_reduce.h"
#include "xishu/spmspv.h"
#include "xishu/spmv.h"
#include "xishu/stack.h"
#include "xishu/threads.h"
#include "xishu/vector.h"

#endif
