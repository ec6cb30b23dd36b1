#include "api/xishu/gemm.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

#include "api/checks.h"
#include "api/status.h"
#include "cpu/gemm/schedule.h"
#include "runtime/settings.h"

#define SHAPE "%" PRId64 " x %" PRId64

static atomic_int chosen_schedule;

static xishu_status check_float_type(aclDataType type, const char *name)
{
    XS_TRY(xs_check_type(type, name));
    if (xs_types[type].kind == XS_INTEGER)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, not a floating-point type", name,
                       xs_type_name(type));
    return XISHU_OK;
}

static xishu_status check_operand(const xishu_dense *x, const char *name, const xishu_dense *out,
                                  const char *out_name)
{
    XS_TRY(check_float_type(x->type, name));
    if (xs_types[x->type].sum != xs_types[out->type].sum)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but %s is %s; only fp32, fp16 and bf16 mix",
                       name, xs_type_name(x->type), out_name, xs_type_name(out->type));
    return xs_check_dense_shape(x, name);
}

static xishu_status check_scalar(const double x[2], const char *name, aclDataType type)
{
    const struct xs_type *sum = &xs_types[xs_types[type].sum];
    if (x[1] != 0 && sum->kind != XS_COMPLEX)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %g%+gi, but the product is real", name, x[0], x[1]);
    for (int part = 0; part < 2 && sum->alignment == sizeof(float); part++)
        if (fabs(x[part]) > FLT_MAX && isfinite(x[part]))
            return XS_FAIL(XISHU_ERROR_VALUE, "%s: %s cannot hold %g", name, sum->name, x[part]);
    return XISHU_OK;
}

static xishu_status check_flags(unsigned flags)
{
    XS_TRY(xs_check_known_flags(flags, 2 * XISHU_GEMM_UNCHECKED - 1));
    if (flags & XISHU_GEMM_ROUND_TO_FP16 && flags & XISHU_GEMM_ROUND_TO_HF32)
        return XS_FAIL(XISHU_ERROR_VALUE, "flags asks for rounding to both fp16 and HF32");
    return XISHU_OK;
}

/* The engine numbers its iterations in 64 bits. Only strides of 0 make room for this much work. */
static xishu_status check_size(int64_t m, int64_t n, int64_t k)
{
    if ((double)m * (double)n * (double)k <= 0x1p62)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, SHAPE " x %" PRId64 " is more than 2^62 multiplications", m,
                   n, k);
}

xishu_status xs_check_product_shapes(const struct xs_product *x,
                                     const struct xs_product_names *names)
{
    const xishu_dense *a = &x->a, *b = &x->b, *addend = &x->addend, *out = &x->out;
    XS_TRY(check_flags(x->flags));
    XS_TRY(check_operand(out, names->out, out, names->out));
    XS_TRY(check_operand(a, names->a, out, names->out));
    XS_TRY(check_operand(b, names->b, out, names->out));
    if (a->cols != b->rows || out->rows != a->rows || out->cols != b->cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is " SHAPE ", %s is " SHAPE " and %s is " SHAPE
                       "; they must be m x k, k x n and m x n",
                       names->a, a->rows, a->cols, names->b, b->rows, b->cols, names->out,
                       out->rows, out->cols);
    XS_TRY(check_size(out->rows, out->cols, xs_max(a->cols, 1)));
    XS_TRY(check_scalar(x->alpha, "alpha", out->type));
    if (!x->has_addend)
        return XISHU_OK;
    XS_TRY(check_operand(addend, names->addend, out, names->out));
    if (!xs_broadcasts_to(addend, out))
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is " SHAPE ", which does not broadcast to " SHAPE,
                       names->addend, addend->rows, addend->cols, out->rows, out->cols);
    return check_scalar(x->beta, "beta", out->type);
}

static xishu_status check_input(const xishu_dense *x, const char *name, const xishu_dense *out,
                                const char *out_name)
{
    XS_TRY(xs_check_dense_data(x, name, false));
    return xs_check_dense_apart(out, out_name, x, name);
}

xishu_status xs_check_product_data(const struct xs_product *x, const struct xs_product_names *names)
{
    XS_TRY(xs_check_dense_data(&x->out, names->out, true));
    XS_TRY(check_input(&x->a, names->a, &x->out, names->out));
    XS_TRY(check_input(&x->b, names->b, &x->out, names->out));
    if (!x->has_addend || xs_is_same_view(&x->addend, &x->out))
        return XISHU_OK;
    return check_input(&x->addend, names->addend, &x->out, names->out);
}

