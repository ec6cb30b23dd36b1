/* Products of a matrix with dense operands: SpMM with every reduction, SpMV and SDDMM, and their
 * gradients, which are more jobs of the same operators. */
#include "xishu/spmm.h"

#include <string.h>

#include "api/status.h"
#include "core/matrix.h"
#include "core/submit.h"
#include "formats/number.h"
#include "runtime/settings.h"
#include "xishu/attention.h"
#include "xishu/plans.h"
#include "xishu/spmv.h"

static xishu_status convert_scalars(double alpha, double beta, aclDataType type,
                                    struct xs_scaling *out)
{
    XS_TRY(xs_convert_scalar(alpha, xs_types[type].sum, "alpha", &out->alpha));
    return xs_convert_scalar(beta, xs_types[type].sum, "beta", &out->beta);
}

static struct xs_scaling no_scaling(aclDataType type)
{
    return xs_no_scaling(xs_is_number_type(type) ? type : ACL_FLOAT);
}

/* c = a * b, or with `transpose` a' * b. `values` stand in for a's own unless they are NULL. */
static struct xs_spmm_job *begin_spmm(struct xs_job *job, const char *const *names,
                                      const xishu_matrix *a, bool transpose,
                                      const xishu_dense *values, xishu_stack b, xishu_stack c)
{
    struct xs_spmm_job *j = &job->spmm;
    xs_begin_job(job, XS_SPMM, names);
    j->a = transpose ? xs_sparse_transposed(xs_matrix_operand(a)) : xs_matrix_operand(a);
    j->values = values ? *values : xs_values_of(&j->a);
    if (values && values->cols > 0) {
        j->a.constant &= j->a.values == values->data && j->a.type == values->type;
        j->a.values = values->data;
        j->a.type = values->type;
    }
    j->b = b;
    j->c = c;
    j->reduction = XISHU_REDUCE_SUM;
    j->step = XS_FORWARD;
    j->activation = XISHU_ACTIVATION_NONE;
    j->has_addend = false;
    j->has_winners = j->compensated = j->conjugate_a = j->conjugate_b = j->rehearsal = false;
    j->threads = xs_threads();
    xs_keep_plans_with(a, &j->a, job);
    return j;
}

/* ---- SpMM and SpMV ---- */

static xishu_status make_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b,
                              double beta, const xishu_dense *c, struct xs_job *job)
{
    static const char *const names[] = {"a", "b", "c", "the sparse values"};
    XS_TRY(xs_check_not_null(a, "a"));
    XS_TRY(xs_check_not_null(b, "b"));
    XS_TRY(xs_check_not_null(c, "c"));
    begin_spmm(job, names, a, false, NULL, xishu_single(*b), xishu_single(*c));
    XS_TRY(xs_check(job));
    return convert_scalars(alpha, beta, b->type, &job->spmm.scaling);
}

xishu_status xishu_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b, double beta,
                        const xishu_dense *c)
{
    struct xs_job job;
    const xishu_status status = make_spmm(alpha, a, b, beta, c, &job);
    return XISHU_RESULT(status == XISHU_OK ? xs_run_unchecked(&job) : status);
}

static xishu_status explain(const xishu_matrix *a, const xishu_dense *b, const xishu_dense *c,
                            char *text, size_t size)
{
    struct xs_job job;
    char whole[XISHU_EXPLANATION_SIZE];
    size_t length;
    XS_TRY(make_spmm(1, a, b, 0, c, &job));
    job.plans.at_once = true;
    XS_TRY(xs_explain(&job, whole, sizeof whole, &length));
    if (length >= size || length >= sizeof whole)
        return XS_FAIL(XISHU_ERROR_VALUE, "size is %zu, but the text takes %zu bytes", size,
                       length + 1);
    memcpy(text, whole, length + 1);
    return XISHU_OK;
}

xishu_status xishu_spmm_explain(const xishu_matrix *a, const xishu_dense *b, const xishu_dense *c,
                                char *text, size_t size)
{
    REQUIRE(XISHU_RESULT, text);
    return XISHU_RESULT(explain(a, b, c, text, size));
}

