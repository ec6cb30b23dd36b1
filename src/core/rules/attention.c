/* The rules of attention: step by step, and fused. */
#include <float.h>
#include <math.h>

#include "core/rules/shapes.h"

enum { A, X, Y, OUT };

/* ---- The steps of attention ---- */

static xishu_status check_attention(const struct xs_job *job)
{
    static const enum xs_extent extents[XS_ATTENTION_STEPS][3] = {
        [XS_ADD_ENDS] = {XS_EACH_ROW, XS_EACH_COLUMN, XS_EACH_ENTRY},
        [XS_ROW_SUMS] = {XS_EACH_ENTRY, XS_EACH_ENTRY, XS_EACH_ROW},
        [XS_SOFTMAX] = {XS_EACH_ENTRY, XS_EACH_ENTRY, XS_EACH_ENTRY},
        [XS_SOFTMAX_BACKWARD] = {XS_EACH_ENTRY, XS_EACH_ENTRY, XS_EACH_ENTRY},
    };
    const struct xs_attention_job *j = &job->attention;
    const xishu_dense *const operands[] = {&j->x, &j->y, &j->out};
    const char *const *names = job->names;
    for (int i = 0; i < 3; i++) {
        XS_TRY(xs_check_rows(operands[i], names[X + i], extents[j->step][i], &j->a, names[A]));
        XS_TRY(xs_check_same_type(operands[i]->type, names[X + i], j->x.type, names[X]));
        XS_TRY(xs_check_same_count("heads", operands[i]->cols, names[X + i], j->x.cols, names[X]));
    }
    XS_TRY(xs_check_floating(j->x.type, names[X]));
    return j->step >= XS_SOFTMAX ? xs_check_real(j->x.type, names[X], "softmax") : XISHU_OK;
}

static xishu_status use_attention(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_attention_job *j = &job->attention;
    XS_TRY(xs_use_pattern(operands, &j->a));
    XS_TRY(xs_use_dense(operands, &j->x, job->names[X],
                        j->step == XS_SOFTMAX ? XS_READS_OR_IS_REPLACED : XS_READS));
    XS_TRY(xs_use_dense(operands, &j->y, job->names[Y],
                        j->step >= XS_SOFTMAX ? XS_READS_OR_IS_REPLACED : XS_READS));
    return xs_use_dense(operands, &j->out, job->names[OUT], XS_WRITES);
}

static struct xs_outline outline_attention(const struct xs_job *job)
{
    const struct xs_attention_job *j = &job->attention;
    return (struct xs_outline){j->x.type,
                               job->names[X],
                               &j->a,
                               NULL,
                               (double)(j->a.nnz + j->a.rows) * (double)j->x.cols,
                               .threads = j->threads};
}

const struct xs_rules xs_attention_rules = {"attention", check_attention, use_attention,
                                            outline_attention};

/* ---- Fused attention ---- */

static const char *name_of(const struct xs_job *job, int role, bool is_gradient)
{
    return job->names[1 + role + (is_gradient ? XS_ATTENTION_ROLES : 0)];
}

static xishu_status check_role(const struct xs_job *job, int role, bool is_gradient)
{
    static const enum xs_extent extents[] = {XS_EACH_ROW, XS_EACH_COLUMN, XS_EACH_COLUMN,
                                             XS_EACH_ROW};
    const struct xs_fused_attention_job *j = &job->fused_attention;
    const xishu_stack *s = is_gradient ? &j->gradients[role] : &j->operands[role],
                      *features = &j->operands[XS_FEATURES];
    const char *name = name_of(job, role, is_gradient), *v = name_of(job, XS_FEATURES, false);
    XS_TRY(xs_check_rows(&s->first, name, extents[role], &j->a, job->names[A]));
    XS_TRY(xs_check_same_type(s->first.type, name, features->first.type, v));
    if (role >= XS_FEATURES)
        return xs_check_stacks_alike(s, name, features, v);
    XS_TRY(xs_check_same_count("heads", j->additive ? s->first.cols : s->count, name,
                               features->count, v));
    return xs_check_stacks_alike(s, name, &j->operands[XS_QUERIES],
                                 name_of(job, XS_QUERIES, false));
}

static xishu_status check_fused(const struct xs_job *job)
{
    const struct xs_fused_attention_job *j = &job->fused_attention;
    const xishu_stack *features = &j->operands[XS_FEATURES];
    const char *v = name_of(job, XS_FEATURES, false);
    XS_TRY(xs_check_stack_shape(features, v));
    XS_TRY(xs_check_floating(features->first.type, v));
    XS_TRY(xs_check_real(features->first.type, v, "softmax"));
    for (int role = 0; role < XS_ATTENTION_ROLES; role++) {
        XS_TRY(check_role(job, role, false));
        if (j->has_gradient[role])
            XS_TRY(check_role(job, role, true));
    }
    if (!(fabs(j->factor) <= (features->first.type == ACL_DOUBLE ? DBL_MAX : FLT_MAX)))
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is %g; it must be finite in the type of the sums",
                       j->additive ? "negative_slope" : "scale", j->factor);
    if (!(j->dropout.probability >= 0 && j->dropout.probability <= 1))
        return XS_FAIL(XISHU_ERROR_VALUE, "dropout is %g; it must be from 0 to 1",
                       j->dropout.probability);
    return XISHU_OK;
}

static xishu_status use_fused(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_fused_attention_job *j = &job->fused_attention;
    XS_TRY(xs_use_pattern(operands, &j->a));
    for (int role = 0; role < XS_ATTENTION_ROLES; role++) {
        const bool is_result = role == XS_ATTENDED;
        XS_TRY(xs_use_stack(operands, &j->operands[role], name_of(job, role, false),
                            is_result && !j->has_gradient[role] ? XS_WRITES : XS_READS));
        if (j->has_gradient[role])
            XS_TRY(xs_use_stack(operands, &j->gradients[role], name_of(job, role, true),
                                is_result ? XS_READS : XS_WRITES));
    }
    return XISHU_OK;
}

static struct xs_outline outline_fused(const struct xs_job *job)
{
    const struct xs_fused_attention_job *j = &job->fused_attention;
    const xishu_stack *v = &j->operands[XS_FEATURES];
    const double work =
        (double)(j->a.nnz + j->a.rows) * (double)v->count * (double)(2 * v->first.cols + 8);
    return (struct xs_outline){
        v->first.type, name_of(job, XS_FEATURES, false), &j->a, NULL, work, .threads = j->threads};
}

const struct xs_rules xs_fused_attention_rules = {"attention", check_fused, use_fused,
                                                  outline_fused};
