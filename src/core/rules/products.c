/* The rules of the operators between a sparse matrix and dense operands. */
#include "core/rules/shapes.h"
#include "core/submit.h"

/* The type that a plain sum works in, with a's own values. Outside the aclsparse interface, which
 * takes one type, fp32 values meet fp64 operands as they are. */
static aclDataType working_type(const struct xs_job *job, const struct xs_sparse *a,
                                const xishu_dense *b)
{
    const bool widens = a->type == ACL_FLOAT && b->type == ACL_DOUBLE && !job->on_device;
    return widens && xs_is_plain(a) ? ACL_DOUBLE : a->type;
}

/* For checked shapes, which finding the back end needs. */
static xishu_status check_widening(const struct xs_job *job, aclDataType own, aclDataType working)
{
    if (own == working || !xs_backend_of(job)->accelerator)
        return XISHU_OK;
    return xs_check_same_type(own, job->names[0], working, job->names[1]);
}

/* Of c = a * b, where a's values are taken to be of `type`. */
static xishu_status check_product(const struct xs_sparse *a, aclDataType type, const xishu_dense *b,
                                  const xishu_dense *c, const char *const names[3])
{
    XS_TRY(xs_check_dense_shape(b, names[1]));
    XS_TRY(xs_check_dense_shape(c, names[2]));
    if (b->type != type || c->type != xs_types[type].result)
        return XS_FAIL(XISHU_ERROR_TYPE,
                       "%s is %s and %s is %s, but with %s of %s they must be %s and %s", names[1],
                       xs_type_name(b->type), names[2], xs_type_name(c->type), names[0],
                       xs_type_name(type), xs_type_name(type), xs_type_name(xs_types[type].result));
    if (a->cols != b->rows || a->rows != c->rows || b->cols != c->cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "shapes do not match: %s is %" PRId64 " x %" PRId64 ", %s is %" PRId64
                       " x %" PRId64 " and %s is %" PRId64 " x %" PRId64,
                       names[0], a->rows, a->cols, names[1], b->rows, b->cols, names[2], c->rows,
                       c->cols);
    return XISHU_OK;
}

/* Values for each entry, which move with a's batch. */
static xishu_status use_values(struct xs_operands *operands, const struct xs_sparse *a,
                               const xishu_dense *values, const char *name, enum xs_access access)
{
    XS_TRY(xs_use_members(operands, values, xs_sparse_members(a), a->batch.stride, name, access));
    return xs_use_pattern(operands, a);
}

/* ---- SpMM ---- */

enum { A, B, C, VALUES, WINNERS, ADDEND };

static xishu_status check_winners(const struct xs_spmm_job *j, const char *const *names)
{
    const aclDataType type = j->winners.first.type;
    if (!xs_picks_winners(j->reduction))
        return j->has_winners ? XS_FAIL(XISHU_ERROR_VALUE, "only max and min have winners")
                              : XISHU_OK;
    if (!j->has_winners)
        return XISHU_OK;

    XS_TRY(xs_check_rows(&j->winners.first, names[WINNERS],
                         j->step == XS_GRADIENT_OF_B ? XS_EACH_COLUMN : XS_EACH_ROW, &j->a,
                         names[A]));
    XS_TRY(xs_check_stacks_alike(&j->winners, names[WINNERS], &j->b, names[B]));
    if (type == ACL_INT64 || (type == ACL_INT32 && j->a.nnz <= INT32_MAX))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s; it must be ACL_INT64, or ACL_INT32 if nnz fits",
                   names[WINNERS], xs_type_name(type));
}

xishu_status xs_check_activation(xishu_activation activation)
{
    if ((unsigned)activation <= XISHU_ACTIVATION_GELU)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "activation is %d, which is not a xishu_activation",
                   (int)activation);
}

static xishu_status check_epilogue(const struct xs_spmm_job *j, const char *const *names)
{
    const xishu_dense *addend = &j->addend.first, *c = &j->c.first;
    if (j->step != XS_FORWARD)
        return XS_FAIL(XISHU_ERROR_VALUE, "a gradient takes no addend and no activation");
    XS_TRY(xs_check_activation(j->activation));
    if (j->activation)
        XS_TRY(xs_check_real(c->type, names[C], "activation"));
    if (!j->has_addend)
        return XISHU_OK;

    XS_TRY(xs_check_stack_shape(&j->addend, names[ADDEND]));
    if (addend->type != xs_types[j->b.first.type].sum)
        XS_TRY(xs_check_same_type(addend->type, names[ADDEND], c->type, names[C]));
    if (j->addend.count != 1)
        XS_TRY(xs_check_same_count("heads", j->addend.count, names[ADDEND], j->c.count, names[C]));
    return xs_check_broadcast(addend, names[ADDEND], c);
}

