#include "xishu/attention.h"

#include "api/status.h"
#include "core/matrix.h"
#include "core/submit.h"
#include "runtime/settings.h"

static xishu_status run(enum xs_attention_step step, const char *const *names,
                        const xishu_matrix *a, bool transpose, const xishu_dense *x,
                        const xishu_dense *y, const xishu_dense *out)
{
    struct xs_job job;
    XS_TRY(xs_check_not_null(a, "a"));
    XS_TRY(xs_check_not_null(x, names[1]));
    XS_TRY(xs_check_not_null(y, names[2]));
    XS_TRY(xs_check_not_null(out, names[3]));
    const struct xs_sparse view = xs_matrix_operand(a);
    xs_begin_job(&job, XS_ATTENTION, names);
    job.attention = (struct xs_attention_job){
        transpose ? xs_sparse_transposed(view) : view, *x, *y, *out, step, xs_threads()};
    xs_keep_plans_with(a, &view, &job);
    return xs_run(&job);
}

static const char *const of_values[] = {"a", "values", "values", "out"};

xishu_status xishu_sddmm_add(const xishu_matrix *a, const xishu_dense *x, const xishu_dense *y,
                             const xishu_dense *out)
{
    static const char *const names[] = {"a", "x", "y", "out"};
    return XISHU_RESULT(run(XS_ADD_ENDS, names, a, false, x, y, out));
}

xishu_status xishu_row_sums(const xishu_matrix *a, const xishu_dense *values,
                            const xishu_dense *out)
{
    return XISHU_RESULT(run(XS_ROW_SUMS, of_values, a, false, values, values, out));
}

xishu_status xishu_col_sums(const xishu_matrix *a, const xishu_dense *values,
                            const xishu_dense *out)
{
    static const char *const names[] = {"a's transpose", "values", "values", "out"};
    return XISHU_RESULT(run(XS_ROW_SUMS, names, a, true, values, values, out));
}

xishu_status xishu_softmax(const xishu_matrix *a, const xishu_dense *values, const xishu_dense *out)
{
    return XISHU_RESULT(run(XS_SOFTMAX, of_values, a, false, values, values, out));
}

xishu_status xishu_softmax_backward(const xishu_matrix *a, const xishu_dense *out,
                                    const xishu_dense *grad_out, const xishu_dense *grad_values)
{
    static const char *const names[] = {"a", "out", "grad_out", "grad_values"};
    return XISHU_RESULT(run(XS_SOFTMAX_BACKWARD, names, a, false, out, grad_out, grad_values));
}
