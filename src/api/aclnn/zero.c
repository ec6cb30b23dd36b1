/* The first phase of InplaceZero. */
#include <stdlib.h>

#include "aclnnop/aclnn_zero.h"
#include "api/aclnn/series.h"
#include "runtime/settings.h"

static xishu_status prepare(const aclTensor *t, uint64_t *size, aclOpExecutor **out)
{
    static const struct xs_front front = {
        "aclnnInplaceZero", {"selfRef", NULL, NULL, "selfRef"}, .in_place = true};
    aclOpExecutor e = {.front = &front, .tensors[XS_OUT] = {t->data, t->offset}};
    *size = 0;
    *out = NULL;
    XS_TRY(xs_check_environment());
    XS_TRY(xs_check_type(t->type, "selfRef"));
    XS_TRY(xs_check_tensor(t, "selfRef"));
    e.product.out.first.type = t->type;
    for (int d = 0; d < t->rank; d++)
        if (t->dims[d] == 0)
            return xs_executor_create(&e, size, out);

    /* Neither order nor repetition matters, so the runs can be made as long as possible. */
    for (int d = 0; d < t->rank; d++)
        if (t->dims[d] > 1 && t->strides[d] != 0) {
            e.tensors[XS_OUT].offset += xs_min((t->dims[d] - 1) * t->strides[d], 0);
            xs_add_axis(&e.loops, (struct xs_axis){t->dims[d], {[XS_OUT] = llabs(t->strides[d])}});
        }
    const struct xs_axis cols = xs_take_densest_axis(&e.loops);
    const struct xs_axis rows = xs_take_densest_axis(&e.loops);
    const struct xs_axis members = xs_take_densest_axis(&e.loops);
    e.product.out = (xishu_stack){
        {NULL, t->type, rows.count, cols.count, rows.strides[XS_OUT], cols.strides[XS_OUT]},
        members.count,
        members.strides[XS_OUT]};
    return xs_executor_create(&e, size, out);
}

aclnnStatus aclnnInplaceZeroGetWorkspaceSize(aclTensor *selfRef, uint64_t *workspaceSize,
                                             aclOpExecutor **executor)
{
    ACLNN_REQUIRE(selfRef);
    ACLNN_REQUIRE(workspaceSize);
    ACLNN_REQUIRE(executor);
    return ACLNN_RESULT(prepare(selfRef, workspaceSize, executor));
}
