#include <float.h>
#include <math.h>

#include "core/rules.h"

#define SHAPE "%" PRId64 " x %" PRId64

enum { ADDEND, A, B, OUT };

static xishu_status check_operand(const xishu_stack *x, const char *name, const xishu_dense *out,
                                  const char *out_name)
{
    const aclDataType type = x->first.type;
    XS_TRY(xs_check_floating(type, name));
    if (xs_types[type].sum != xs_types[out->type].sum)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but %s is %s; only fp32, fp16 and bf16 mix",
                       name, xs_type_name(type), out_name, xs_type_name(out->type));
    return xs_check_stack_shape(x, name);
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
xishu_status xs_check_product_size(int64_t m, int64_t n, int64_t k)
{
    if ((double)m * (double)n * (double)k <= 0x1p62)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, SHAPE " x %" PRId64 " is more than 2^62 multiplications", m,
                   n, k);
}

xishu_status xs_check_broadcast(const xishu_dense *x, const char *name, const xishu_dense *out)
{
    if (xs_broadcasts_to(x, out))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is " SHAPE ", which does not broadcast to " SHAPE, name,
                   x->rows, x->cols, out->rows, out->cols);
}

static xishu_status check_addmm(const struct xs_job *job)
{
    const struct xs_addmm_job *j = &job->addmm;
    const char *const *names = job->names;
    const xishu_dense *a = &j->a.first, *b = &j->b.first, *addend = &j->addend.first,
                      *out = &j->out.first;
    XS_TRY(check_flags(j->flags));
    XS_TRY(check_operand(&j->out, names[OUT], out, names[OUT]));
    XS_TRY(check_operand(&j->a, names[A], out, names[OUT]));
    XS_TRY(check_operand(&j->b, names[B], out, names[OUT]));
    if (a->cols != b->rows || out->rows != a->rows || out->cols != b->cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is " SHAPE ", %s is " SHAPE " and %s is " SHAPE
                       "; they must be m x k, k x n and m x n",
                       names[A], a->rows, a->cols, names[B], b->rows, b->cols, names[OUT],
                       out->rows, out->cols);
    XS_TRY(xs_check_product_size(out->rows, out->cols, xs_max(a->cols, 1)));
    XS_TRY(check_scalar(j->alpha, "alpha", out->type));
    if (!j->has_addend)
        return XISHU_OK;

    XS_TRY(check_operand(&j->addend, names[ADDEND], out, names[OUT]));
    XS_TRY(xs_check_broadcast(addend, names[ADDEND], out));
    return check_scalar(j->beta, "beta", out->type);
}

static xishu_status use_addmm(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_addmm_job *j = &job->addmm;
    XS_TRY(xs_use_stack(operands, &j->out, job->names[OUT], XS_WRITES));
    XS_TRY(xs_use_stack(operands, &j->a, job->names[A], XS_READS));
    XS_TRY(xs_use_stack(operands, &j->b, job->names[B], XS_READS));
    if (!j->has_addend)
        return XISHU_OK;
    return xs_use_stack(operands, &j->addend, job->names[ADDEND], XS_READS_OR_IS_REPLACED);
}

static struct xs_outline outline_addmm(const struct xs_job *job)
{
    const struct xs_addmm_job *j = &job->addmm;
    const xishu_dense *out = &j->out.first;
    /* A dense multiply-add costs a fraction of a sparse one. */
    const double work = (double)j->out.count * (double)out->rows * (double)out->cols *
                        (double)(j->a.first.cols + 1) / 8;
    return (struct xs_outline){out->type, job->names[OUT], NULL, NULL, work, .threads = j->threads};
}

const struct xs_rules xs_addmm_rules = {"Addmm", check_addmm, use_addmm, outline_addmm};
