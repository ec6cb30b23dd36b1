#include "aclsparse/spgemm.h"

#include <string.h>

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "cpu/common/scalars.h"
#include "cpu/spgemm/spgemm.h"
#include "runtime/memory.h"
#include "runtime/plan_buffer.h"
#include "runtime/token.h"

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

/* What Compute writes to the caller's buffer. */
struct plan {
    uint64_t stamp;
    int64_t offsets[]; /* And then the stamp again. */
};

struct aclsparseSpGEMMDescr {
    void *buffer; /* NULL until Compute. */
    uint64_t stamp, a_pattern, b_pattern;
    bool a_transposed, b_transposed;
    struct xs_spgemm_sizes sizes;
};

struct call {
    struct xs_spgemm_job job;
    struct aclsparseSpGEMMDescr descr;
    struct xs_sparse c;
    struct xs_scalar_argument alpha, beta;
};

static const char *const names[] = {"op(matA)", "op(matB)"};

static xishu_status take_operand(aclsparseConstSpMatDescr_t descr, aclsparseOperation_t op,
                                 const char *name, const char *op_name, struct xs_sparse *out)
{
    XS_TRY(xs_check_not_null(descr, name));
    XS_TRY(xs_check_operation(op, op_name));
    *out = op == ACL_SPARSE_OP_NON_TRANSPOSE ? descr->view : xs_sparse_transposed(descr->view);
    return xs_check_unbatched(descr->batch.count, name);
}

static xishu_status check_result(const struct arguments *args, const struct xs_spgemm_job *job)
{
    const struct xs_sparse *c = &args->c->view;
    if (c->format != XISHU_FORMAT_CSR)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "matC is %s, not CSR", xs_format_name(c->format));
    if (args->c == args->a || args->c == args->b)
        return XS_FAIL(XISHU_ERROR_VALUE, "matC is also an operand");
    if (c->rows != job->a.rows || c->cols != job->b.cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "matC is %" PRId64 " x %" PRId64 ", but the product is %" PRId64
                       " x %" PRId64,
                       c->rows, c->cols, job->a.rows, job->b.cols);
    if (c->type != job->algebra.result)
        return XS_FAIL(XISHU_ERROR_TYPE, "matC is %s, but for matA of %s it must be %s",
                       xs_type_name(c->type), xs_type_name(job->a.type),
                       xs_type_name(job->algebra.result));
    XS_TRY(xs_check_compute_type(args->compute_type, job->a.type, "matA"));
    if (!c->inner.wide && c->cols - 1 + c->inner.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "matC has %" PRId64 " columns, which need 64-bit indices",
                       c->cols);
    return xs_check_unbatched(args->c->batch.count, "matC");
}

/* Everything but the pointers to data, which a query for a size does not need. */
static xishu_status make_job(const struct arguments *args, struct xs_spgemm_job *job)
{
    *job = (struct xs_spgemm_job){.threads = xs_threads()};
    XS_TRY(take_operand(args->a, args->op_a, "matA", "opA", &job->a));
    XS_TRY(take_operand(args->b, args->op_b, "matB", "opB", &job->b));
    XS_TRY(xs_check_not_null(args->c, "matC"));
    XS_TRY(xs_check_not_null(args->descr, "descr"));
    if (args->alg != ACL_SPARSE_SPGEMM_DEFAULT)
        return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, which is not an aclsparseSpGEMMAlg_t",
                       (int)args->alg);
    job->flags = (args->op_a == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE ? XISHU_CONJUGATE_LEFT : 0) |
                 (args->op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE ? XISHU_CONJUGATE_RIGHT : 0);
    XS_TRY(xs_check_spgemm(job, names));
    XS_TRY(xs_algebra_of(NULL, job->a.type, &job->algebra));
    return check_result(args, job);
}

static xishu_status about(const char *name, xishu_status status)
{
    if (status != XISHU_OK)
        xs_prefix_message("%s", name);
    return status;
}

