#include "xishu/spmm.h"

#include <string.h>

#include "api/xishu/spmm.h"
#include "api/status.h"
#include "formats/number.h"
#include "cpu/spmm/bsr_spmm.h"
#include "core/matrix.h"
#include "cpu/spmm/spmm.h"
#include "runtime/settings.h"

static const char *const names[] = {"a", "b", "c"};

static xishu_status write_plan(void *job, void *block)
{
    ((struct xs_spmm_job *)job)->buffer = block;
    return xs_spmm_preprocess(job);
}

/* Points the job at the plan that the matrix keeps for it, making that first if need be. */
static xishu_status find_plan(const xishu_matrix *a, struct xs_spmm_job *job)
{
    if (a->no_plans || xs_bsr_spmm_takes(job))
        return XISHU_OK;
    struct xs_spmm_job typical = *job;
    const uint64_t kind = (uint64_t)xs_spmm_typical_job(&typical);
    const struct xs_cache_key key = {names,
                                     kind << 32 | (uint64_t)a->view.type << 1 | a->view.transposed};
    job->buffer = xs_plan_cache_find(xs_matrix_plans(a), key);
    if (job->buffer)
        return XISHU_OK;
    return xs_plan_cache_make(xs_matrix_plans(a), key, xs_spmm_buffer_bytes(&job->a), write_plan,
                              &typical, &job->buffer);
}

static xishu_status make_job(double alpha, const xishu_matrix *a, const xishu_dense *b, double beta,
                             const xishu_dense *c, struct xs_spmm_job *job)
{
    *job = (struct xs_spmm_job){
        .a = a->view, .b = *b, .c = *c, .key = xs_matrix_plan_key(a), .threads = xs_threads()};
    XS_TRY(xs_check_dense_shape(b, "b"));
    XS_TRY(xs_check_dense_shape(c, "c"));
    XS_TRY(xs_check_spmm_shapes(job, names));
    XS_TRY(xs_check_spmm_data(job, names));
    XS_TRY(xs_convert_scalar(alpha, xs_types[job->a.type].sum, "alpha", &job->scaling.alpha));
    XS_TRY(xs_convert_scalar(beta, xs_types[job->a.type].sum, "beta", &job->scaling.beta));
    return xs_dense_is_empty(c) ? XISHU_OK : find_plan(a, job);
}

xishu_status xs_matrix_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b, double beta,
                            const xishu_dense *c)
{
    struct xs_spmm_job job;
    XS_TRY(make_job(alpha, a, b, beta, c, &job));
    return xs_dense_is_empty(c) ? XISHU_OK : xs_spmm(&job);
}

static xishu_status explain(const xishu_matrix *a, const xishu_dense *b, const xishu_dense *c,
                            char *text, size_t size)
{
    struct xs_spmm_job job;
    char whole[XISHU_EXPLANATION_SIZE];
    XS_TRY(make_job(1, a, b, 0, c, &job));
    const size_t length = xs_spmm_explain(&job, whole, sizeof whole);
    if (length >= size || length >= sizeof whole)
        return XS_FAIL(XISHU_ERROR_VALUE, "size is %zu, but the text takes %zu bytes", size,
                       length + 1);
    memcpy(text, whole, length + 1);
    return XISHU_OK;
}

xishu_status xishu_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b, double beta,
                        const xishu_dense *c)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, c);
    return XISHU_RESULT(xs_matrix_spmm(alpha, a, b, beta, c));
}

xishu_status xishu_spmm_explain(const xishu_matrix *a, const xishu_dense *b, const xishu_dense *c,
                                char *text, size_t size)
{
    REQUIRE(XISHU_RESULT, a);
    REQUIRE(XISHU_RESULT, b);
    REQUIRE(XISHU_RESULT, c);
    REQUIRE(XISHU_RESULT, text);
    return XISHU_RESULT(explain(a, b, c, text, size));
}
