#include "xishu/vector.h"

#include "api/status.h"
#include "core/checks.h"
#include "core/submit.h"
#include "formats/number.h"
#include "runtime/settings.h"

static xishu_status check_column(const xishu_dense *d, const char *name)
{
    XS_TRY(xs_check_not_null(d, name));
    XS_TRY(xs_check_dense_shape(d, name));
    if (d->cols == 1 && (d->rows <= 1 || d->row_stride == 1))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "%s is %" PRId64 " x %" PRId64 " with a stride of %" PRId64
                   "; it must be one contiguous column",
                   name, d->rows, d->cols, d->row_stride);
}

static xishu_status take_scalar(const double parts[2], aclDataType type, const char *name,
                                union xs_scalar *out)
{
    XS_TRY(xs_check_not_null(parts, name));
    return xs_about(name, xs_store_number((struct xs_number){parts[0], parts[1]}, out, type));
}

static xishu_status run(enum xs_vector_step step, const xishu_dense *y, const xishu_dense *indices,
                        const xishu_dense *values, const double *alpha, const double *beta,
                        const xishu_dense *result)
{
    static const char *const names[] = {"values", "y", "indices", "values", "y"};
    struct xs_job job;
    XS_TRY(xs_check_environment());
    XS_TRY(check_column(y, "y"));
    XS_TRY(check_column(indices, "indices"));
    XS_TRY(check_column(values, "values"));
    XS_TRY(xs_check_index_type(indices->type, "indices"));
    XS_TRY(xs_check_same_count("rows", values->rows, "values", indices->rows, "indices"));
    xs_begin_job(&job, XS_VECTOR, names);
    job.vector = (struct xs_vector_job){{y->rows,
                                         values->rows,
                                         {indices->data, indices->type == ACL_INT64, 0},
                                         values->data,
                                         values->type},
                                        {y->rows, y->data, y->type},
                                        step,
                                        .threads = xs_threads()};
    XS_TRY(xs_check_shapes(&job));

    const aclDataType sum = xs_types[y->type].sum;
    if (step == XS_AXPBY) {
        XS_TRY(take_scalar(alpha, sum, "alpha", &job.vector.scaling.alpha));
        XS_TRY(take_scalar(beta, sum, "beta", &job.vector.scaling.beta));
    } else if (step == XS_DOT) {
        XS_TRY(check_column(result, "result"));
        XS_TRY(xs_check_same_count("rows", result->rows, "result", 1, "a sum"));
        XS_TRY(xs_check_same_type(result->type, "result", sum, "the sum"));
        job.vector.result = result->data;
    }
    XS_TRY(xs_check_data(&job, false));
    return xs_run_unchecked(&job);
}

xishu_status xishu_gather(const xishu_dense *y, const xishu_dense *indices,
                          const xishu_dense *values)
{
    return XISHU_RESULT(run(XS_GATHER, y, indices, values, NULL, NULL, NULL));
}

xishu_status xishu_scatter(const xishu_dense *y, const xishu_dense *indices,
                           const xishu_dense *values)
{
    return XISHU_RESULT(run(XS_SCATTER, y, indices, values, NULL, NULL, NULL));
}

xishu_status xishu_axpby(const xishu_dense *y, const xishu_dense *indices,
                         const xishu_dense *values, const double alpha[2], const double beta[2])
{
    return XISHU_RESULT(run(XS_AXPBY, y, indices, values, alpha, beta, NULL));
}

xishu_status xishu_spvv(const xishu_dense *y, const xishu_dense *indices, const xishu_dense *values,
                        const xishu_dense *result)
{
    return XISHU_RESULT(run(XS_DOT, y, indices, values, NULL, NULL, result));
}
