#include "aclsparse/conversion.h"

#include "api/aclsparse/context.h"
#include "core/rules.h"
#include "formats/blocked_ell.h"
#include "runtime/settings.h"

static xishu_status call(struct xs_phase phase, enum xs_convert_step step,
                         aclsparseConstSpMatDescr_t sparse, aclsparseConstDnMatDescr_t dense,
                         int alg)
{
    static const char *const to_dense[] = {"matA", "matB"}, *const from_dense[] = {"matB", "matA"};
    const char *const *names = step == XS_TO_DENSE ? to_dense : from_dense;
    struct xs_job job;
    int64_t nnz = 0;
    XS_TRY(xs_check_not_null(sparse, names[0]));
    XS_TRY(xs_check_not_null(dense, names[1]));
    XS_TRY(xs_check_unbatched(sparse->view.batch.count, names[0]));
    XS_TRY(xs_check_unbatched(dense->view.count, names[1]));
    if (alg != 0)
        return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, but the only one is the default, 0", alg);
    XS_TRY(xs_begin_acl_job(&job, XS_CONVERT, names, phase.function));
    job.convert =
        (struct xs_convert_job){sparse->view, dense->view.first, step, &nnz, xs_threads()};
    XS_TRY(xs_check_shapes(&job));
    if (phase.kind == XS_BUFFER_SIZE)
        return xs_give_unused_buffer_size(phase.size);

    XS_TRY(xs_take_unused_buffer(phase.buffer, "buffer", &job));
    XS_TRY(xs_check_data(&job, false));
    if (step != XS_COUNT_NON_ZEROS) {
        XS_TRY(xs_submit(&job, phase.handle->stream, XS_RUN));
        if (step == XS_FROM_DENSE)
            xs_retire_plans((aclsparseSpMatDescr_t)sparse);
        return XISHU_OK;
    }

    if (sparse->view.format == XS_FORMAT_BLOCKED_ELL)
        return XISHU_OK; /* Its owner has chosen the pattern. */
    XS_TRY(xs_submit(&job, phase.handle->stream, XS_AND_WAIT));
    XS_TRY(xs_check_room_for_entries(sparse->view, names[0], nnz));
    xs_expect_entries((aclsparseSpMatDescr_t)sparse, nnz);
    return XISHU_OK;
}

aclsparseStatus_t aclsparseSparseToDenseGetBufferSize(aclsparseHandle_t handle,
                                                      aclsparseConstSpMatDescr_t matA,
                                                      aclsparseDnMatDescr_t matB,
                                                      aclsparseSparseToDenseAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(SIZE_PHASE(size), XS_TO_DENSE, matA, matB, (int)alg));
}

aclsparseStatus_t aclsparseSparseToDense(aclsparseHandle_t handle, aclsparseConstSpMatDescr_t matA,
                                         aclsparseDnMatDescr_t matB,
                                         aclsparseSparseToDenseAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(PHASE(XS_PRODUCT, buffer), XS_TO_DENSE, matA, matB, (int)alg));
}

aclsparseStatus_t aclsparseDenseToSparseGetBufferSize(aclsparseHandle_t handle,
                                                      aclsparseConstDnMatDescr_t matA,
                                                      aclsparseSpMatDescr_t matB,
                                                      aclsparseDenseToSparseAlg_t alg, size_t *size)
{
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(SIZE_PHASE(size), XS_COUNT_NON_ZEROS, matB, matA, (int)alg));
}

aclsparseStatus_t aclsparseDenseToSparseAnalysis(aclsparseHandle_t handle,
                                                 aclsparseConstDnMatDescr_t matA,
                                                 aclsparseSpMatDescr_t matB,
                                                 aclsparseDenseToSparseAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(
        call(PHASE(XS_PREPROCESS, buffer), XS_COUNT_NON_ZEROS, matB, matA, (int)alg));
}

aclsparseStatus_t aclsparseDenseToSparseConvert(aclsparseHandle_t handle,
                                                aclsparseConstDnMatDescr_t matA,
                                                aclsparseSpMatDescr_t matB,
                                                aclsparseDenseToSparseAlg_t alg, void *buffer)
{
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(call(PHASE(XS_PRODUCT, buffer), XS_FROM_DENSE, matB, matA, (int)alg));
}
