#include "xishu/spmm.h"

#include <string.h>

#include "api/matrix_spmm.h"
#include "api/status.h"
#include "formats/number.h"
#include "ops/matrix/matrix.h"
#include "ops/spmm/spmm.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

static const char *const names[] = {"a", "b", "c"};

static xishu_status convert_scalar(double x, aclDataType type, const char *name,
                                   union xs_scalar *out)
{
    const xishu_status status = xs_store_number((struct xs_number){x, 0}, out, type);
    if (status != XISHU_OK)
        xs_prefix_message("%s", name);
    return status;
}

/* Points the job at the plan that the matrix keeps for it, making that first if need be. */
static xishu_status find_plan(const xishu_matrix *a, struct xs_spmm_job *job)
{
    if (a->no_plans)
        return XISHU_OK;
    struct xs_spmm_job typical = *job;
    const uint64_t kind = (uint64_t)xs_spmm_typical_job(&typical);
    const struct xs_cache_key key = {names,
                                     kind << 32 | (uint64_t)a->view.type << 1 | a->view.transposed};
    job->buffer = xs_plan_cache_find(xs_matrix_plans(a), key);
    if (job->buffer)
        return XISHU_OK;

    typical.buffer = job->buffer = xs_alloc(xs_spmm_buffer_bytes(&job->a), 1);
    const xishu_status status = job->buffer ? xs_spmm_preprocess(&typical) : XISHU_ERROR_MEMORY;
    if (status != XISHU_OK) {
        xs_free(job->buffer);
        return status;
    }
    job->buffer = xs_plan_cache_add(xs_matrix_plans(a), key, job->buffer);
    return job->buffer ? XISHU_OK : XISHU_ERROR_MEMORY;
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
    XS_TRY(convert_scalar(alpha, xs_types[job->a.type].sum, "alpha", &job->scaling.alpha));
    XS_TRY(convert_scalar(beta, xs_types[job->a.type].sum, "beta", &job->scaling.beta));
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