static void begin_spmv(struct xs_job *job, const xishu_matrix *a, const xishu_dense *x,
                       const xishu_dense *y)
{
    static const char *const names[] = {"a", "x", "y"};
    xs_begin_job(job, XS_SPMV, names);
    job->spmv = (struct xs_spmv_job){xs_matrix_operand(a), *x, *y, .threads = xs_threads()};
    xs_keep_plans_with(a, &job->spmv.a, job);
}

static xishu_status spmv(double alpha, const xishu_matrix *a, const xishu_dense *x, double beta,
                         const xishu_dense *y)
{
    struct xs_job job;
    begin_spmv(&job, a, x, y);
    XS_TRY(xs_check(&job));
    XS_TRY(convert_scalars(alpha, beta, x->type, &job.spmv.scaling));
    return xs_run_unchecked(&job);
}

xishu_status xishu_spmv(double alpha, const xishu_matrix *a, const xishu_dense *x, double beta,
                        const xishu_dense *y)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, x);
    REQUIRE(XISHU_RESULT, y);
    return XISHU_RESULT(spmv(alpha, a, x, beta, y));
}

/* ---- Plans ---- */

static xishu_status prepare(const xishu_matrix *a, int64_t width, xishu_order order)
{
    static const char *const names[] = {"matrix", "b", "c", "the sparse values"};
    const aclDataType type = a->view.type;
    if (width < 1 || width > XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_VALUE, "width is %" PRId64 ", but must be from 1 to 2^48",
                       width);
    if (order != XISHU_ROW_MAJOR && order != XISHU_COL_MAJOR)
        return XS_FAIL(XISHU_ERROR_VALUE, "order is %d, which is no xishu_order", (int)order);

    xishu_dense (*const view)(const void *, aclDataType, int64_t, int64_t) =
        order == XISHU_ROW_MAJOR ? xishu_row_major : xishu_col_major;
    const xishu_dense b = view(NULL, type, a->view.cols, width),
                      c = view(NULL, type == ACL_INT8 ? ACL_INT32 : type, a->view.rows, width);
    struct xs_job job;
    if (width == 1 && type != ACL_INT8)
        begin_spmv(&job, a, &b, &c);
    else
        begin_spmm(&job, names, a, false, NULL, xishu_single(b), xishu_single(c))->scaling =
            no_scaling(type);
    job.plans.at_once = true;
    XS_TRY(xs_check_shapes(&job));
    return job.plans.home.cache ? xs_prepare(&job) : XISHU_OK;
}

xishu_status xishu_matrix_prepare(const xishu_matrix *matrix, int64_t width, xishu_order order)
{
    REQUIRE(XISHU_RESULT, matrix);
    return XISHU_RESULT(prepare(matrix, width, order));
}

int64_t xishu_matrix_bytes(const xishu_matrix *matrix)
{
    return matrix ? xs_matrix_bytes(matrix) : 0;
}

int64_t xishu_matrix_drop_plans(const xishu_matrix *matrix)
{
    return matrix ? xs_plan_cache_clear(&matrix->pattern->plans) : 0;
}

int64_t xishu_drop_all_plans(void)
{
    return xs_clear_all_plan_caches();
}

/* ---- SDDMM ---- */

static struct xs_sddmm_job *begin_sddmm(struct xs_job *job, const char *const *names,
                                        const xishu_matrix *a, const xishu_stack *x,
                                        const xishu_stack *y, const xishu_dense *out)
{
    xs_begin_job(job, XS_SDDMM, names);
    job->sddmm = (struct xs_sddmm_job){
        xs_matrix_operand(a),   *x, *y, *out, no_scaling(out->type), .clears_padding = true,
        .threads = xs_threads()};
    xs_keep_plans_with(a, &job->sddmm.a, job);
    return &job->sddmm;
}

xishu_status xishu_sddmm(const xishu_matrix *a, const xishu_stack *x, const xishu_stack *y,
                         const xishu_dense *out)
{
    static const char *const names[] = {"a", "x", "y", "out"};
    struct xs_job job;
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, x);
    REQUIRE(XISHU_RESULT, y);
    REQUIRE(XISHU_RESULT, out);
    begin_sddmm(&job, names, a, x, y, out);
    return XISHU_RESULT(xs_run(&job));
}

