/* The rules of the products over a semiring. */
#include <math.h>

#include "core/rules.h"

enum { A, B, C };

/* ---- SpGEMM ---- */

static xishu_status check_fits_product(const struct xs_sparse *m, const char *name,
                                       const struct xs_spgemm_job *j)
{
    if (m->rows == j->a.rows && m->cols == j->b.cols)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "%s is %" PRId64 " x %" PRId64 ", but the product is %" PRId64 " x %" PRId64,
                   name, m->rows, m->cols, j->a.rows, j->b.cols);
}

static xishu_status check_result(const struct xs_spgemm_job *j, const char *const *names)
{
    const struct xs_sparse *c = &j->c;
    if (c->format != XISHU_FORMAT_CSR)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "%s is %s, not CSR", names[C],
                       xs_format_name(c->format));
    XS_TRY(check_fits_product(c, names[C], j));
    if (c->type != j->algebra.result)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but for %s of %s it must be %s", names[C],
                       xs_type_name(c->type), names[A], xs_type_name(j->a.type),
                       xs_type_name(j->algebra.result));
    if (!c->inner.wide && c->cols - 1 + c->inner.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s has %" PRId64 " columns, which need 64-bit indices",
                       names[C], c->cols);
    return XISHU_OK;
}

static xishu_status check_spgemm(const struct xs_job *job)
{
    const struct xs_spgemm_job *j = &job->spgemm;
    const struct xs_sparse *a = &j->a, *b = &j->b;
    const char *const *names = job->names;
    if (a->cols != b->rows)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " x %" PRId64 ", so %s must have %" PRId64
                       " rows, but it is %" PRId64 " x %" PRId64,
                       names[A], a->rows, a->cols, names[B], a->cols, b->rows, b->cols);
    XS_TRY(xs_check_same_type(a->type, names[A], b->type, names[B]));
    if (j->has_mask)
        XS_TRY(check_fits_product(&j->mask, "the mask", j));
    if (j->top_k < 0)
        return XS_FAIL(XISHU_ERROR_VALUE, "top_k is %" PRId64 "; it must be positive, or 0 for all",
                       j->top_k);
    const bool thresholds = j->flags & XISHU_APPLY_THRESHOLD;
    if (thresholds ? isnan(j->threshold) : j->threshold != 0)
        return XS_FAIL(XISHU_ERROR_VALUE, "threshold is %g%s", j->threshold,
                       thresholds ? "" : ", but flags lacks XISHU_APPLY_THRESHOLD");
    if (j->step == XS_SAMPLES && (!xs_has_plain_mask(j) || j->top_k || thresholds))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "options must have a mask, not complemented, and no top_k or threshold");
    return j->step == XS_INTO_C ? check_result(j, names) : XISHU_OK;
}

static xishu_status use_spgemm(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_spgemm_job *j = &job->spgemm;
    XS_TRY(xs_about(job->names[A], xs_use_sparse(operands, &j->a, XS_READS)));
    XS_TRY(xs_about(job->names[B], xs_use_sparse(operands, &j->b, XS_READS)));
    if (j->step != XS_INTO_C || operands->planning)
        return XISHU_OK;
    return xs_about(job->names[C], xs_use_sparse(operands, &j->c, XS_WRITES));
}

static struct xs_outline outline_spgemm(const struct xs_job *job)
{
    const struct xs_spgemm_job *j = &job->spgemm;
    const int64_t size = j->a.nnz + j->b.nnz + j->c.nnz + j->a.rows + j->b.rows;
    return (struct xs_outline){j->a.type,         job->names[A], &j->a, &j->scaling,
                               16 * (double)size, j->threads,    &j->b};
}

const struct xs_rules xs_spgemm_rules = {"SpGEMM", check_spgemm, use_spgemm, outline_spgemm};

/* ---- SpMSpV ---- */

static xishu_status check_vector(const char *name, int64_t rows, int64_t cols, aclDataType type,
                                 const struct xs_sparse *a, int64_t length, aclDataType wanted)
{
    if (rows != length || cols != 1)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "a is %" PRId64 " x %" PRId64 ", so %s must be %" PRId64
                       " x 1, but it is %" PRId64 " x %" PRId64,
                       a->rows, a->cols, name, length, rows, cols);
    if (type != wanted)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but for a of %s it must be %s", name,
                       xs_type_name(type), xs_type_name(a->type), xs_type_name(wanted));
    return XISHU_OK;
}

static xishu_status check_spmspv(const struct xs_job *job)
{
    const struct xs_spmspv_job *j = &job->spmspv;
    const struct xs_sparse *a = &j->a, *x = j->sparse_x;
    if (x)
        return check_vector(job->names[B], x->rows, x->cols, x->type, a, a->cols, a->type);
    XS_TRY(xs_check_dense_shape(&j->x, job->names[B]));
    XS_TRY(xs_check_dense_shape(&j->y, job->names[C]));
    XS_TRY(check_vector(job->names[B], j->x.rows, j->x.cols, j->x.type, a, a->cols, a->type));
    return check_vector(job->names[C], j->y.rows, j->y.cols, j->y.type, a, a->rows,
                        j->algebra.result);
}

static xishu_status use_spmspv(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_spmspv_job *j = &job->spmspv;
    if (j->sparse_x)
        return XISHU_OK;
    XS_TRY(xs_use_sparse(operands, &j->a, XS_READS));
    XS_TRY(xs_use_array(operands, xs_span_of(j->mask, j->mask ? j->a.rows : 0, "the mask"), 1,
                        XS_READS));
    XS_TRY(xs_use_dense(operands, &j->x, job->names[B], XS_READS));
    return xs_use_dense(operands, &j->y, job->names[C], XS_WRITES);
}

static struct xs_outline outline_spmspv(const struct xs_job *job)
{
    const struct xs_spmspv_job *j = &job->spmspv;
    return (struct xs_outline){j->a.type, job->names[A],    &j->a,
                               NULL,      (double)j->a.nnz, .threads = j->threads};
}

const struct xs_rules xs_spmspv_rules = {"SpMSpV", check_spmspv, use_spmspv, outline_spmspv};
