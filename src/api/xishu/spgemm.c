#include "xishu/spgemm.h"
#include "api/status.h"
#include "core/matrix.h"
#include "core/plans.h"
#include "core/rules.h"
#include "core/submit.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

static const char *const names[] = {"a", "b"};

struct pattern_id {
    uint64_t token;
    bool transposed;
};

struct xishu_spgemm_plan {
    struct xs_job job; /* With its plan. Each use gives it the operands afresh. */
    struct pattern_id a, b;
    int64_t nnz;

    /* These hold a pattern and no values: the mask's, and the first result's, for the others. */
    xishu_matrix *mask;
    xishu_matrix *_Atomic result;
};

static xishu_status make_job(const xishu_matrix *a, const xishu_matrix *b,
                             const xishu_spgemm_options *options, struct xs_job *job)
{
    static const xishu_spgemm_options defaults;
    options = options ? options : &defaults;
    XS_TRY(xs_check_not_null(a, "a"));
    XS_TRY(xs_check_not_null(b, "b"));
    XS_TRY(xs_check_flags(options->flags,
                          XISHU_COMPLEMENT_MASK | XISHU_CONJUGATE_LEFT | XISHU_CONJUGATE_RIGHT |
                              XISHU_KEEP_SMALLEST | XISHU_APPLY_THRESHOLD,
                          options->mask != NULL));
    XS_TRY(xs_check_reserved(options->reserved, COUNT_OF(options->reserved)));
    struct xs_spgemm_job *j = &job->spgemm;
    xs_begin_job(job, XS_SPGEMM, names);
    *j = (struct xs_spgemm_job){xs_matrix_operand(a),
                                xs_matrix_operand(b),
                                .has_mask = options->mask != NULL,
                                .top_k = options->top_k,
                                .threshold = options->threshold,
                                .flags = options->flags,
                                .threads = xs_threads()};
    if (options->mask)
        j->mask = options->mask->view;
    return xs_algebra_of(&options->semiring, a->view.type, &j->algebra);
}

/* A step that makes only values puts them over `pattern`. */
static xishu_status multiply(struct xs_job job, enum xs_spgemm_step step,
                             const xishu_matrix *pattern, xishu_matrix **out)
{
    struct xs_sparse made;
    job.spgemm.step = step;
    job.spgemm.made = &made;
    XS_TRY(xs_run(&job));
    if (step == XS_WHOLE_PRODUCT)
        return xs_matrix_adopt(&made, out);
    return xs_matrix_adopt_values(pattern, made.values, job.spgemm.algebra.result, true, out);
}

xishu_status xishu_spgemm(const xishu_matrix *a, const xishu_matrix *b,
                          const xishu_spgemm_options *options, xishu_matrix **out)
{
    struct xs_job job;
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    const xishu_status status = make_job(a, b, options, &job);
    return XISHU_RESULT(status == XISHU_OK ? multiply(job, XS_WHOLE_PRODUCT, NULL, out) : status);
}

xishu_status xishu_spgemm_sampled(const xishu_matrix *a, const xishu_matrix *b,
                                  const xishu_spgemm_options *options, xishu_matrix **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    REQUIRE(XISHU_RESULT, options);
    struct xs_job job;
    const xishu_status status = make_job(a, b, options, &job);
    return XISHU_RESULT(status == XISHU_OK ? multiply(job, XS_SAMPLES, options->mask, out)
                                           : status);
}

/* ---- Plans ---- */

static struct pattern_id id_of(const xishu_matrix *matrix)
{
    return (struct pattern_id){matrix->pattern->token, matrix->view.transposed};
}

static xishu_status keep_pattern(const xishu_matrix *matrix, xishu_matrix **out)
{
    return xs_matrix_adopt_values(matrix, NULL, matrix->view.type, true, out);
}

