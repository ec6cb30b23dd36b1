/* Executors, and the second phase of every operator. */
#include <string.h>

#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_baddbmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_gemm.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_zero.h"
#include "api/acl/device.h"
#include "api/aclnn/series.h"
#include "core/strict.h"
#include "core/submit.h"
#include "runtime/memory.h"
#include "runtime/registry.h"
#include "runtime/settings.h"

#undef aclnnAddmm
#undef aclnnInplaceAddmm

/* Returns the name of a tensor that has elements and no data, if there is one. */
static const char *make_series(const aclOpExecutor *e, struct xs_series *series)
{
    struct xs_job *job = &series->job;
    series->front = e->front;
    series->loops = &e->loops;
    xs_begin_job(job, XS_ADDMM, e->front->names);
    job->function = e->front->name;
    job->on_device = true;
    job->addmm = e->product;
    job->addmm.schedule = xishu_get_gemm_schedule();
    job->addmm.threads = xs_threads();
    for (enum xs_tensor_role role = 0; role < XS_ROLES; role++) {
        const struct xs_binding *tensor = &e->tensors[role];
        xishu_stack *view = xs_view_of(&job->addmm, role);
        if (tensor->data)
            view->first.data = xs_at(tensor->data, tensor->offset * xs_size_of(view->first.type));
        else if (!xs_stack_is_empty(view))
            return e->front->names[role];
    }
    return NULL;
}

/* Packing uses the library's own scratch. Strict mode asks for some all the same, so that the
 * caller's allocation is tested; and for more as operands grow, so that reusing an earlier size is
 * too. */
static int64_t workspace_of(const aclOpExecutor *e)
{
    enum { LEAST = 1 << 10, FOR_EACH_LINE = 32, MOST = 16 << 20 };
    const xishu_stack *out = &e->product.out;
    if (!xs_strict())
        return 0;
    int64_t lines = out->count + out->first.rows + out->first.cols + e->product.a.first.cols;
    for (int d = 0; d < e->loops.rank; d++)
        lines += e->loops.axes[d].count;
    return xs_min(LEAST + FOR_EACH_LINE * lines, MOST);
}

xishu_status xs_executor_create(const aclOpExecutor *draft, uint64_t *workspace_bytes,
                                aclOpExecutor **out)
{
    struct xs_series series;
    const bool has_data = !make_series(draft, &series);
    XS_TRY(xs_check_device());
    XS_TRY(xs_check_series_shapes(&series));
    if (has_data)
        XS_TRY(xs_check_series_data(&series));

    aclOpExecutor *executor = xs_alloc_copy(draft, 1, sizeof *executor);
    if (!executor || !xs_register(executor, sizeof *executor, XS_EXECUTOR)) {
        xs_free(executor);
        return XISHU_ERROR_MEMORY;
    }
    *workspace_bytes = (uint64_t)workspace_of(draft);
    *out = executor;
    return XISHU_OK;
}

static xishu_status not_live(const aclOpExecutor *executor)
{
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "executor %p was destroyed, or has run without being repeatable",
                   (const void *)executor);
}

static xishu_status check_live(const aclOpExecutor *executor)
{
    return xs_is_registered(executor, XS_EXECUTOR) ? XISHU_OK : not_live(executor);
}

static xishu_status destroy(aclOpExecutor *executor)
{
    if (!xs_unregister(executor, XS_EXECUTOR))
        return not_live(executor);
    xs_free(executor);
    return XISHU_OK;
}

struct second_phase {
    const char *function;
    void *workspace;
    uint64_t workspace_bytes;
    aclrtStream stream;
};

static xishu_status check_strict(const struct second_phase *call, const aclOpExecutor *e)
{
    const int64_t needed = workspace_of(e);
    XS_TRY(xs_check_device());
    if (strcmp(call->function, e->front->name) != 0)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "executor was made by %sGetWorkspaceSize, for another operator",
                              e->front->name);
    if (!call->workspace)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "workspace is NULL, but %" PRId64 " bytes are needed", needed);
    if (call->workspace_bytes < (uint64_t)needed)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "workspaceSize is %" PRIu64 ", but %" PRId64 " bytes are needed",
                              call->workspace_bytes, needed);
    return XISHU_OK;
}

static xishu_status submit(const struct second_phase *call, aclOpExecutor *e,
                           struct xs_series *series)
{
    if (xs_strict()) {
        XS_TRY(check_strict(call, e));
        series->job.plans.buffer = xs_span_of(call->workspace, workspace_of(e), "workspace");
    }
    XS_TRY(xs_check_series_data(series));
    XS_TRY(xs_submit_series(series, call->stream));
    return e->repeatable ? XISHU_OK : destroy(e);
}

static aclnnStatus run(struct second_phase call, aclOpExecutor *executor)
{
    const char *function = call.function;
    if (!executor)
        return xs_aclnn_null(function, "executor");
    if (!xs_is_registered(executor, XS_EXECUTOR))
        return xs_aclnn_result(function, not_live(executor));
    struct xs_series series;
    const char *missing = make_series(executor, &series);
    if (missing) {
        xs_set_message("%s: %s's data is NULL", function, missing);
        return ACLNN_ERR_PARAM_NULLPTR;
    }
    return xs_aclnn_result(function, submit(&call, executor, &series));
}

#define SECOND_PHASE(name)                                                                         \
    aclnnStatus name(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,             \
                     aclrtStream stream)                                                           \
    {                                                                                              \
        return run((struct second_phase){#name, workspace, workspaceSize, stream}, executor);      \
    }

SECOND_PHASE(aclnnAddmm)
SECOND_PHASE(aclnnInplaceAddmm)
SECOND_PHASE(aclnnBaddbmm)
SECOND_PHASE(aclnnInplaceBaddbmm)
SECOND_PHASE(aclnnGemm)
SECOND_PHASE(aclnnMm)
SECOND_PHASE(aclnnMv)
SECOND_PHASE(aclnnBatchMatMul)
SECOND_PHASE(aclnnMatmul)
SECOND_PHASE(aclnnInplaceZero)

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor)
{
    ACLNN_REQUIRE(executor);
    const xishu_status status = check_live(executor);
    if (status == XISHU_OK)
        executor->repeatable = true;
    return ACLNN_RESULT(status);
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor)
{
    return executor ? ACLNN_RESULT(destroy(executor)) : ACLNN_SUCCESS;
}

static xishu_status rebind(aclOpExecutor *e, size_t index, void *data)
{
    static const enum xs_tensor_role orders[2][XS_ROLES] = {{XS_SELF, XS_LEFT, XS_RIGHT, XS_OUT},
                                                            {XS_LEFT, XS_RIGHT, XS_SELF, XS_OUT}};
    XS_TRY(check_live(e));
    const struct xs_front *front = e->front;
    size_t count = 0;
    for (int i = 0; i < XS_ROLES; i++) {
        const enum xs_tensor_role role = orders[front->self_follows_factors][i];
        if (!front->names[role] || count++ != index)
            continue;
        e->tensors[role].data = data;
        if (front->in_place && (role == XS_SELF || role == XS_OUT))
            e->tensors[XS_SELF].data = e->tensors[XS_OUT].data = data;
        return XISHU_OK;
    }
    return XS_FAIL(XISHU_ERROR_VALUE, "index is %zu, but the operator has %zu tensors", index,
                   count);
}

aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr)
{
    ACLNN_REQUIRE(executor);
    ACLNN_REQUIRE(tensor);
    return ACLNN_RESULT(rebind(executor, index, addr));
}
