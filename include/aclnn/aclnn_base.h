/* What the operators of aclnnop/ share.
 *
 * Each has two phases. aclnn<Name>GetWorkspaceSize checks the arguments and makes an executor, and
 * aclnn<Name> runs that on a stream, or at once with none. The workspace size is 0, except
 * under XISHU_STRICT=1.
 *
 * cubeMathType says what happens to fp32 factors. Sums are never narrower than fp32.
 *   0  KEEP_DTYPE                 nothing
 *   1  ALLOW_FP32_DOWN_PRECISION  nothing; under XISHU_STRICT=1, the same as 3
 *   2  USE_FP16                   they are rounded to fp16
 *   3  USE_HF32                   they are rounded to fp32's range with 10 fraction bits
 *   4  USE_FP32_ADD               nothing */
#ifndef XISHU_ACLNN_ACLNN_BASE_H
#define XISHU_ACLNN_ACLNN_BASE_H

#include "aclnn/acl_meta.h"

XISHU_BEGIN_DECLS

/* ---- Internal: the rest serves Addmm's macros. Do not call it. ---- */

typedef aclnnStatus xishu_second_phase(void *workspace, uint64_t workspaceSize,
                                       aclOpExecutor *executor, aclrtStream stream);

XISHU_END_DECLS

/* XISHU_EITHER_ORDER calls a second phase with (executor, stream) or with (stream, &executor). It
 * is a macro in C++ too, since an overload would spoil the function's address for templates. */
static inline aclnnStatus xishu_run_executor_first(xishu_second_phase *run, void *workspace,
                                                   uint64_t size, aclOpExecutor *executor,
                                                   aclrtStream stream)
{
    return run(workspace, size, executor, stream);
}

static inline aclnnStatus xishu_run_stream_first(xishu_second_phase *run, void *workspace,
                                                 uint64_t size, aclrtStream stream,
                                                 aclOpExecutor **executor)
{
    return run(workspace, size, executor ? *executor : NULL, stream);
}

#ifdef __cplusplus
extern "C++" {
static inline aclnnStatus xishu_run_either(xishu_second_phase *run, void *workspace, uint64_t size,
                                           aclOpExecutor *executor, aclrtStream stream)
{
    return xishu_run_executor_first(run, workspace, size, executor, stream);
}

template <typename = void> /* A template loses the tie when both are null. */
static inline aclnnStatus xishu_run_either(xishu_second_phase *run, void *workspace, uint64_t size,
                                           aclrtStream stream, aclOpExecutor **executor)
{
    return xishu_run_stream_first(run, workspace, size, stream, executor);
}
}
#define XISHU_EITHER_ORDER xishu_run_either
#else
/* clang-format off */
#define XISHU_EITHER_ORDER(run, workspace, size, third, fourth)                                    \
    (__extension__ _Generic((fourth),                                                              \
        aclOpExecutor **: xishu_run_stream_first,                                                  \
        default: xishu_run_executor_first))(run, workspace, size, third, fourth)
/* clang-format on */
#endif

#endif
