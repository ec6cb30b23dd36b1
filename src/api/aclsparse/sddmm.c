#include "aclsparse/sddmm.h"

#include "api/aclsparse/context.h"
#include "runtime/settings.h"

static xishu_status call(struct xs_phase phase, aclsparseOperation_t op_a,
                         aclsparseOperation_t op_b, const void *alpha, aclsparseConstDnMatDescr_t a,
                         aclsparseConstDnMatDescr_t b, const void *beta, aclsparseSpMatDescr_t c,
                         aclDataType compute_type, aclsparseSDDMMAlg_t alg)
{
    static const char *const names[] = {"matC", "op(matA)", "the transpose of op(matB)",
                                        "matC's values"};
    struct xs_job job;
    struct xs_sddmm_job *j = &job.sddmm;
    XS_TRY(xs_check_not_null(c, "matC"));
    XS_TRY(xs_begin_acl_job(&job, XS_SDDMM, names, phase.function));
    *j = (struct xs_sddmm_job){.a = c->view,
                               .out = xs_values_of(&c->view),
                               .conjugate_x = op_a == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE,
                               .conjugate_y = op_b == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE,
                               .threads = xs_threads()};
    XS_TRY(xs_take_dense(a, "matA", op_a, "opA", xs_max(j->a.batch.count, 1), &j->x));
    XS_TRY(xs_take_dense(b, "matB", op_b, "opB", j->x.count, &j->y));
    XS_TRY(xs_check_alg((int)alg, ACL_SPARSE_SDDMM_ALG_DEFAULT, "aclsparseSDDMMAlg_t"));
    j->y = xs_stack_transposed(j->y);

    XS_TRY(xs_check_shapes(&job));
    XS_TRY(xs_check_compute_type(compute_type, j->a.type, "matC"));
    XS_TRY(xs_run_phase(phase, &job, c, alpha, beta));
    if (phase.kind == XS_PRODUCT)
        xs_retire_values(&c->plans);
    return XISHU_OK;
}

aclsparseStatus_t aclsparseSDDMMGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                              aclsparseOperation_t opB, const void *alpha,
                                              aclsparseConstDnMatDescr_t matA,
                                              aclsparseConstDnMatDescr_t matB, const void *beta,
                                              aclsparseSpMatDescr_t matC, aclDataType computeType,
                                              aclsparseSDDMMAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(SIZE_PHASE(size), opA, opB, alpha, matA, matB, beta, matC, computeType, alg));
}

aclsparseStatus_t aclsparseSDDMMPreprocess(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                           aclsparseOperation_t opB, const void *alpha,
                                           aclsparseConstDnMatDescr_t matA,
                                           aclsparseConstDnMatDescr_t matB, const void *beta,
                                           aclsparseSpMatDescr_t matC, aclDataType computeType,
                                           aclsparseSDDMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(PHASE(XS_PREPROCESS, buffer), opA, opB, alpha, matA, matB, beta, matC,
                              computeType, alg));
}

aclsparseStatus_t aclsparseSDDMM(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                 aclsparseOperation_t opB, const void *alpha,
                                 aclsparseConstDnMatDescr_t matA, aclsparseConstDnMatDescr_t matB,
                                 const void *beta, aclsparseSpMatDescr_t matC,
                                 aclDataType computeType, aclsparseSDDMMAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(PHASE(XS_PRODUCT, buffer), opA, opB, alpha, matA, matB, beta, matC, computeType, alg));
}
