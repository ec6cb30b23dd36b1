#include "api/status.h"
#include "core/matrix.h"
#include "cpu/spgemm/spmspv/spmspv.h"
#include "runtime/settings.h"
#include "xishu/spmspv.h"

static xishu_status make_job(const xishu_matrix *a, const xishu_vector_options *options,
                             struct xs_vector_job *job)
{
    static const xishu_vector_options defaults;
    options = options ? options : &defaults;
    const bool borrowed = !a->values->arrays[0];
    struct xs_plan_cache *plans = borrowed ? &a->pattern->plans : &a->values->plans;
    *job = (struct xs_vector_job){.a = a->view,
                                  .plans = a->no_plans ? NULL : plans,
                                  .values_may_change = borrowed,
                                  .mask = options->mask,
                                  .flags = options->flags,
                                  .threads = xs_threads()};
    XS_TRY(xs_check_flags(options->flags,
                          XISHU_COMPLEMENT_MASK | XISHU_CONJUGATE_LEFT | XISHU_CONJUGATE_RIGHT,
                          options->mask != NULL, options->reserved));
    return xs_algebra_of(&options->semiring, a->view.type, &job->algebra);
}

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

static xishu_status multiply_sparse(const xishu_matrix *a, const struct xs_sparse *x,
                                    const xishu_vector_options *options, xishu_matrix **out)
{
    struct xs_vector_job job;
    struct xs_sparse y;
    XS_TRY(make_job(a, options, &job));
    XS_TRY(check_vector("x", x->rows, x->cols, x->type, &job.a, job.a.cols, job.a.type));
    XS_TRY(xs_spmspv(&job, x, &y));
    return xs_matrix_adopt(&y, out);
}

xishu_status xishu_spmspv(const xishu_matrix *a, const xishu_matrix *x,
                          const xishu_vector_options *options, xishu_matrix **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, x);
    return XISHU_RESULT(multiply_sparse(a, &x->view, options, out));
}

static xishu_status multiply_dense(const xishu_matrix *a, const xishu_dense *x,
                                   const xishu_vector_options *options, const xishu_dense *y)
{
    struct xs_vector_job job;
    XS_TRY(make_job(a, options, &job));
    XS_TRY(xs_check_dense(x, "x", false));
    XS_TRY(xs_check_dense(y, "y", true));
    XS_TRY(check_vector("x", x->rows, x->cols, x->type, &job.a, job.a.cols, job.a.type));
    XS_TRY(check_vector("y", y->rows, y->cols, y->type, &job.a, job.a.rows, job.algebra.result));

    const struct xs_span output = xs_dense_span(y, "y");
    XS_TRY(xs_check_dense_apart(y, "y", x, "x"));
    XS_TRY(xs_check_apart(output, xs_span_of(job.mask, job.mask ? y->rows : 0, "the mask")));
    XS_TRY(xs_check_sparse_arrays(&job.a, &output));
    return xs_semiring_spmv(&job, x, y);
}

xishu_status xishu_semiring_spmv(const xishu_matrix *a, const xishu_dense *x,
                                 const xishu_vector_options *options, const xishu_dense *y)
{
    REQUIRE(XISHU_RESULT, a);
    return XISHU_RESULT(multiply_dense(a, x, options, y));
}