/* That `output` keeps clear of both operands, and under XISHU_STRICT that all are on the device. */
static xishu_status check_operands(const struct xs_spgemm_job *job, struct xs_span output)
{
    XS_TRY(about("matA", xs_check_sparse_arrays(&job->a, &output)));
    XS_TRY(about("matB", xs_check_sparse_arrays(&job->b, &output)));
    if (!xs_strict())
        return XISHU_OK;
    XS_TRY(about("matA", xs_strict_sparse_on_device(&job->a)));
    XS_TRY(about("matB", xs_strict_sparse_on_device(&job->b)));
    return xs_strict_on_device(output);
}

static xishu_status check_indices(const struct xs_spgemm_job *job)
{
    XS_TRY(about("matA", xs_check_sparse_indices(&job->a, job->threads)));
    return about("matB", xs_check_sparse_indices(&job->b, job->threads));
}

static int64_t buffer_bytes(int64_t rows)
{
    return (int64_t)sizeof(struct plan) + (rows + 2) * (int64_t)sizeof(int64_t) + XS_PLAN_SLACK;
}

static uint64_t *last_stamp_of(struct plan *plan, int64_t rows)
{
    return (uint64_t *)&plan->offsets[rows + 1];
}

static xishu_status estimate(const struct arguments *args, size_t *size, const void *buffer)
{
    struct xs_spgemm_job job;
    XS_TRY(make_job(args, &job));
    if (!buffer)
        *size = XS_UNUSED_BUFFER_BYTES;
    return xs_check_unused_buffer(buffer, "buffer1");
}

/* ---- Compute ---- */

struct counting {
    const struct xs_spgemm_job *job;
    struct xs_spgemm_sizes *sizes;
};

static xishu_status run_count(const void *args)
{
    const struct counting *counting = args;
    XS_TRY(check_indices(counting->job));
    return xs_spgemm_count(counting->job, counting->sizes);
}

static xishu_status compute(const struct arguments *args, size_t *size, void *buffer)
{
    struct xs_spgemm_job job;
    XS_TRY(make_job(args, &job));
    const size_t needed = (size_t)buffer_bytes(job.a.rows);
    if (!buffer) {
        *size = needed;
        return XISHU_OK;
    }
    if (*size < needed)
        return XS_FAIL(XISHU_ERROR_VALUE, "bufferSize2 is %zu, but %zu bytes are needed", *size,
                       needed);
    const struct xs_span span = xs_span_of(buffer, (int64_t)needed, "buffer2");
    XS_TRY(xs_check_array(span, 1));
    XS_TRY(check_operands(&job, span));

    struct xs_spgemm_sizes sizes = {0};
    const struct xs_sparse *c = &args->c->view;
    struct plan *plan = xs_plan_start(buffer);
    const bool tiny = job.a.nnz + job.b.nnz + job.a.rows + job.b.rows <= XS_TINY_WORK / 16;
    XS_TRY(
        xs_run_in_order(args->handle->stream, run_count, &(struct counting){&job, &sizes}, tiny));
    const bool fits = c->outer.wide || sizes.nnz + c->outer.base <= INT32_MAX;
    if (fits)
        memcpy(plan->offsets, sizes.offsets, (size_t)(sizes.rows + 1) * sizeof *sizes.offsets);
    xs_free(sizes.offsets);
    if (!fits)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the product has %" PRId64 " entries, so matC needs 64-bit offsets",
                       sizes.nnz);

    plan->stamp = *last_stamp_of(plan, sizes.rows) = xs_plan_stamp(XS_SPGEMM_PLAN, xs_new_token());
    *args->descr = (struct aclsparseSpGEMMDescr){
        .buffer = buffer,
        .stamp = plan->stamp,
        .a_pattern = args->a->key.pattern,
        .b_pattern = args->b->key.pattern,
        .a_transposed = job.a.transposed,
        .b_transposed = job.b.transposed,
        .sizes = {sizes.rows, sizes.nnz, plan->offsets},
    };
    xs_expect_entries(args->c, sizes.nnz);
    return XISHU_OK;
}

