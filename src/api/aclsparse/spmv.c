#include "aclsparse/spmv.h"

#include "api/aclsparse/context.h"
#include "runtime/settings.h"

static xishu_status take_column(aclsparseConstDnVecDescr_t vector, const char *name,
                                xishu_dense *out)
{
    XS_TRY(xs_check_not_null(vector, name));
    *out = xishu_row_major(vector->view.values, vector->view.type, vector->view.size, 1);
    return XISHU_OK;
}

static xishu_status call(struct xs_phase phase, aclsparseOperation_t op, const void *alpha,
                         aclsparseConstSpMatDescr_t a, aclsparseConstDnVecDescr_t x,
                         const void *beta, aclsparseConstDnVecDescr_t y, aclDataType compute_type,
                         aclsparseSpMVAlg_t alg)
{
    static const char *const names[] = {"op(matA)", "vecX", "vecY"};
    struct xs_job job;
    struct xs_spmv_job *j = &job.spmv;
    XS_TRY(xs_begin_acl_job(&job, XS_SPMV, names, phase.function));
    XS_TRY(xs_take_sparse(a, "matA", op, "opA", &j->a));
    XS_TRY(take_column(x, "vecX", &j->x));
    XS_TRY(take_column(y, "vecY", &j->y));
    XS_TRY(xs_check_unbatched(j->a.batch.count, "matA"));
    XS_TRY(xs_check_alg((int)alg, ACL_SPARSE_SPMV_BSR_ALG1, "aclsparseSpMVAlg_t"));
    j->conjugate = op == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE;
    j->activation = XISHU_ACTIVATION_NONE;
    j->has_addend = false;
    j->threads = xs_threads();

    XS_TRY(xs_check_shapes(&job));
    XS_TRY(xs_check_compute_type(compute_type, j->a.type, "matA"));
    return xs_run_phase(phase, &job, a, alpha, beta);
}

aclsparseStatus_t aclsparseSpMVGetBufferSize(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                             const void *alpha, aclsparseConstSpMatDescr_t matA,
                                             aclsparseConstDnVecDescr_t vecX, const void *beta,
                                             aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                             aclsparseSpMVAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(SIZE_PHASE(size), opA, alpha, matA, vecX, beta, vecY, computeType, alg));
}

aclsparseStatus_t aclsparseSpMVPreprocess(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                          const void *alpha, aclsparseConstSpMatDescr_t matA,
                                          aclsparseConstDnVecDescr_t vecX, const void *beta,
                                          aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                          aclsparseSpMVAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(PHASE(XS_PREPROCESS, buffer), opA, alpha, matA, vecX, beta, vecY, computeType, alg));
}

aclsparseStatus_t aclsparseSpMV(aclsparseHandle_t handle, aclsparseOperation_t opA,
                                const void *alpha, aclsparseConstSpMatDescr_t matA,
                                aclsparseConstDnVecDescr_t vecX, const void *beta,
                                aclsparseDnVecDescr_t vecY, aclDataType computeType,
                                aclsparseSpMVAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(PHASE(XS_PRODUCT, buffer), opA, alpha, matA, vecX, beta, vecY, computeType, alg));
}