static xishu_status check_spmm(const struct xs_job *job)
{
    const struct xs_spmm_job *j = &job->spmm;
    const char *const *names = job->names;
    if ((unsigned)j->reduction > XISHU_REDUCE_MIN)
        return XS_FAIL(XISHU_ERROR_VALUE, "reduction is %d, which is not a xishu_reduction",
                       (int)j->reduction);
    XS_TRY(xs_check_rows(&j->values, names[VALUES], XS_EACH_ENTRY, &j->a, names[A]));
    if (xs_picks_winners(j->reduction))
        XS_TRY(xs_check_real(j->values.type, names[VALUES], "max or min"));
    const bool is_plain_sum = j->reduction == XISHU_REDUCE_SUM && j->step == XS_FORWARD &&
                              j->c.count == 1 && j->values.cols == 1 && j->values.row_stride == 1;
    XS_TRY(check_product(&j->a,
                         is_plain_sum ? working_type(job, &j->a, &j->b.first) : j->values.type,
                         &j->b.first, &j->c.first, names));
    if (j->b.count != 1 || j->c.count != 1) {
        XS_TRY(xs_check_stack_shape(&j->b, names[B]));
        XS_TRY(xs_check_stacks_alike(&j->c, names[C], &j->b, names[B]));
    }
    if (j->values.cols != 1 || j->step == XS_GRADIENT_OF_VALUES)
        XS_TRY(xs_check_same_count("heads", j->values.cols, names[VALUES], j->b.count, names[B]));
    if (j->has_addend || j->activation)
        XS_TRY(check_epilogue(j, names));
    XS_TRY(check_winners(j, names));
    return check_widening(job, j->values.type, j->b.first.type);
}

static xishu_status use_spmm(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_spmm_job *j = &job->spmm;
    const bool to_values = j->step == XS_GRADIENT_OF_VALUES;
    XS_TRY(use_values(operands, &j->a, &j->values, job->names[VALUES],
                      to_values ? XS_WRITES : XS_READS));
    XS_TRY(xs_use_stack(operands, &j->b, job->names[B], XS_READS));
    XS_TRY(xs_use_stack(operands, &j->c, job->names[C], to_values ? XS_READS : XS_WRITES));
    if (j->has_addend)
        XS_TRY(xs_use_stack(operands, &j->addend, job->names[ADDEND], XS_READS_OR_IS_REPLACED));
    if (!j->has_winners)
        return XISHU_OK;
    return xs_use_stack(operands, &j->winners, job->names[WINNERS],
                        j->step == XS_FORWARD ? XS_WRITES : XS_READS);
}

static struct xs_outline outline_spmm(const struct xs_job *job)
{
    const struct xs_spmm_job *j = &job->spmm;
    const double work =
        (double)(j->a.nnz + j->a.rows) * (double)(j->c.first.cols + 8) * (double)j->c.count;
    return (struct xs_outline){j->values.type, job->names[A], &j->a,
                               &j->scaling,    work,          .threads = j->threads};
}

const struct xs_rules xs_spmm_rules = {"SpMM", check_spmm, use_spmm, outline_spmm};

/* ---- The gradient of SpMM's bias and activation ---- */

enum { Z, GRAD, GRAD_Z, GRAD_BIAS };

static xishu_status check_activation(const struct xs_job *job)
{
    const struct xs_activation_job *j = &job->activation;
    const xishu_dense *const operands[] = {&j->z, &j->grad, &j->grad_z, &j->grad_bias};
    const char *const *names = job->names;
    XS_TRY(xs_check_activation(j->activation));
    for (int i = Z; i < GRAD_BIAS + j->has_grad_bias; i++) {
        const xishu_dense *d = operands[i];
        XS_TRY(xs_check_dense_shape(d, names[i]));
        XS_TRY(xs_check_same_type(d->type, names[i], j->z.type, names[Z]));
        XS_TRY(xs_check_same_count("columns", d->cols, names[i], j->z.cols, names[Z]));
        XS_TRY(i == GRAD_BIAS
                   ? xs_check_same_count("rows", d->rows, names[i], 1, "a bias")
                   : xs_check_same_count("rows", d->rows, names[i], j->z.rows, names[Z]));
    }
    return xs_check_real(j->z.type, names[Z], "activation");
}

