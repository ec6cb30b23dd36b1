#include <stdlib.h>

#include "api/aclnn/aclnn.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

/* An executor with its addresses filled in. */
struct bound {
    struct xs_product product;
    xishu_dense *views[XS_ROLES];
    const char *names[XS_ROLES];
    const char *missing; /* The name of a tensor that has elements and no data. */
};

static enum xs_tensor_role first_role(const aclOpExecutor *e)
{
    return e->product.has_addend ? XS_SELF : XS_LEFT;
}

static void bind(const aclOpExecutor *e, struct bound *b)
{
    struct xs_product *x = &b->product;
    *b = (struct bound){e->product,
                        {&x->addend, &x->a, &x->b, &x->out},
                        {e->names->addend, e->names->a, e->names->b, e->names->out},
                        NULL};
    for (enum xs_tensor_role role = first_role(e); role < XS_ROLES; role++) {
        const struct xs_binding *tensor = &e->tensors[role];
        xishu_dense *view = b->views[role];
        if (tensor->data)
            view->data = xs_at(tensor->data, tensor->offset * xs_size_of(view->type));
        else if (!b->missing && e->batch > 0 && !xs_dense_is_empty(view))
            b->missing = b->names[role];
    }
}

/* Of the whole batch. */
static struct xs_span span_of(const aclOpExecutor *e, const struct bound *b,
                              enum xs_tensor_role role)
{
    struct xs_span span = xs_dense_span(b->views[role], b->names[role]);
    if (span.lo == span.hi)
        return span;
    const struct xs_binding *tensor = &e->tensors[role];
    const int64_t reach =
        (tensor->batch - 1) * tensor->batch_step * xs_size_of(b->views[role]->type);
    span.lo += (uintptr_t)xs_min(reach, 0);
    span.hi += (uintptr_t)xs_max(reach, 0);
    return span;
}

/* Whether each dimension steps over all of those with shorter strides. */
static bool is_nested(const int64_t dims[3], const int64_t strides[3])
{
    for (int d = 0; d < 3; d++) {
        int64_t inner_reach = 0;
        for (int other = 0; other < 3 && dims[d] > 1; other++)
            if (other != d && dims[other] > 1 && llabs(strides[other]) <= llabs(strides[d]))
                inner_reach += (dims[other] - 1) * llabs(strides[other]);
        if (dims[d] > 1 && llabs(strides[d]) <= inner_reach)
            return false;
    }
    return true;
}

static xishu_status check_batch_data(const aclOpExecutor *e, const struct bound *b)
{
    const xishu_dense *out = &b->product.out;
    const int64_t step = e->tensors[XS_OUT].batch_step;
    if (!is_nested((int64_t[]){e->batch, out->rows, out->cols},
                   (int64_t[]){step, out->row_stride, out->col_stride}))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s has strides [%" PRId64 ", %" PRId64 ", %" PRId64
                       "], so it overlaps itself",
                       e->names->out, step, out->row_stride, out->col_stride);
    XS_TRY(xs_check_apart(span_of(e, b, XS_OUT), span_of(e, b, XS_LEFT)));
    return xs_check_apart(span_of(e, b, XS_OUT), span_of(e, b, XS_RIGHT));
}

static xishu_status check_data(const aclOpExecutor *e, const struct bound *b)
{
    if (e->batch == 0)
        return XISHU_OK;
    XS_TRY(xs_check_product_data(&b->product, e->names));
    if (e->batch > 1 && !xs_dense_is_empty(&b->product.out))
        XS_TRY(check_batch_data(e, b));
    for (enum xs_tensor_role role = first_role(e); role < XS_ROLES && xs_strict(); role++)
        XS_TRY(xs_strict_on_device(span_of(e, b, role)));
    return XISHU_OK;
}

xishu_status xs_executor_create(const aclOpExecutor *checked, aclOpExecutor **out)
{
    struct bound bound;
    bind(checked, &bound);
    if (!bound.missing)
        XS_TRY(check_data(checked, &bound));
    aclOpExecutor *executor = xs_alloc_copy(checked, 1, sizeof *executor);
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

struct queued_product {
    struct xs_gemm_job first;
    struct xs_gemm_batch batch;
};

static xishu_status run_product(const void *args)
{
    const struct queued_product *queued = args;
    return xs_gemm_batched(&queued->first, &queued->batch);
}

static xishu_status submit(const char *function, aclOpExecutor *e, const struct bound *bound,
                           aclrtStream stream)
{
    XS_TRY(check_data(e, bound));
    struct queued_product queued = {.batch = {e->batch, e->tensors[XS_LEFT].batch_step,
                                              e->tensors[XS_RIGHT].batch_step,
                                              e->tensors[XS_OUT].batch_step}};
    const struct xs_gemm_job *first = &queued.first;
    xs_product_job(&bound->product, &queued.first);
    /* A dense multiply-add costs a fraction of a sparse one. */
    const double work =
        (double)e->batch * (double)first->m * (double)first->n * (double)(first->k + 1) / 8;
    const struct xs_job job = {function, run_product, &queued, sizeof queued, work <= XS_TINY_WORK};
    XS_TRY(xs_submit(stream, &job));
    return e->repeatable ? XISHU_OK : destroy(e);
}

aclnnStatus xs_executor_run(const char *function, aclOpExecutor *executor, aclrtStream stream)
{
    if (!executor)
        return xs_aclnn_null(function, "executor");
    if (!xs_is_registered(executor, XS_EXECUTOR))
        return xs_aclnn_result(function, not_live(executor));
    struct bound bound;
    bind(executor, &bound);
    if (bound.missing) {
        xs_set_message("%s: %s's data is NULL", function, bound.missing);
        return ACLNN_ERR_PARAM_NULLPTR;
    }
    return xs_aclnn_result(function, submit(function, executor, &bound, stream));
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
