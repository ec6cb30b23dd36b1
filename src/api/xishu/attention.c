#include "api/xishu/pattern_call.h"
#include "cpu/attention/attention.h"
#include "cpu/common/row_plan.h"
#include "xishu/attention.h"

struct step {
    struct xs_pattern_call call;
    xishu_stack x, y, out;
};

static xishu_status run(struct step *s, enum xs_attention_step step, bool by_columns)
{
    const xishu_stack *y = s->call.count > 2 ? &s->y : &s->x;
    struct xs_rows rows;
    XS_TRY(xs_kept_rows(s->call.a, by_columns, &rows));
    XS_TRY(xs_stage_call(&s->call, &rows));
    xs_attention_step(step, &rows, &s->x.first, &y->first, &s->out.first, s->call.threads);
    return xs_unstage(&s->call.staging, XISHU_OK);
}

static xishu_status add(const xishu_matrix *a, const xishu_dense *x, const xishu_dense *y,
                        const xishu_dense *out)
{
    struct step s;
    XS_TRY(xs_start_call(&s.call, a));
    /* Addition commutes, so a matrix that is stored by columns needs no sorting. */
    const bool swap = a->view.format == XISHU_FORMAT_CSC;
    XS_TRY(xs_take_scores(&s.call, x, "x", XS_EACH_ROW, XS_INPUT, swap ? &s.y : &s.x));
    XS_TRY(xs_take_scores(&s.call, y, "y", XS_EACH_COLUMN, XS_INPUT, swap ? &s.x : &s.y));
    XS_TRY(xs_take_scores(&s.call, out, "out", XS_EACH_ENTRY, XS_OUTPUT, &s.out));
    return run(&s, XS_ADD_ENDS, swap);
}

static xishu_status sums(const xishu_matrix *a, const xishu_dense *values, const xishu_dense *out,
                         enum xs_rows_for extent)
{
    struct step s;
    XS_TRY(xs_start_call(&s.call, a));
    XS_TRY(xs_take_scores(&s.call, values, "values", XS_EACH_ENTRY, XS_INPUT, &s.x));
    XS_TRY(xs_take_scores(&s.call, out, "out", extent, XS_OUTPUT, &s.out));
    return run(&s, XS_ROW_SUMS, extent == XS_EACH_COLUMN);
}

static xishu_status softmax(const xishu_matrix *a, const xishu_dense *values,
                            const xishu_dense *out)
{
    struct step s;
    XS_TRY(xs_start_call(&s.call, a));
    XS_TRY(xs_take_scores(&s.call, values, "values", XS_EACH_ENTRY, XS_MAY_BE_REPLACED, &s.x));
    XS_TRY(xs_take_scores(&s.call, out, "out", XS_EACH_ENTRY, XS_OUTPUT, &s.out));
    XS_TRY(xs_check_real_call(&s.call, "softmax"));
    return run(&s, XS_SOFTMAX, false);
}

static xishu_status softmax_backward(const xishu_matrix *a, const xishu_dense *out,
                                     const xishu_dense *grad_out, const xishu_dense *grad_values)
{
    struct step s;
    XS_TRY(xs_start_call(&s.call, a));
    XS_TRY(xs_take_scores(&s.call, out, "out", XS_EACH_ENTRY, XS_INPUT, &s.x));
    XS_TRY(xs_take_scores(&s.call, grad_out, "grad_out", XS_EACH_ENTRY, XS_MAY_BE_REPLACED, &s.y));
    XS_TRY(xs_take_scores(&s.call, grad_values, "grad_values", XS_EACH_ENTRY, XS_OUTPUT, &s.out));
    XS_TRY(xs_check_real_call(&s.call, "softmax"));
    return run(&s, XS_SOFTMAX_BACKWARD, false);
}

xishu_status xishu_sddmm_add(const xishu_matrix *a, const xishu_dense *x, const xishu_dense *y,
                             const xishu_dense *out)
{
    return XISHU_RESULT(add(a, x, y, out));
}

xishu_status xishu_row_sums(const xishu_matrix *a, const xishu_dense *values,
                            const xishu_dense *out)
{
    return XISHU_RESULT(sums(a, values, out, XS_EACH_ROW));
}

xishu_status xishu_col_sums(const xishu_matrix *a, const xishu_dense *values,
                            const xishu_dense *out)
{
    return XISHU_RESULT(sums(a, values, out, XS_EACH_COLUMN));
}

xishu_status xishu_softmax(const xishu_matrix *a, const xishu_dense *values, const xishu_dense *out)
{
    return XISHU_RESULT(softmax(a, values, out));
}

xishu_status xishu_softmax_backward(const xishu_matrix *a, const xishu_dense *out,
                                    const xishu_dense *grad_out, const xishu_dense *grad_values)
{
    return XISHU_RESULT(softmax_backward(a, out, grad_out, grad_values));
}