void xs_product_job(const struct xs_product *x, struct xs_gemm_job *job)
{
    job->m = x->out.rows;
    job->n = x->out.cols;
    job->k = x->a.cols;
    xs_set_operand(&job->a, &x->a);
    xs_set_operand(&job->b, &x->b);
    xs_set_operand(&job->c, &x->out);
    xs_set_operand(&job->addend, &x->addend);
    if (x->addend.rows == 1)
        job->addend.row_stride = 0;
    if (x->addend.cols == 1)
        job->addend.col_stride = 0;
    for (int part = 0; part < 2; part++) {
        job->alpha[part] = x->alpha[part];
        job->beta[part] = x->has_addend ? x->beta[part] : 0;
    }
    job->flags = x->flags;
    job->activation = XS_NO_ACTIVATION;
    job->schedule = chosen_schedule;
    job->threads = xs_threads();
}

static xishu_status multiply(const struct xs_product *x, const struct xs_product_names *names)
{
    if (!(x->flags & XISHU_GEMM_UNCHECKED)) {
        XS_TRY(xs_check_environment());
        XS_TRY(xs_check_product_shapes(x, names));
        XS_TRY(xs_check_product_data(x, names));
    }
    struct xs_gemm_job job;
    xs_product_job(x, &job);
    return xs_gemm(&job);
}

xishu_status xishu_addmm(const xishu_dense *addend, const xishu_dense *a, const xishu_dense *b,
                         const double *beta, const double *alpha, const xishu_dense *out,
                         unsigned flags)
{
    static const struct xs_product_names names = {"addend", "a", "b", "out"};
    static const double one[2] = {1, 0};
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, out);
    alpha = alpha ? alpha : one;
    beta = beta ? beta : one;
    const struct xs_product x = {
        addend ? *addend : *out, *a,   *b, *out, addend != NULL, {alpha[0], alpha[1]},
        {beta[0], beta[1]},      flags};
    return XISHU_RESULT(multiply(&x, &names));
}

xishu_status xishu_gemm(double alpha, const xishu_dense *a, const xishu_dense *b, double beta,
                        const xishu_dense *c)
{
    static const struct xs_product_names names = {"c", "a", "b", "c"};
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, c);
    const struct xs_product x = {*c, *a, *b, *c, true, {alpha, 0}, {beta, 0}, 0};
    return XISHU_RESULT(multiply(&x, &names));
}

static xishu_status check_schedule(xishu_schedule schedule)
{
    if ((unsigned)schedule <= XISHU_SCHEDULE_STREAM_K)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "schedule is %d, which is not a xishu_schedule",
                   (int)schedule);
}

xishu_status xishu_set_gemm_schedule(xishu_schedule schedule)
{
    const xishu_status status = check_schedule(schedule);
    if (status == XISHU_OK)
        chosen_schedule = schedule;
    return XISHU_RESULT(status);
}

xishu_schedule xishu_get_gemm_schedule(void)
{
    return chosen_schedule;
}

static xishu_status check_planned(const struct xs_gemm_job *job)
{
    XS_TRY(check_float_type(job->c.type, "type"));
    XS_TRY(xs_check_count(job->m, "m"));
    XS_TRY(xs_check_count(job->n, "n"));
    XS_TRY(xs_check_count(job->k, "k"));
    XS_TRY(check_size(job->m, job->n, xs_max(job->k, 1)));
    if (job->m == 0 || job->n == 0)
        return XS_FAIL(XISHU_ERROR_VALUE, "the product is " SHAPE ", which has no work to share",
                       job->m, job->n);
    if (job->threads < 1 || job->threads > XS_MAX_THREADS)
        return XS_FAIL(XISHU_ERROR_VALUE, "threads is %d; it must be from 1 to %d", job->threads,
                       XS_MAX_THREADS);
    return check_schedule(job->schedule);
}

xishu_status xishu_gemm_balance(aclDataType type, int64_t m, int64_t n, int64_t k, int threads,
                                xishu_schedule schedule, xishu_schedule *used, double *balance)
{
    const struct xs_gemm_job job = {.m = m,
                                    .n = n,
                                    .k = k,
                                    .a = {.row_stride = k, .col_stride = 1, .type = type},
                                    .b = {.row_stride = n, .col_stride = 1, .type = type},
                                    .c = {.row_stride = n, .col_stride = 1, .type = type},
                                    .alpha = {1},
                                    .schedule = schedule,
                                    .threads = threads};
    const xishu_status status = check_planned(&job);
    if (status != XISHU_OK)
        return XISHU_RESULT(status);

    struct xs_gemm_plan plan;
    struct xs_gemm_schedule shared;
    xs_gemm_plan(&job, &plan);
    xs_gemm_schedule(&plan, &shared);
    GIVE(used, shared.kind);
    GIVE(balance, xs_gemm_balance(&shared, threads));
    return XISHU_OK;
}