static xishu_status sddmm_backward(const xishu_matrix *a, const xishu_stack *x,
                                   const xishu_stack *y, const xishu_dense *grad_out,
                                   const xishu_stack *grad_x, const xishu_stack *grad_y)
{
    static const char *const forward[] = {"a", "x", "y", "grad_out"};
    static const char *const names[2][4] = {{"a", "y", "grad_x", "grad_out"},
                                            {"a's transpose", "x", "grad_y", "grad_out"}};
    const xishu_stack *const others[] = {y, x}, *const gradients[] = {grad_x, grad_y};
    struct xs_job jobs[2];
    begin_sddmm(&jobs[0], forward, a, x, y, grad_out);
    XS_TRY(xs_check_shapes(&jobs[0]));
    for (int i = 0; i < 2; i++) {
        if (!gradients[i])
            continue;
        struct xs_spmm_job *j =
            begin_spmm(&jobs[i], names[i], a, i, grad_out, *others[i], *gradients[i]);
        j->scaling = no_scaling(grad_out->type);
        j->conjugate_b = true;
    }
    return xs_run_both(grad_x ? &jobs[0] : NULL, grad_y ? &jobs[1] : NULL, &jobs[1].spmm.rehearsal);
}

xishu_status xishu_sddmm_backward(const xishu_matrix *a, const xishu_stack *x, const xishu_stack *y,
                                  const xishu_dense *grad_out, const xishu_stack *grad_x,
                                  const xishu_stack *grad_y)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, x);
    REQUIRE(XISHU_RESULT, y);
    REQUIRE(XISHU_RESULT, grad_out);
    return XISHU_RESULT(sddmm_backward(a, x, y, grad_out, grad_x, grad_y));
}

/* ---- Reductions ---- */

static void set_reduction(struct xs_spmm_job *j, xishu_reduction reduction, enum xs_spmm_step step,
                          const xishu_stack *winners)
{
    j->scaling = no_scaling(j->b.first.type);
    j->reduction = reduction;
    j->step = step;
    j->conjugate_a = step == XS_GRADIENT_OF_B;
    j->conjugate_b = step == XS_GRADIENT_OF_VALUES;
    j->has_winners = winners;
    j->winners = winners ? *winners : (xishu_stack){0};
}

xishu_status xishu_spmm_reduce(xishu_reduction reduction, const xishu_matrix *a,
                               const xishu_dense *values, const xishu_stack *b,
                               const xishu_stack *c, const xishu_stack *winners)
{
    const char *const names[] = {"a", "b", "c", values ? "values" : "a", "winners"};
    struct xs_job job;
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, c);
    set_reduction(begin_spmm(&job, names, a, false, values, *b, *c), reduction, XS_FORWARD,
                  winners);
    return XISHU_RESULT(xs_run(&job));
}

/* A checked sum of one column, which SpMV does several times as fast. */
static xishu_status run_as_spmv(const xishu_matrix *a, const struct xs_job *wide)
{
    const struct xs_spmm_job *j = &wide->spmm;
    struct xs_job job;
    xs_begin_job(&job, XS_SPMV, wide->names);
    job.spmv = (struct xs_spmv_job){j->a,
                                    j->b.first,
                                    j->c.first,
                                    j->scaling,
                                    .threads = j->threads,
                                    .activation = j->activation,
                                    .has_addend = j->has_addend,
                                    .addend = j->addend.first};
    xs_keep_plans_with(a, &job.spmv.a, &job);
    return xs_run_unchecked(&job);
}

