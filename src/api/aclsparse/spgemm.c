#include "aclsparse/spgemm.h"

#include "api/aclsparse/context.h"
#include "core/rules.h"
#include "core/strict.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

/* The arguments that the three phases have in common. */
struct arguments {
    aclsparseHandle_t handle;
    aclsparseOperation_t op_a, op_b;
    const void *alpha;
    aclsparseConstSpMatDescr_t a, b;
    const void *beta;
    aclsparseSpMatDescr_t c;
    aclDataType compute_type;
    aclsparseSpGEMMAlg_t alg;
    aclsparseSpGEMMDescr_t descr;
};

/* The record of what Compute wrote, and for which operands. */
struct aclsparseSpGEMMDescr {
    struct xs_plan_source plans; /* It has no memory until Compute. */
    uint64_t a_pattern, b_pattern;
    bool a_transposed, b_transposed;
    int64_t nnz;
    const void *buffer1; /* WorkEstimation's, which only XISHU_STRICT asks for. */
};

/* Everything but the pointers to data, which a query for a size does not need. */
static xishu_status make_job(const char *function, const struct arguments *args, struct xs_job *job)
{
    static const char *const names[] = {"op(matA)", "op(matB)", "matC"};
    struct xs_spgemm_job *j = &job->spgemm;
    XS_TRY(xs_begin_acl_job(job, XS_SPGEMM, names, function));
    *j = (struct xs_spgemm_job){.step = XS_INTO_C, .threads = xs_threads()};
    XS_TRY(xs_take_sparse(args->a, "matA", args->op_a, "opA", &j->a));
    XS_TRY(xs_take_sparse(args->b, "matB", args->op_b, "opB", &j->b));
    XS_TRY(xs_check_not_null(args->c, "matC"));
    XS_TRY(xs_check_not_null(args->descr, "descr"));
    XS_TRY(xs_check_alg((int)args->alg, ACL_SPARSE_SPGEMM_DEFAULT, "aclsparseSpGEMMAlg_t"));
    if (args->c == args->a || args->c == args->b)
        return XS_FAIL(XISHU_ERROR_VALUE, "matC is also an operand");
    j->c = args->c->view;
    j->flags = (args->op_a == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE ? XISHU_CONJUGATE_LEFT : 0) |
               (args->op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE ? XISHU_CONJUGATE_RIGHT : 0);
    XS_TRY(xs_check_unbatched(j->a.batch.count, "matA"));
    XS_TRY(xs_check_unbatched(j->b.batch.count, "matB"));
    XS_TRY(xs_check_unbatched(j->c.batch.count, "matC"));
    XS_TRY(xs_algebra_of(NULL, j->a.type, &j->algebra));
    XS_TRY(xs_check_shapes(job));
    return xs_check_compute_type(args->compute_type, j->a.type, "matA");
}

static xishu_status check_size(size_t size, int64_t needed, const char *name)
{
    if (size >= (size_t)needed)
        return XISHU_OK;
    return XS_FAIL(XS_ERROR_SHORT_BUFFER, "%s is %zu, but %" PRId64 " bytes are needed", name, size,
                   needed);
}

static xishu_status estimate(const struct arguments *args, size_t *size, const void *buffer)
{
    struct xs_job job;
    XS_TRY(make_job(NULL, args, &job));
    if (!buffer)
        return xs_give_unused_buffer_size(size);
    XS_TRY(check_size(*size, XS_UNUSED_BUFFER_BYTES, "bufferSize1"));
    XS_TRY(xs_take_unused_buffer(buffer, "buffer1", &job));
    args->descr->buffer1 = buffer;
    return XISHU_OK;
}

/* A NULL buffer makes WorkEstimation a query, so a missing one only shows in the next phase. */
static xishu_status check_estimated(const struct aclsparseSpGEMMDescr *descr)
{
    if (!descr->buffer1)
        return XS_STRICT_FAIL(
            XISHU_ERROR_VALUE,
            "descr has no buffer1; give one to aclsparseSpGEMMWorkEstimation first");
    return xs_strict_on_device(xs_span_of(descr->buffer1, XS_UNUSED_BUFFER_BYTES, "buffer1"));
}

static xishu_status compute(const struct arguments *args, size_t *size, void *buffer)
{
    struct xs_job job;
    struct xs_spgemm_job *j = &job.spgemm;
    int64_t needed;
    XS_TRY(make_job(NULL, args, &job));
    XS_TRY(xs_buffer_bytes(xs_device(), &job, &needed));
    if (!buffer) {
        *size = (size_t)needed;
        return XISHU_OK;
    }
    XS_TRY(check_size(*size, needed, "bufferSize2"));
    if (xs_strict())
        XS_TRY(check_estimated(args->descr));

    struct xs_sparse counted = {0};
    j->made = &counted;
    job.plans.buffer = xs_span_of(buffer, needed, "buffer2");
    XS_TRY(xs_check_data(&job, true));
    job.plans.given = xs_new_buffer_plan(xs_device(), &job);
    job.plans.if_missing = "buffer2 no longer holds what aclsparseSpGEMMCompute wrote to it";
    XS_TRY(xs_submit(&job, args->handle->stream, XS_PLAN_ONLY | XS_AND_WAIT));
    if (!j->c.outer.wide && counted.nnz + j->c.outer.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the product has %" PRId64 " entries, so matC needs 64-bit offsets",
                       counted.nnz);

    *args->descr = (struct aclsparseSpGEMMDescr){
        job.plans,           args->a->plans.pattern, args->b->plans.pattern,
        j->a.transposed,     j->b.transposed,        counted.nnz,
        args->descr->buffer1};
    xs_expect_entries(args->c, counted.nnz);
    return XISHU_OK;
}

