#include "api/xishu/spmm.h"
#include "api/xishu/pattern_call.h"
#include "cpu/spmm/reduce.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/scalars.h"
#include "cpu/sddmm/sddmm.h"
#include "xishu/spmm_reduce.h"

struct reduction {
    struct xs_pattern_call call;
    xishu_reduction kind;
    xishu_stack values, b, c, winners; /* In a backward call, c is its gradient. */
    xishu_stack grad_b, grad_values;
    bool has_winners;
};

static bool picks_winners(xishu_reduction kind)
{
    return kind == XISHU_REDUCE_MAX || kind == XISHU_REDUCE_MIN;
}

static xishu_status take_inputs(struct reduction *r, xishu_reduction kind, const xishu_matrix *a,
                                const xishu_dense *values, const xishu_stack *b)
{
    r->kind = kind;
    XS_TRY(xs_start_call(&r->call, a));
    if ((unsigned)kind > XISHU_REDUCE_MIN)
        return XS_FAIL(XISHU_ERROR_VALUE, "reduction is %d, which is not a xishu_reduction",
                       (int)kind);
    const xishu_dense own = xishu_row_major(a->view.values, a->view.type, a->view.nnz, 1);
    XS_TRY(xs_take_features(&r->call, b, "b", XS_EACH_COLUMN, XS_INPUT, &r->b));
    XS_TRY(xs_take_scores(&r->call, values ? values : &own, values ? "values" : "a", XS_EACH_ENTRY,
                          XS_MAY_BE_SHARED, &r->values));
    if (r->values.first.col_stride == 0)
        r->values.first.cols = xs_min(r->values.first.cols, 1);
    return picks_winners(kind) ? xs_check_real_call(&r->call, "max or min") : XISHU_OK;
}

static xishu_status take_winners(struct reduction *r, const xishu_stack *winners, int role)
{
    r->has_winners = winners;
    if (!picks_winners(r->kind))
        return winners ? XS_FAIL(XISHU_ERROR_VALUE, "only max and min have winners") : XISHU_OK;
    if (!winners && role == XS_OUTPUT)
        return XISHU_OK;
    return xs_take_features(&r->call, winners, "winners", XS_EACH_ROW, role | XS_POSITIONS,
                            &r->winners);
}

/* The kernel counts a row's entries in a lane, which may be 32 bits. */
static xishu_status check_rankable(const struct xs_rows *rows)
{
    for (int64_t i = 0; rows->nnz > INT32_MAX && i < rows->rows; i++)
        if (xs_row_length(rows, i) > INT32_MAX)
            return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                           "row %" PRId64 " of a has %" PRId64
                           " entries; max and min take up to 2^31 - 1",
                           i, xs_row_length(rows, i));
    return XISHU_OK;
}

/* ---- Plain sums, which the tuned SpMM is faster at ---- */

static bool is_plain_sum(const struct reduction *r)
{
    const xishu_dense *values = &r->values.first;
    return r->kind == XISHU_REDUCE_SUM && xs_types[r->call.type].kind == XS_REAL &&
           values->cols == 1 && values->row_stride == 1;
}

static bool join_heads(const xishu_stack *s, xishu_dense *joined)
{
    *joined = s->first;
    joined->cols *= s->count;
    return s->stride == s->first.cols && s->first.col_stride == 1;
}

/* Only the first product allocates, so a failure writes nothing. */
static xishu_status sum_plainly(const struct reduction *r, bool transpose, const xishu_stack *b,
                                const xishu_stack *c)
{
    xishu_matrix a = *r->call.a;
    xishu_dense wide_b, wide_c;
    if (xs_stack_is_empty(c))
        return XISHU_OK;
    if (transpose)
        a.view = xs_sparse_transposed(a.view);
    a.passing_values |= a.view.values != r->values.first.data || a.view.type != r->call.type;
    a.view.values = r->values.first.data;
    a.view.type = r->call.type;
    a.no_plans &= c->count == 1;

    if (join_heads(c, &wide_c) && join_heads(b, &wide_b))
        return xs_matrix_spmm(1, &a, &wide_b, 0, &wide_c);
    for (int64_t h = 0; h < c->count; h++) {
        const xishu_dense b_member = xs_stack_member(b, h), c_member = xs_stack_member(c, h);
        XS_TRY(xs_matrix_spmm(1, &a, &b_member, 0, &c_member));
    }
    return XISHU_OK;
}

/* ---- The general case ---- */

static struct xs_reduce_operands operands_of(const struct reduction *r, const xishu_stack *values,
                                             const xishu_stack *b, const xishu_stack *c)
{
    struct xs_reduce_operands operands = xs_reduce_operands_of(&values->first, b, c);
    if (r->has_winners)
        xs_reduce_with_winners(&operands, &r->winners);
    return operands;
}

