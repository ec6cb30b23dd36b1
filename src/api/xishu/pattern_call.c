#include "api/xishu/pattern_call.h"

#include "api/checks.h"
#include "runtime/settings.h"

xishu_status xs_start_call(struct xs_pattern_call *call, const xishu_matrix *a)
{
    *call = (struct xs_pattern_call){.a = a, .threads = xs_threads()};
    call->staging.threads = call->threads;
    return xs_check_not_null(a, "a");
}

static xishu_status check_type(const struct xs_pattern_call *call, const struct xs_argument *arg)
{
    const aclDataType type = arg->view->first.type;
    if (arg->role & XS_POSITIONS) {
        if (type == ACL_INT64 || (type == ACL_INT32 && call->a->view.nnz <= INT32_MAX))
            return XISHU_OK;
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s; it must be ACL_INT64, or ACL_INT32 if nnz fits",
                       arg->name, xs_type_name(type));
    }
    if (xs_types[type].kind == XS_INTEGER)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, not floating point", arg->name,
                       xs_type_name(type));
    if (type != call->type)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but %s is %s", arg->name, xs_type_name(type),
                       call->arguments[0].name, xs_type_name(call->type));
    return XISHU_OK;
}

static xishu_status check_rows(const struct xs_pattern_call *call, const struct xs_argument *arg)
{
    static const char *const nouns[] = {"rows", "columns", "values"};
    const int64_t extents[] = {call->a->view.rows, call->a->view.cols, call->a->view.nnz};
    if (arg->view->first.rows == extents[arg->extent])
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s has %" PRId64 " rows, but a has %" PRId64 " %s",
                   arg->name, arg->view->first.rows, extents[arg->extent], nouns[arg->extent]);
}

static xishu_status check_agrees(const struct xs_pattern_call *call, const char *name,
                                 const char *what, int64_t given, int64_t wanted)
{
    if (given == wanted)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s has %" PRId64 " %s, but %s has %" PRId64, name, given,
                   what, call->arguments[0].name, wanted);
}

static xishu_status check_apart(const struct xs_argument *output, const struct xs_argument *other)
{
    if (!(output->role & XS_OUTPUT) || (other->role & XS_MAY_BE_REPLACED &&
                                        xs_is_same_view(&output->view->first, &other->view->first)))
        return XISHU_OK;
    return xs_check_stacks_apart(output->view, output->name, other->view, other->name);
}

static xishu_status check_data(const struct xs_pattern_call *call, const struct xs_argument *arg)
{
    XS_TRY(xs_check_stack_data(arg->view, arg->name, arg->role & XS_OUTPUT));
    for (const struct xs_argument *earlier = call->arguments; earlier < arg; earlier++) {
        XS_TRY(check_apart(arg, earlier));
        XS_TRY(check_apart(earlier, arg));
    }
    if (!(arg->role & XS_OUTPUT))
        return XISHU_OK;

    /* The matrix's own values matter only if they were taken as an argument. */
    struct xs_span arrays[XS_SPARSE_ARRAYS];
    xs_sparse_spans(&call->a->view, arrays);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++)
        if (i != XS_VALUES)
            XS_TRY(xs_check_apart(xs_stack_span(arg->view, arg->name), arrays[i]));
    return XISHU_OK;
}

static xishu_status take(struct xs_pattern_call *call, struct xs_argument taken, int64_t heads)
{
    struct xs_argument *arg = &call->arguments[call->count];
    *arg = taken;
    XS_TRY(xs_check_stack_shape(arg->view, arg->name));
    if (call->count++ == 0) {
        call->type = arg->view->first.type;
        call->heads = heads;
        call->width = arg->view->first.cols;
    }
    XS_TRY(check_type(call, arg));
    XS_TRY(check_rows(call, arg));
    if (heads != 1 || !(arg->role & XS_MAY_BE_SHARED))
        XS_TRY(check_agrees(call, arg->name, "heads", heads, call->heads));
    return check_data(call, arg);
}

xishu_status xs_take_features(struct xs_pattern_call *call, const xishu_stack *given,
                              const char *name, enum xs_rows_for extent, int role,
                              xishu_stack *view)
{
    XS_TRY(xs_check_not_null(given, name));
    *view = *given;
    XS_TRY(take(call, (struct xs_argument){name, view, extent, role}, view->count));
    return check_agrees(call, name, "columns", view->first.cols, call->width);
}

xishu_status xs_take_scores(struct xs_pattern_call *call, const xishu_dense *given,
                            const char *name, enum xs_rows_for extent, int role, xishu_stack *view)
{
    XS_TRY(xs_check_not_null(given, name));
    *view = xishu_single(*given);
    return take(call, (struct xs_argument){name, view, extent, role}, given->cols);
}

xishu_status xs_stage_call(struct xs_pattern_call *call, const struct xs_rows *rows)
{
    for (const struct xs_argument *arg = call->arguments; arg < call->arguments + call->count;
         arg++) {
        const bool padded = arg->extent == XS_EACH_ENTRY && rows->nnz < call->a->view.nnz;
        const enum xs_use as_output = padded ? XS_PARTLY_WRITTEN : XS_WRITTEN;
        xs_staging_add(&call->staging, arg->view, arg->role & XS_OUTPUT ? as_output : XS_READ);
    }
    return xs_stage(&call->staging);
}

xishu_status xs_check_real_call(const struct xs_pattern_call *call, const char *operation)
{
    if (xs_types[call->type].kind == XS_REAL)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, which has no %s", call->arguments[0].name,
                   xs_type_name(call->type), operation);
}
