#include "api/xishu/pattern_call.h"
#include "cpu/spmm/reduce.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/scalars.h"
#include "cpu/sddmm/sddmm.h"
#include "xishu/attention.h"

static xishu_status forward(const xishu_matrix *a, const xishu_stack *x, const xishu_stack *y,
                            const xishu_dense *out)
{
    struct xs_pattern_call call;
    struct xs_sddmm_product product = {0};
    struct xs_sampling at;
    xishu_stack scores;
    XS_TRY(xs_start_call(&call, a));
    XS_TRY(xs_take_features(&call, x, "x", XS_EACH_ROW, XS_INPUT, &product.x));
    XS_TRY(xs_take_features(&call, y, "y", XS_EACH_COLUMN, XS_INPUT, &product.y));
    XS_TRY(xs_take_scores(&call, out, "out", XS_EACH_ENTRY, XS_OUTPUT, &scores));
    XS_TRY(xs_kept_sampling(a, x, call.threads, &at));
    XS_TRY(xs_stage_call(&call, &at.rows));

    product.out = scores.first;
    product.scaling = xs_no_scaling(call.type);
    xs_sddmm(&at, &product, call.threads);
    return xs_unstage(&call.staging, XISHU_OK);
}

/* grad = grad_out * conj(other), over these rows. */
static void pass_back(const struct xs_pattern_call *call, const struct xs_rows *rows,
                      const xishu_stack *grad_out, const xishu_stack *other,
                      const xishu_stack *grad)
{
    struct xs_reduce_operands operands = xs_reduce_operands_of(&grad_out->first, other, grad);
    operands.conjugate_b = true;
    xs_reduce(XS_SUM, rows, &operands, call->type, call->threads);
}

static xishu_status backward(const xishu_matrix *a, const xishu_stack *x, const xishu_stack *y,
                             const xishu_dense *grad_out, const xishu_stack *grad_x,
                             const xishu_stack *grad_y)
{
    struct xs_pattern_call call;
    struct {
        xishu_stack x, y, grad_out, grad_x, grad_y;
    } v;
    struct xs_rows rows, columns;
    XS_TRY(xs_start_call(&call, a));
    XS_TRY(xs_take_features(&call, x, "x", XS_EACH_ROW, XS_INPUT, &v.x));
    XS_TRY(xs_take_features(&call, y, "y", XS_EACH_COLUMN, XS_INPUT, &v.y));
    XS_TRY(xs_take_scores(&call, grad_out, "grad_out", XS_EACH_ENTRY, XS_INPUT, &v.grad_out));
    if (grad_x) {
        XS_TRY(xs_take_features(&call, grad_x, "grad_x", XS_EACH_ROW, XS_OUTPUT, &v.grad_x));
        XS_TRY(xs_kept_rows(a, false, &rows));
    }
    if (grad_y) {
        XS_TRY(xs_take_features(&call, grad_y, "grad_y", XS_EACH_COLUMN, XS_OUTPUT, &v.grad_y));
        XS_TRY(xs_kept_rows(a, true, &columns));
    }
    if (!grad_x && !grad_y)
        return XISHU_OK;

    XS_TRY(xs_stage_call(&call, grad_x ? &rows : &columns));
    if (grad_x)
        pass_back(&call, &rows, &v.grad_out, &v.y, &v.grad_x);
    if (grad_y)
        pass_back(&call, &columns, &v.grad_out, &v.x, &v.grad_y);
    return xs_unstage(&call.staging, XISHU_OK);
}

xishu_status xishu_sddmm(const xishu_matrix *a, const xishu_stack *x, const xishu_stack *y,
                         const xishu_dense *out)
{
    return XISHU_RESULT(forward(a, x, y, out));
}

xishu_status xishu_sddmm_backward(const xishu_matrix *a, const xishu_stack *x, const xishu_stack *y,
                                  const xishu_dense *grad_out, const xishu_stack *grad_x,
                                  const xishu_stack *grad_y)
{
    return XISHU_RESULT(backward(a, x, y, grad_out, grad_x, grad_y));
}
