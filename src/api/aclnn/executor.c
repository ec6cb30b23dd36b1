#include "api/aclnn/aclnn.h"
#include "core/submit.h"
#include "runtime/memory.h"
#include "runtime/registry.h"
#include "runtime/settings.h"

static enum xs_tensor_role first_role(const aclOpExecutor *e)
{
    return e->product.has_addend ? XS_SELF : XS_LEFT;
}

/* Returns the name of a tensor that has elements and no data, if there is one. */
static const char *make_job(const aclOpExecutor *e, const char *function, struct xs_job *job)
{
    struct xs_addmm_job *j = &job->addmm;
    xishu_stack *const views[XS_ROLES] = {&j->addend, &j->a, &j->b, &j->out};
    xs_begin_job(job, XS_ADDMM, e->names);
    job->function = function;
    job->on_device = true;
    *j = e->product;
    j->schedule = xishu_get_gemm_schedule();
    j->threads = xs_threads();
    for (enum xs_tensor_role role = first_role(e); role < XS_ROLES; role++) {
        const struct xs_binding *tensor = &e->tensors[role];
        xishu_dense *first = &views[role]->first;
        if (tensor->data)
            first->data = xs_at(tensor->data, tensor->offset * xs_size_of(first->type));
        else if (!xs_stack_is_empty(views[role]))
            return e->names[role];
    }
    return NULL;
}

xishu_status xs_executor_create(const aclOpExecutor *draft, aclOpExecutor **out)
{
    struct xs_job job;
    const bool has_data = !make_job(draft, NULL, &job);
    XS_TRY(has_data ? xs_check(&job) : xs_check_shapes(&job));

    aclOpExecutor *executor = xs_alloc_copy(draft, 1, sizeof *executor);
    if (!executor || !xs_register(executor, sizeof *executor, XS_EXECUTOR)) {
        xs_free(executor);
        return XISHU_ERROR_MEMORY;
    }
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

static xishu_status submit(aclOpExecutor *e, const struct xs_job *job, aclrtStream stream)
{
    XS_TRY(xs_check_data(job, false));
    XS_TRY(xs_submit(job, stream, XS_RUN));
    return e->repeatable ? XISHU_OK : destroy(e);
}

aclnnStatus xs_executor_run(const char *function, aclOpExecutor *executor, aclrtStream stream)
{
    if (!executor)
        return xs_aclnn_null(function, "executor");
    if (!xs_is_registered(executor, XS_EXECUTOR))
        return xs_aclnn_result(function, not_live(executor));
    struct xs_job job;
    const char *missing = make_job(executor, function, &job);
    if (missing) {
        xs_set_message("%s: %s's data is NULL", function, missing);
        return ACLNN_ERR_PARAM_NULLPTR;
    }
    return xs_aclnn_result(function, submit(executor, &job, stream));
}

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
    XS_TRY(check_live(e));
    const size_t count = XS_ROLES - first_role(e);
    if (index >= count)
        return XS_FAIL(XISHU_ERROR_VALUE, "index is %zu, but the operator has %zu tensors", index,
                       count);
    const size_t role = first_role(e) + index;
    e->tensors[role].data = data;
    if (e->in_place && (role == XS_SELF || role == XS_OUT))
        e->tensors[XS_SELF].data = e->tensors[XS_OUT].data = data;
    return XISHU_OK;
}

aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr)
{
    ACLNN_REQUIRE(executor);
    ACLNN_REQUIRE(tensor);
    return ACLNN_RESULT(rebind(executor, index, addr));
}
