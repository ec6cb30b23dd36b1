#include "xishu/spmspv.h"

#include "api/status.h"
#include "core/matrix.h"
#include "core/rules.h"
#include "core/submit.h"
#include "runtime/settings.h"

static xishu_status make_job(const xishu_matrix *a, const xishu_vector_options *options,
                             struct xs_job *job)
{
    static const char *const names[] = {"a", "x", "y"};
    static const xishu_vector_options defaults;
    struct xs_spmspv_job *j = &job->spmspv;
    options = options ? options : &defaults;
    xs_begin_job(job, XS_SPMSPV, names);
    *j = (struct xs_spmspv_job){xs_matrix_operand(a), .mask = options->mask,
                                .flags = options->flags, .threads = xs_threads()};
    j->a.constant = a->values->arrays[0] != NULL;
    j->layouts = xs_home_of(a, &j->a);
    XS_TRY(xs_check_flags(options->flags,
                          XISHU_COMPLEMENT_MASK | XISHU_CONJUGATE_LEFT | XISHU_CONJUGATE_RIGHT,
                          options->mask != NULL));
    XS_TRY(xs_check_reserved(options->reserved, COUNT_OF(options->reserved)));
    return xs_algebra_of(&options->semiring, a->view.type, &j->algebra);
}

static xishu_status multiply_sparse(const xishu_matrix *a, const struct xs_sparse *x,
                                    const xishu_vector_options *options, xishu_matrix **out)
{
    struct xs_job job;
    struct xs_sparse y;
    XS_TRY(make_job(a, options, &job));
    job.spmspv.sparse_x = x;
    job.spmspv.made = &y;
    XS_TRY(xs_run(&job));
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
    struct xs_job job;
    XS_TRY(make_job(a, options, &job));
    job.spmspv.x = *x;
    job.spmspv.y = *y;
    return xs_run(&job);
}

xishu_status xishu_semiring_spmv(const xishu_matrix *a, const xishu_dense *x,
                                 const xishu_vector_options *options, const xishu_dense *y)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, x);
    REQUIRE(XISHU_RESULT, y);
    return XISHU_RESULT(multiply_dense(a, x, options, y));
}