static xishu_status copy(const char *function, const struct arguments *args)
{
    const struct aclsparseSpGEMMDescr *descr = args->descr;
    struct xs_job job;
    const struct xs_spgemm_job *j = &job.spgemm;
    XS_TRY(make_job(function, args, &job));
    if (!descr->plans.given.memory || descr->a_pattern != args->a->plans.pattern ||
        descr->b_pattern != args->b->plans.pattern || descr->a_transposed != j->a.transposed ||
        descr->b_transposed != j->b.transposed)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "descr holds no plan for these operands; call aclsparseSpGEMMCompute first");
    if (j->c.nnz != descr->nnz)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "matC has %" PRId64 " entries, but the product has %" PRId64, j->c.nnz,
                       descr->nnz);

    job.plans = descr->plans;
    XS_TRY(xs_check_data(&job, false));
    XS_TRY(xs_take_scalars(args->handle, args->alpha, args->beta, &job));
    XS_TRY(xs_submit(&job, args->handle->stream, XS_RUN));

    /* A repeated Copy writes the same pattern, so the plans of products that use C still hold. */
    if (args->c->product != descr->plans.given.stamp)
        xs_retire_plans(args->c);
    xs_retire_values(&args->c->plans);
    args->c->product = descr->plans.given.stamp;
    return XISHU_OK;
}

aclsparseStatus_t aclsparseSpGEMMCreateDescr(aclsparseSpGEMMDescr_t *descr)
{
    REQUIRE(SPARSE_RESULT, descr);
    *descr = xs_alloc_zeroed(1, sizeof **descr);
    return SPARSE_RESULT(*descr ? XISHU_OK : XISHU_ERROR_MEMORY);
}

aclsparseStatus_t aclsparseSpGEMMDestroyDescr(aclsparseSpGEMMDescr_t descr)
{
    xs_free(descr);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpGEMMWorkEstimation(
    aclsparseHandle_t handle, aclsparseOperation_t opA, aclsparseOperation_t opB, const void *alpha,
    aclsparseConstSpMatDescr_t matA, aclsparseConstSpMatDescr_t matB, const void *beta,
    aclsparseSpMatDescr_t matC, aclDataType computeType, aclsparseSpGEMMAlg_t alg,
    aclsparseSpGEMMDescr_t descr, size_t *bufferSize1, void *buffer1)
{
    if (!buffer1)
        GIVE(bufferSize1, 0);
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, bufferSize1);
    const struct arguments args = {handle, opA,  opB,         alpha, matA, matB,
                                   beta,   matC, computeType, alg,   descr};
    return SPARSE_RESULT(estimate(&args, bufferSize1, buffer1));
}

aclsparseStatus_t aclsparseSpGEMMCompute(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                         aclsparseOperation_t opB, const void *alpha,
                                         aclsparseConstSpMatDescr_t matA,
                                         aclsparseConstSpMatDescr_t matB, const void *beta,
                                         aclsparseSpMatDescr_t matC, aclDataType computeType,
                                         aclsparseSpGEMMAlg_t alg, aclsparseSpGEMMDescr_t descr,
                                         size_t *bufferSize2, void *buffer2)
{
    if (!buffer2)
        GIVE(bufferSize2, 0);
    REQUIRE_HANDLE(handle);
    REQUIRE(SPARSE_RESULT, bufferSize2);
    const struct arguments args = {handle, opA,  opB,         alpha, matA, matB,
                                   beta,   matC, computeType, alg,   descr};
    return SPARSE_RESULT(compute(&args, bufferSize2, buffer2));
}

aclsparseStatus_t aclsparseSpGEMMCopy(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                      aclsparseOperation_t opB, const void *alpha,
                                      aclsparseConstSpMatDescr_t matA,
                                      aclsparseConstSpMatDescr_t matB, const void *beta,
                                      aclsparseSpMatDescr_t matC, aclDataType computeType,
                                      aclsparseSpGEMMAlg_t alg, aclsparseSpGEMMDescr_t descr)
{
    REQUIRE_HANDLE(handle);
    const struct arguments args = {handle, opA,  opB,         alpha, matA, matB,
                                   beta,   matC, computeType, alg,   descr};
    return SPARSE_RESULT(copy(__func__, &args));
}