static xishu_status use_activation(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_activation_job *j = &job->activation;
    XS_TRY(xs_use_dense(operands, &j->z, job->names[Z], XS_READS_OR_IS_REPLACED));
    XS_TRY(xs_use_dense(operands, &j->grad, job->names[GRAD], XS_READS_OR_IS_REPLACED));
    XS_TRY(xs_use_dense(operands, &j->grad_z, job->names[GRAD_Z], XS_WRITES));
    if (!j->has_grad_bias)
        return XISHU_OK;
    return xs_use_dense(operands, &j->grad_bias, job->names[GRAD_BIAS], XS_WRITES);
}

static struct xs_outline outline_activation(const struct xs_job *job)
{
    const struct xs_activation_job *j = &job->activation;
    return (struct xs_outline){j->z.type, job->names[Z],
                               .work = (double)j->z.rows * (double)j->z.cols,
                               .threads = j->threads};
}

const struct xs_rules xs_activation_rules = {"an activation", check_activation, use_activation,
                                             outline_activation};

/* ---- SpMV ---- */

enum { X = 1, Y, OUT };

static xishu_status check_spmv(const struct xs_job *job)
{
    const struct xs_spmv_job *j = &job->spmv;
    XS_TRY(check_product(&j->a, working_type(job, &j->a, &j->x), &j->x, &j->y, job->names));
    XS_TRY(xs_check_same_count("columns", j->x.cols, job->names[X], 1, "a vector"));
    return check_widening(job, j->a.type, j->x.type);
}

static xishu_status use_spmv(const struct xs_job *job, struct xs_operands *operands)
{
    XS_TRY(xs_use_sparse(operands, &job->spmv.a, XS_READS));
    XS_TRY(xs_use_dense(operands, &job->spmv.x, job->names[X], XS_READS));
    return xs_use_dense(operands, &job->spmv.y, job->names[Y], XS_WRITES);
}

static struct xs_outline outline_spmv(const struct xs_job *job)
{
    const struct xs_spmv_job *j = &job->spmv;
    return (struct xs_outline){j->a.type,
                               job->names[A],
                               &j->a,
                               &j->scaling,
                               (double)(j->a.nnz + j->a.rows),
                               .threads = j->threads};
}

const struct xs_rules xs_spmv_rules = {"SpMV", check_spmv, use_spmv, outline_spmv};

/* ---- SDDMM ---- */

static xishu_status check_sddmm(const struct xs_job *job)
{
    const struct xs_sddmm_job *j = &job->sddmm;
    const char *const *names = job->names;
    XS_TRY(xs_check_rows(&j->x.first, names[X], XS_EACH_ROW, &j->a, names[A]));
    XS_TRY(xs_check_rows(&j->y.first, names[Y], XS_EACH_COLUMN, &j->a, names[A]));
    XS_TRY(xs_check_rows(&j->out, names[OUT], XS_EACH_ENTRY, &j->a, names[A]));
    XS_TRY(xs_check_stack_shape(&j->x, names[X]));
    XS_TRY(xs_check_stacks_alike(&j->y, names[Y], &j->x, names[X]));
    XS_TRY(xs_check_floating(j->x.first.type, names[X]));
    XS_TRY(xs_check_same_type(j->y.first.type, names[Y], j->x.first.type, names[X]));
    XS_TRY(xs_check_same_type(j->out.type, names[OUT], j->x.first.type, names[X]));
    if (j->a.batch.count <= 1)
        return xs_check_same_count("heads", j->out.cols, names[OUT], j->x.count, names[X]);
    if (j->a.batch.stride >= j->a.nnz)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "%s has %" PRId64 " values and a batch stride of %" PRId64
                   ", so it overlaps itself",
                   names[A], j->a.nnz, j->a.batch.stride);
}

static xishu_status use_sddmm(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_sddmm_job *j = &job->sddmm;
    XS_TRY(xs_use_stack(operands, &j->x, job->names[X], XS_READS));
    XS_TRY(xs_use_stack(operands, &j->y, job->names[Y], XS_READS));
    return use_values(operands, &j->a, &j->out, job->names[OUT], XS_WRITES);
}

static struct xs_outline outline_sddmm(const struct xs_job *job)
{
    const struct xs_sddmm_job *j = &job->sddmm;
    const double work = (double)(j->a.nnz + j->a.rows + j->a.cols) * (double)j->x.count *
                        (double)(j->x.first.cols + 8);
    return (struct xs_outline){j->out.type, job->names[X], &j->a,
                               &j->scaling, work,          .threads = j->threads};
}

const struct xs_rules xs_sddmm_rules = {"SDDMM", check_sddmm, use_sddmm, outline_sddmm};
