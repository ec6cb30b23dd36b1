#include "aclsparse/spmm.h"

#include "api/aclsparse/context.h"
#include "core/strict.h"

static xishu_status check_strict(const struct xs_sparse *a, const struct xs_spmm_job *job,
                                 aclsparseSpMMAlg_t alg)
{
    if (a->format != XISHU_FORMAT_CSR)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matA is %s, not CSR",
                              xs_format_name(a->format));
    if (a->outer.wide || a->inner.wide)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matA has 64-bit offsets or indices");
    if (a->inner.base != 0)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matA has index base 1");
    if (job->a.transposed)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "opA is a transpose");
    if (job->conjugate_b)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "opB is the conjugate transpose");
    if (alg > ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED,
                              "alg is %d, not DEFAULT, CSR_ALG1 or CSR_FP32_HIGH_PRECISION_ALG",
                              (int)alg);
    if (job->c.count > 1)
        return XS_STRICT_FAIL(XISHU_ERROR_UNSUPPORTED, "matC is a batch");
    if (a->type != ACL_FLOAT && a->type != ACL_FLOAT16 && a->type != ACL_INT8)
        return XS_STRICT_FAIL(XISHU_ERROR_TYPE, "matA is %s, not fp32, fp16 or int8",
                              xs_type_name(a->type));
    return XISHU_OK;
}

static xishu_status call(struct xs_phase phase, aclsparseOperation_t op_a,
                         aclsparseOperation_t op_b, const void *alpha, aclsparseConstSpMatDescr_t a,
                         aclsparseConstDnMatDescr_t b, const void *beta,
                         aclsparseConstDnMatDescr_t c, aclDataType compute_type,
                         aclsparseSpMMAlg_t alg)
{
    static const char *const names[] = {"op(matA)", "op(matB)", "matC", "the sparse values"};
    struct xs_job job;
    struct xs_spmm_job *j = &job.spmm;
    XS_TRY(xs_begin_acl_job(&job, XS_SPMM, names, phase.function));
    XS_TRY(xs_take_sparse(a, "matA", op_a, "opA", &j->a));
    XS_TRY(xs_check_not_null(c, "matC"));
    XS_TRY(xs_check_batch_count(j->a.batch.count, "matA", c->view.count));
    XS_TRY(xs_take_dense(b, "matB", op_b, "opB", c->view.count, &j->b));
    XS_TRY(xs_check_alg((int)alg, ACL_SPARSE_SPMM_BSR_ALG1, "aclsparseSpMMAlg_t"));
    j->values = xs_values_of(&j->a);
    j->c = c->view;
    j->reduction = XISHU_REDUCE_SUM;
    j->step = XS_FORWARD;
    j->activation = XISHU_ACTIVATION_NONE;
    j->has_addend = j->has_winners = j->rehearsal = false;
    j->compensated = alg == ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG && j->a.type == ACL_FLOAT;
    j->conjugate_a = op_a == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE;
    j->conjugate_b = op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE;
    j->threads = xs_threads();

    XS_TRY(xs_check_shapes(&job));
    XS_TRY(xs_check_compute_type(compute_type, j->a.type, "matA"));
    if (xs_strict()) {
        XS_TRY(check_strict(&a->view, j, alg));
        job.plans.if_missing =
            "XISHU_STRICT: buffer holds no plan for matA; call aclsparseSpMMPreprocess first";
    }
    return xs_run_phase(phase, &job, a, alpha, beta);
}

aclsparseStatus_t aclsparseSpMMGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                             aclsparseOperation_t opB, const void *alpha,
                                             aclsparseConstSpMatDescr_t matA,
                                             aclsparseConstDnMatDescr_t matB, const void *beta,
                                             aclsparseDnMatDescr_t matC, aclDataType computeType,
                                             aclsparseSpMMAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(SIZE_PHASE(size), opA, opB, alpha, matA, matB, beta, matC, computeType, alg));
}

aclsparseStatus_t aclsparseSpMMPreprocess(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                          aclsparseOperation_t opB, const void *alpha,
                                          aclsparseConstSpMatDescr_t matA,
                                          aclsparseConstDnMatDescr_t matB, const void *beta,
                                          aclsparseDnMatDescr_t matC, aclDataType computeType,
                                          aclsparseSpMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(PHASE(XS_PREPROCESS, buffer), opA, opB, alpha, matA, matB, beta, matC,
                              computeType, alg));
}

aclsparseStatus_t aclsparseSpMM(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                aclsparseOperation_t opB, const void *alpha,
                                aclsparseConstSpMatDescr_t matA, aclsparseConstDnMatDescr_t matB,
                                const void *beta, aclsparseDnMatDescr_t matC,
                                aclDataType computeType, aclsparseSpMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(PHASE(XS_PRODUCT, buffer), opA, opB, alpha, matA, matB, beta, matC, computeType, alg));
}