xishu_status xishu_spmm_fused(xishu_reduction reduction, const xishu_matrix *a,
                              const xishu_dense *values, const xishu_stack *b,
                              const xishu_stack *bias, xishu_activation activation,
                              const xishu_stack *c, const xishu_stack *winners)
{
    const char *const names[] = {"a", "b", "c", values ? "values" : "a", "winners", "bias"};
    struct xs_job job;
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, c);
    struct xs_spmm_job *j = begin_spmm(&job, names, a, false, values, *b, *c);
    set_reduction(j, reduction, XS_FORWARD, winners);
    j->activation = activation;
    j->has_addend = bias;
    j->addend = bias ? *bias : (xishu_stack){0};
    if (bias)
        j->scaling.beta = j->scaling.alpha;

    const xishu_status status = xs_check(&job);
    if (status != XISHU_OK)
        return XISHU_RESULT(status);
    const bool is_vector = reduction == XISHU_REDUCE_SUM && !values && b->count == 1 &&
                           b->first.cols == 1 && b->first.type != ACL_INT8;
    return XISHU_RESULT(is_vector ? run_as_spmv(a, &job) : xs_run_unchecked(&job));
}

xishu_status xishu_activation_backward(xishu_activation activation, const xishu_dense *z,
                                       const xishu_dense *grad_c, const xishu_dense *grad_z,
                                       const xishu_dense *grad_bias)
{
    static const char *const names[] = {"z", "grad_c", "grad_z", "grad_bias"};
    struct xs_job job;
    REQUIRE(XISHU_RESULT, z);
    REQUIRE(XISHU_RESULT, grad_c);
    REQUIRE(XISHU_RESULT, grad_z);
    xs_begin_job(&job, XS_ACTIVATION, names);
    job.activation = (struct xs_activation_job){
        *z,        *grad_c,    *grad_z,     grad_bias ? *grad_bias : (xishu_dense){0},
        grad_bias, activation, xs_threads()};
    return XISHU_RESULT(xs_run(&job));
}

static xishu_status reduce_backward(xishu_reduction reduction, const xishu_matrix *a,
                                    const xishu_dense *values, const xishu_stack *b,
                                    const xishu_stack *winners, const xishu_stack *grad_c,
                                    const xishu_stack *grad_b, const xishu_dense *grad_values)
{
    const char *const own = values ? "values" : "a";
    const char *const forward[] = {"a", "b", "grad_c", own, "winners"};
    const char *const for_b[] = {"a's transpose", "grad_c", "grad_b", own, "winners"};
    static const char *const for_values[] = {"a", "b", "grad_c", "grad_values", "winners"};
    static const char *const sampled[] = {"a", "grad_c", "b", "grad_values"};
    struct xs_job to_b, to_values;
    bool *rehearsal = &to_values.spmm.rehearsal;
    set_reduction(begin_spmm(&to_b, forward, a, false, values, *b, *grad_c), reduction, XS_FORWARD,
                  winners);
    XS_TRY(xs_check_shapes(&to_b));
    if (xs_picks_winners(reduction))
        XS_TRY(xs_check_not_null(winners, "winners"));
    if (grad_b) { /* Its job does not read b, and so would miss this. */
        XS_TRY(xs_check_stack_shape(grad_b, "grad_b"));
        XS_TRY(xs_check_stacks_apart(grad_b, "grad_b", b, "b"));
    }

    if (grad_b)
        set_reduction(begin_spmm(&to_b, for_b, a, true, values, *grad_c, *grad_b), reduction,
                      XS_GRADIENT_OF_B, winners);
    if (grad_values && reduction == XISHU_REDUCE_SUM) {
        begin_sddmm(&to_values, sampled, a, grad_c, b, grad_values)->conjugate_y = true;
        rehearsal = &to_values.sddmm.rehearsal;
    } else if (grad_values) {
        set_reduction(begin_spmm(&to_values, for_values, a, false, grad_values, *b, *grad_c),
                      reduction, XS_GRADIENT_OF_VALUES, winners);
    }
    return xs_run_both(grad_b ? &to_b : NULL, grad_values ? &to_values : NULL, rehearsal);
}

xishu_status xishu_spmm_reduce_backward(xishu_reduction reduction, const xishu_matrix *a,
                                        const xishu_dense *values, const xishu_stack *b,
                                        const xishu_stack *winners, const xishu_stack *grad_c,
                                        const xishu_stack *grad_b, const xishu_dense *grad_values)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, grad_c);
    return XISHU_RESULT(
        reduce_backward(reduction, a, values, b, winners, grad_c, grad_b, grad_values));
}