static xishu_status forward(struct reduction *r, const xishu_stack *c, const xishu_stack *winners)
{
    struct xs_pattern_call *call = &r->call;
    struct xs_rows rows;
    XS_TRY(xs_take_features(call, c, "c", XS_EACH_ROW, XS_OUTPUT, &r->c));
    XS_TRY(take_winners(r, winners, XS_OUTPUT));
    if (is_plain_sum(r))
        return sum_plainly(r, false, &r->b, &r->c);
    XS_TRY(xs_kept_rows(call->a, false, &rows));
    if (picks_winners(r->kind))
        XS_TRY(check_rankable(&rows));
    XS_TRY(xs_stage_call(call, &rows));

    struct xs_reduce_operands operands = operands_of(r, &r->values, &r->b, &r->c);
    operands.mean = r->kind == XISHU_REDUCE_MEAN;
    operands.min = r->kind == XISHU_REDUCE_MIN;
    xs_reduce(picks_winners(r->kind) ? XS_EXTREME : XS_SUM, &rows, &operands, call->type,
              call->threads);
    return xs_unstage(&call->staging, XISHU_OK);
}

/* The patterns that a backward call walks. Each is found only if it is needed. */
struct patterns {
    struct xs_rows rows, columns;
    struct xs_sampling sampling;
};

static xishu_status find_patterns(const struct reduction *r, bool for_b, bool for_values,
                                  struct patterns *p)
{
    const bool sum = r->kind == XISHU_REDUCE_SUM;
    *p = (struct patterns){0};
    if (for_b && !is_plain_sum(r))
        XS_TRY(xs_kept_rows(r->call.a, true, &p->columns));
    if (r->kind == XISHU_REDUCE_MEAN || (for_values && !sum))
        XS_TRY(xs_kept_rows(r->call.a, false, &p->rows));
    if (for_values && sum)
        XS_TRY(xs_kept_sampling(r->call.a, &r->b, r->call.threads, &p->sampling));
    return XISHU_OK;
}

static void pass_to_b(const struct reduction *r, const struct patterns *p)
{
    struct xs_reduce_operands operands = operands_of(r, &r->values, &r->c, &r->grad_b);
    operands.conjugate_values = true;
    if (r->kind == XISHU_REDUCE_MEAN)
        operands.column_offsets = p->rows.offsets;
    xs_reduce(r->has_winners ? XS_SUM_OF_WINNERS : XS_SUM, &p->columns, &operands, r->call.type,
              r->call.threads);
}

static void pass_to_values(const struct reduction *r, const struct patterns *p)
{
    if (r->kind == XISHU_REDUCE_SUM) {
        const struct xs_sddmm_product product = {
            r->c, r->b, r->grad_values.first, xs_no_scaling(r->call.type), false, true};
        xs_sddmm(&p->sampling, &product, r->call.threads);
        return;
    }
    struct xs_reduce_operands operands = operands_of(r, &r->grad_values, &r->b, &r->c);
    operands.conjugate_b = true;
    operands.mean = r->kind == XISHU_REDUCE_MEAN;
    xs_reduce(XS_VALUE_GRADIENTS, &p->rows, &operands, r->call.type, r->call.threads);
}

static xishu_status backward(struct reduction *r, const xishu_stack *winners,
                             const xishu_stack *grad_c, const xishu_stack *grad_b,
                             const xishu_dense *grad_values)
{
    struct xs_pattern_call *call = &r->call;
    struct patterns p;
    XS_TRY(take_winners(r, winners, XS_INPUT));
    XS_TRY(xs_take_features(call, grad_c, "grad_c", XS_EACH_ROW, XS_INPUT, &r->c));
    if (grad_b)
        XS_TRY(xs_take_features(call, grad_b, "grad_b", XS_EACH_COLUMN, XS_OUTPUT, &r->grad_b));
    if (grad_values)
        XS_TRY(xs_take_scores(call, grad_values, "grad_values", XS_EACH_ENTRY, XS_OUTPUT,
                              &r->grad_values));
    const bool plain = grad_b && is_plain_sum(r);
    if (plain && !grad_values)
        return sum_plainly(r, true, &r->c, &r->grad_b);
    XS_TRY(find_patterns(r, grad_b, grad_values, &p));
    call->staging.spares_scratch = plain;
    XS_TRY(xs_stage_call(call, r->kind == XISHU_REDUCE_SUM ? &p.sampling.rows : &p.rows));

    /* The one step that can still fail goes first. */
    const xishu_status status = plain ? sum_plainly(r, true, &r->c, &r->grad_b) : XISHU_OK;
    if (grad_b && !plain)
        pass_to_b(r, &p);
    if (grad_values && status == XISHU_OK)
        pass_to_values(r, &p);
    return xs_unstage(&call->staging, status);
}

xishu_status xishu_spmm_reduce(xishu_reduction reduction, const xishu_matrix *a,
                               const xishu_dense *values, const xishu_stack *b,
                               const xishu_stack *c, const xishu_stack *winners)
{
    struct reduction r;
    const xishu_status status = take_inputs(&r, reduction, a, values, b);
    return XISHU_RESULT(status == XISHU_OK ? forward(&r, c, winners) : status);
}

xishu_status xishu_spmm_reduce_backward(xishu_reduction reduction, const xishu_matrix *a,
                                        const xishu_dense *values, const xishu_stack *b,
                                        const xishu_stack *winners, const xishu_stack *grad_c,
                                        const xishu_stack *grad_b, const xishu_dense *grad_values)
{
    struct reduction r;
    const xishu_status status = take_inputs(&r, reduction, a, values, b);
    return XISHU_RESULT(status == XISHU_OK ? backward(&r, winners, grad_c, grad_b, grad_values)
                                           : status);
}
