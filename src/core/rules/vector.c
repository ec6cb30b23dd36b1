#include "core/rules.h"

enum { X, Y, X_INDICES, X_VALUES, Y_VALUES };

static xishu_status check_vector(const struct xs_job *job)
{
    const struct xs_vector_job *j = &job->vector;
    XS_TRY(xs_check_same_type(j->x.type, job->names[X], j->y.type, job->names[Y]));
    if (j->x.size > j->y.size)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s has size %" PRId64 ", more than %s's %" PRId64,
                       job->names[X], j->x.size, job->names[Y], j->y.size);
    return j->step >= XS_AXPBY ? xs_check_floating(j->y.type, job->names[Y]) : XISHU_OK;
}

static xishu_status use_vector(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_vector_job *j = &job->vector;
    const struct xs_sparse_vector *x = &j->x;
    const struct xs_type *type = &xs_types[x->type], *sum = &xs_types[type->sum];
    XS_TRY(xs_use_array(
        operands, xs_values_span(j->y.values, j->y.size, x->type, job->names[Y_VALUES]),
        type->alignment, j->step == XS_SCATTER || j->step == XS_AXPBY ? XS_WRITES : XS_READS));
    XS_TRY(xs_use_array(operands, xs_indices_span(x->indices, x->nnz, job->names[X_INDICES]),
                        xs_index_size(x->indices.wide), XS_READS));
    XS_TRY(xs_use_array(operands, xs_values_span(x->values, x->nnz, x->type, job->names[X_VALUES]),
                        type->alignment, j->step == XS_GATHER ? XS_WRITES : XS_READS));
    if (j->step != XS_DOT)
        return XISHU_OK;
    operands->strict = false; /* The result may be the host's. */
    return xs_use_array(operands, xs_span_of(j->result, sum->size, "result"), sum->alignment,
                        XS_WRITES);
}

static struct xs_outline outline_vector(const struct xs_job *job)
{
    const struct xs_vector_job *j = &job->vector;
    const int64_t work = 4 * j->x.nnz + (j->step == XS_AXPBY ? j->y.size : 0);
    return (struct xs_outline){j->y.type,   job->names[Y], NULL,
                               &j->scaling, (double)work,  .threads = j->threads};
}

const struct xs_rules xs_vector_rules = {"this operator", check_vector, use_vector, outline_vector};
