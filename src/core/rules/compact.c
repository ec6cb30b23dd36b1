#include "core/rules.h"

static xishu_status check_weight(const xishu_compact *w)
{
    if (w->rows < 0 || w->rows > INT32_MAX || w->cols < 0 || w->cols > INT32_MAX || w->nnz < 0 ||
        w->nnz > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "w is %" PRId64 " x %" PRId64 " with %" PRId64
                       " entries; each must be from 0 to 2^31 - 1",
                       w->rows, w->cols, w->nnz);
    if (w->type == ACL_FLOAT || w->type == ACL_FLOAT16 || w->type == ACL_BF16)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "w is %s; it must be ACL_FLOAT, ACL_FLOAT16 or ACL_BF16",
                   xs_type_name(w->type));
}

static xishu_status check_operand(const xishu_dense *d, const char *name, const xishu_compact *w,
                                  int64_t rows, int64_t cols)
{
    XS_TRY(xs_check_dense_shape(d, name));
    XS_TRY(xs_check_same_type(d->type, name, w->type, "w"));
    if (d->rows == rows && d->cols == cols)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "shapes do not match: %s is %" PRId64 " x %" PRId64 ", but must be %" PRId64
                   " x %" PRId64 ", as w is %" PRId64 " x %" PRId64,
                   name, d->rows, d->cols, rows, cols, w->rows, w->cols);
}

static xishu_status check_shapes(const struct xs_job *job)
{
    const struct xs_compact_job *j = &job->compact;
    XS_TRY(check_weight(&j->w));
    XS_TRY(xs_check_activation(j->activation));
    XS_TRY(check_operand(&j->x, "x", &j->w, j->x.rows, j->w.cols));
    XS_TRY(check_operand(&j->y, "y", &j->w, j->x.rows, j->w.rows));
    return j->has_bias ? check_operand(&j->bias, "bias", &j->w, 1, j->w.rows) : XISHU_OK;
}

static xishu_status use_array(struct xs_operands *operands, const void *data, int64_t count,
                              int64_t size, const char *name)
{
    return xs_use_array(operands, xs_span_of(data, count * size, name), size, XS_READS);
}

static xishu_status use_operands(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_compact_job *j = &job->compact;
    const xishu_compact *w = &j->w;
    XS_TRY(use_array(operands, w->offsets, w->rows + 1, sizeof *w->offsets, "w.offsets"));
    XS_TRY(use_array(operands, w->bits, w->rows * xs_ceil_div(w->cols, 64) * 8, 1, "w.bits"));
    XS_TRY(use_array(operands, w->values, w->nnz, xs_size_of(w->type), "w.values"));
    XS_TRY(xs_use_dense(operands, &j->x, "x", XS_READS));
    if (j->has_bias)
        XS_TRY(xs_use_dense(operands, &j->bias, "bias", XS_READS));
    return xs_use_dense(operands, &j->y, "y", XS_WRITES);
}

static struct xs_outline outline(const struct xs_job *job)
{
    const struct xs_compact_job *j = &job->compact;
    return (struct xs_outline){j->w.type, "w", .work = (double)j->w.nnz * (double)j->x.rows,
                               .threads = j->threads};
}

const struct xs_rules xs_compact_rules = {"a compact product", check_shapes, use_operands, outline};