static xishu_status make_plan(const xishu_matrix *a, const xishu_matrix *b,
                              const xishu_spgemm_options *options, xishu_spgemm_plan *plan)
{
    struct xs_job *job = &plan->job;
    struct xs_sparse counted = {0};
    XS_TRY(make_job(a, b, options, job));
    XS_TRY(xs_check(job));
    if (job->spgemm.flags & XISHU_APPLY_THRESHOLD)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "a plan cannot count what a threshold will keep");
    plan->a = id_of(a);
    plan->b = id_of(b);
    if (options && options->mask) {
        XS_TRY(keep_pattern(options->mask, &plan->mask));
        job->spgemm.mask = plan->mask->view;
    }
    job->spgemm.made = &counted;
    const xishu_status status = xs_make_plan(xs_backend_of(job), job, XS_KEPT, &job->plans.given);
    job->spgemm.made = NULL;
    plan->nnz = counted.nnz;
    return status;
}

xishu_status xishu_spgemm_plan_create(const xishu_matrix *a, const xishu_matrix *b,
                                      const xishu_spgemm_options *options, xishu_spgemm_plan **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = xs_alloc_zeroed(1, sizeof **out);
    const xishu_status status = *out ? make_plan(a, b, options, *out) : XISHU_ERROR_MEMORY;
    if (status != XISHU_OK) {
        xishu_spgemm_plan_free(*out);
        *out = NULL;
    }
    return XISHU_RESULT(status);
}

int64_t xishu_spgemm_plan_nnz(const xishu_spgemm_plan *plan)
{
    return plan ? plan->nnz : 0;
}

static xishu_status check_operand(const xishu_matrix *matrix, struct pattern_id planned,
                                  aclDataType type, const char *name)
{
    XS_TRY(xs_check_not_null(matrix, name));
    if (id_of(matrix).token != planned.token || id_of(matrix).transposed != planned.transposed)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s does not share the pattern of the plan's; make it from that one with "
                       "xishu_matrix_with_values",
                       name);
    if (matrix->view.type != type)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, but the plan is for %s", name,
                       xs_type_name(matrix->view.type), xs_type_name(type));
    return XISHU_OK;
}

/* The first result, whose pattern the plan then keeps. */
static xishu_status multiply_first(xishu_spgemm_plan *plan, struct xs_job *job, xishu_matrix **out)
{
    xishu_matrix *pattern, *none = NULL;
    XS_TRY(multiply(*job, XS_WHOLE_PRODUCT, NULL, out));
    const xishu_status status = keep_pattern(*out, &pattern);
    if (status != XISHU_OK) {
        xs_matrix_free(*out);
        *out = NULL;
    } else if (!atomic_compare_exchange_strong(&plan->result, &none, pattern)) {
        xs_matrix_free(pattern);
    }
    return status;
}

static xishu_status multiply_planned(xishu_spgemm_plan *plan, const xishu_matrix *a,
                                     const xishu_matrix *b, xishu_matrix **out)
{
    struct xs_job job = plan->job;
    struct xs_spgemm_job *j = &job.spgemm;
    XS_TRY(check_operand(a, plan->a, j->algebra.operand, "a"));
    XS_TRY(check_operand(b, plan->b, j->algebra.operand, "b"));
    j->a = xs_matrix_operand(a);
    j->b = xs_matrix_operand(b);
    j->threads = xs_threads();
    if (j->top_k || xs_has_plain_mask(j))
        return multiply(job, XS_WHOLE_PRODUCT, NULL, out);

    const xishu_matrix *earlier = plan->result;
    if (!earlier)
        return multiply_first(plan, &job, out);
    j->c = earlier->view;
    return multiply(job, XS_VALUES_ONLY, earlier, out);
}

xishu_status xishu_spgemm_planned(const xishu_spgemm_plan *plan, const xishu_matrix *a,
                                  const xishu_matrix *b, xishu_matrix **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    REQUIRE(XISHU_RESULT, plan);
    return XISHU_RESULT(multiply_planned((xishu_spgemm_plan *)plan, a, b, out));
}

void xishu_spgemm_plan_free(xishu_spgemm_plan *plan)
{
    if (plan) {
        xs_backend_of(&plan->job)->release(plan->job.plans.given.memory);
        xs_matrix_free(plan->mask);
        xs_matrix_free(plan->result);
        xs_free(plan);
    }
}
