#include "xishu/spmv.h"

#include "api/status.h"
#include "formats/number.h"
#include "core/matrix.h"
#include "cpu/spmv/spmv.h"
#include "runtime/settings.h"

static const char *const names[] = {"a", "x", "y"};

static xishu_status write_plan(void *job, void *block)
{
    ((struct xs_spmv_job *)job)->buffer = block;
    return xs_spmv_preprocess(job);
}

/* Points the job at the plan that the matrix keeps for it, making that first if need be. */
static xishu_status find_plan(const xishu_matrix *a, struct xs_spmv_job *job)
{
    const struct xs_cache_key key = {names, (uint64_t)a->view.type << 1 | a->view.transposed};
    job->buffer = xs_plan_cache_find(xs_matrix_plans(a), key);
    if (job->buffer)
        return XISHU_OK;
    return xs_plan_cache_make(xs_matrix_plans(a), key, xs_spmv_buffer_bytes(&job->a), write_plan,
                              job, &job->buffer);
}

static xishu_status multiply(double alpha, const xishu_matrix *a, const xishu_dense *x, double beta,
                             const xishu_dense *y)
{
    struct xs_spmv_job job = {.a = a->view,
                              .x = *x,
                              .y = *y,
                              .checked = true,
                              .key = xs_matrix_plan_key(a),
                              .threads = xs_threads()};
    XS_TRY(xs_check_dense_shape(x, "x"));
    XS_TRY(xs_check_dense_shape(y, "y"));
    XS_TRY(xs_check_spmv_shapes(&job, names));
    XS_TRY(xs_check_spmv_data(&job, names));
    XS_TRY(xs_convert_scalar(alpha, xs_types[job.a.type].sum, "alpha", &job.scaling.alpha));
    XS_TRY(xs_convert_scalar(beta, xs_types[job.a.type].sum, "beta", &job.scaling.beta));
    if (!a->no_plans)
        XS_TRY(find_plan(a, &job));
    return xs_spmv(&job);
}

xishu_status xishu_spmv(double alpha, const xishu_matrix *a, const xishu_dense *x, double beta,
                        const xishu_dense *y)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, x);
    REQUIRE(XISHU_RESULT, y);
    return XISHU_RESULT(multiply(alpha, a, x, beta, y));
}
