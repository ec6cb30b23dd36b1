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

/* ---- Fused attention ---- */

struct fused_call {
    const char *const *names;
    const xishu_stack *operands[XS_ATTENTION_ROLES], *gradients[XS_ATTENTION_ROLES];
    bool additive;
    double factor;
    const xishu_dropout *dropout;
};

static xishu_status run_fused(const xishu_matrix *a, const struct fused_call *call)
{
    struct xs_job job;
    struct xs_fused_attention_job *j = &job.fused_attention;
    XS_TRY(xs_check_not_null(a, "a"));
    xs_begin_job(&job, XS_FUSED_ATTENTION, call->names);
    *j = (struct xs_fused_attention_job){.a = xs_matrix_operand(a),
                                         .additive = call->additive,
                                         .factor = call->factor,
                                         .dropout =
                                             call->dropout ? *call->dropout : (xishu_dropout){0},
                                         .threads = xs_threads()};
    for (int role = 0; role < XS_ATTENTION_ROLES; role++) {
        XS_TRY(xs_check_not_null(call->operands[role], call->names[1 + role]));
        j->operands[role] = *call->operands[role];
        j->has_gradient[role] = call->gradients[role];
        if (call->gradients[role])
            j->gradients[role] = *call->gradients[role];
    }
    xs_keep_plans_with(a, &j->a, &job);
    return xs_run(&job);
}

static const char *const of_dots[] = {"a",      "q",      "k",      "v",       "out",
                                      "grad_q", "grad_k", "grad_v", "grad_out"};
static const char *const of_sums[] = {"a",       "row_score",      "col_score",      "v",
                                      "out",     "grad_row_score", "grad_col_score", "grad_v",
                                      "grad_out"};

xishu_status xishu_attention(const xishu_matrix *a, const xishu_stack *q, const xishu_stack *k,
                             const xishu_stack *v, double scale, const xishu_dropout *dropout,
                             const xishu_stack *out)
{
    const struct fused_call call = {of_dots, {q, k, v, out}, {NULL}, false, scale, dropout};
    return XISHU_RESULT(run_fused(a, &call));
}

xishu_status xishu_attention_backward(const xishu_matrix *a, const xishu_stack *q,
                                      const xishu_stack *k, const xishu_stack *v, double scale,
                                      const xishu_dropout *dropout, const xishu_stack *out,
                                      const xishu_stack *grad_out, const xishu_stack *grad_q,
                                      const xishu_stack *grad_k, const xishu_stack *grad_v)
{
    const struct fused_call call = {of_dots, {q, k, v, out}, {grad_q, grad_k, grad_v, grad_out},
                                    false,   scale,          dropout};
    REQUIRE(XISHU_RESULT, grad_out);
    return XISHU_RESULT(run_fused(a, &call));
}

/* A matrix as a stack that lies in `room`. NULL stays NULL. */
static const xishu_stack *stacked(const xishu_dense *matrix, xishu_stack *room)
{
    if (!matrix)
        return NULL;
    *room = xishu_single(*matrix);
    return room;
}

xishu_status xishu_graph_attention(const xishu_matrix *a, const xishu_dense *row_score,
                                   const xishu_dense *col_score, const xishu_stack *v,
                                   double negative_slope, const xishu_dropout *dropout,
                                   const xishu_stack *out)
{
    xishu_stack room[2];
    const struct fused_call call = {
        of_sums,        {stacked(row_score, &room[0]), stacked(col_score, &room[1]), v, out},
        {NULL},         true,
        negative_slope, dropout};
    return XISHU_RESULT(run_fused(a, &call));
}

xishu_status xishu_graph_attention_backward(const xishu_matrix *a, const xishu_dense *row_score,
                                            const xishu_dense *col_score, const xishu_stack *v,
                                            double negative_slope, const xishu_dropout *dropout,
                                            const xishu_stack *out, const xishu_stack *grad_out,
                                            const xishu_dense *grad_row_score,
                                            const xishu_dense *grad_col_score,
                                            const xishu_stack *grad_v)
{
    xishu_stack room[4];
    const struct fused_call call = {
        of_sums,
        {stacked(row_score, &room[0]), stacked(col_score, &room[1]), v, out},
        {stacked(grad_row_score, &room[2]), stacked(grad_col_score, &room[3]), grad_v, grad_out},
        true,
        negative_slope,
        dropout};
    REQUIRE(XISHU_RESULT, grad_out);
    return XISHU_RESULT(run_fused(a, &call));
}