/* ---- Copy ---- */

static xishu_status run_copy(const void *args)
{
    const struct call *call = args;
    const aclDataType type = call->job.algebra.sum;
    const union xs_scalar alpha = xs_read_scalar(&call->alpha, type),
                          beta = xs_read_scalar(&call->beta, type);
    struct plan *plan = xs_plan_start(call->descr.buffer);
    if (plan->stamp != call->descr.stamp ||
        *last_stamp_of(plan, call->descr.sizes.rows) != plan->stamp)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "buffer2 no longer holds what aclsparseSpGEMMCompute wrote to it");
    XS_TRY(check_indices(&call->job));

    const bool adds = !xs_scalar_equals(&beta, call->job.a.type, 0);
    const struct xs_spgemm_scaling scaling = {
        adds || !xs_scalar_equals(&alpha, call->job.a.type, 1) ? &alpha : NULL, adds ? &beta : NULL,
        xs_scalar_equals(&alpha, call->job.a.type, 0)};
    if (!call->c.outer.data) /* An empty C may leave out its offsets. */
        return XISHU_OK;
    return xs_spgemm_into(&call->job, &call->descr.sizes, scaling, &call->c);
}

static xishu_status check_computed(const struct arguments *args, const struct call *call)
{
    const struct aclsparseSpGEMMDescr *descr = args->descr;
    if (!descr->buffer || descr->a_pattern != args->a->key.pattern ||
        descr->b_pattern != args->b->key.pattern || descr->a_transposed != call->job.a.transposed ||
        descr->b_transposed != call->job.b.transposed)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "descr holds no plan for these operands; call aclsparseSpGEMMCompute first");
    if (call->c.nnz != descr->sizes.nnz)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "matC has %" PRId64 " entries, but the product has %" PRId64, call->c.nnz,
                       descr->sizes.nnz);
    return XISHU_OK;
}

static xishu_status check_outputs(const struct call *call)
{
    const struct xs_span plan =
        xs_span_of(call->descr.buffer, buffer_bytes(call->c.rows), "buffer2");
    struct xs_span outputs[XS_SPARSE_ARRAYS];
    XS_TRY(about("matC", xs_check_sparse_arrays(&call->c, &plan)));
    xs_sparse_spans(&call->c, outputs);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++)
        for (int j = 0; j < i; j++)
            XS_TRY(about("matC", xs_check_apart(outputs[i], outputs[j])));
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++) {
        outputs[i].name = "an array of matC";
        XS_TRY(check_operands(&call->job, outputs[i]));
    }
    return XISHU_OK;
}

static xishu_status copy(const char *name, const struct arguments *args)
{
    struct call call;
    XS_TRY(make_job(args, &call.job));
    call.descr = *args->descr;
    call.c = args->c->view;
    XS_TRY(check_computed(args, &call));
    XS_TRY(check_outputs(&call));
    XS_TRY(xs_capture_scalar(args->handle, args->alpha, args->compute_type, "alpha", &call.alpha));
    XS_TRY(xs_capture_scalar(args->handle, args->beta, args->compute_type, "beta", &call.beta));

    const int64_t size =
        call.job.a.nnz + call.job.b.nnz + call.c.nnz + call.c.rows + call.job.b.rows;
    XS_TRY(xs_submit(args->handle->stream, &(struct xs_job){name, run_copy, &call, sizeof call,
                                                            size <= XS_TINY_WORK / 16}));
    /* A repeated Copy writes the same pattern, so the plans of products that use C still hold. */
    if (args->c->product != call.descr.stamp)
        xs_retire_plans(args->c);
    xs_retire_values(args->c);
    args->c->product = call.descr.stamp;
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
