#include "aclsparse/conversion.h"

#include "api/aclsparse/descriptors.h"
#include "api/aclsparse/handle.h"
#include "api/strict.h"
#include "formats/convert/densify.h"
#include "runtime/memory.h"

struct conversion {
    struct xs_sparse sparse;
    xishu_dense dense;
    int threads;
};

static xishu_status make_job(aclsparseConstSpMatDescr_t sparse, aclsparseConstDnMatDescr_t dense,
                             bool to_dense, int alg, struct conversion *job)
{
    const char *sparse_name = to_dense ? "matA" : "matB", *dense_name = to_dense ? "matB" : "matA";
    XS_TRY(xs_check_not_null(sparse, sparse_name));
    XS_TRY(xs_check_not_null(dense, dense_name));
    XS_TRY(xs_check_unbatched(sparse->batch.count, sparse_name));
    XS_TRY(xs_check_unbatched(dense->batch.count, dense_name));
    if (alg != 0)
        return XS_FAIL(XISHU_ERROR_VALUE, "alg is %d, but the only one is the default, 0", alg);
    if (!to_dense && !xs_is_plain(&sparse->view))
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                       "matB is %s, not CSR, CSC or COO; xishu_matrix_from_dense makes any format",
                       xs_format_name(sparse->view.format));
    *job = (struct conversion){sparse->view, dense->view, xs_threads()};
    return xs_check_alike(&job->dense, dense_name, &job->sparse, sparse_name);
}

static xishu_status give_size(xishu_status status, size_t *size)
{
    XS_TRY(xs_check_not_null(size, "size"));
    *size = status == XISHU_OK ? XS_UNUSED_BUFFER_BYTES : 0;
    return status;
}

static bool is_tiny(const struct conversion *job)
{
    return (double)job->dense.rows * (double)job->dense.cols + (double)job->sparse.nnz <=
           XS_TINY_WORK;
}

static xishu_status check_strict_data(const struct conversion *job, const char *dense_name,
                                      const void *buffer)
{
    XS_TRY(xs_strict_sparse_on_device(&job->sparse));
    XS_TRY(xs_strict_on_device(xs_dense_span(&job->dense, dense_name)));
    return xs_check_unused_buffer(buffer, "buffer");
}

/* ---- To dense ---- */

static xishu_status run_to_dense(const void *args)
{
    const struct conversion *job = args;
    XS_TRY(xs_check_sparse_indices(&job->sparse, job->threads));
    return xs_sparse_to_dense(&job->sparse, &job->dense, job->threads);
}

static xishu_status to_dense(const char *name, aclsparseHandle_t handle,
                             const struct conversion *job, const void *buffer)
{
    XS_TRY(xs_check_dense_data(&job->dense, "matB", true));
    const struct xs_span output = xs_dense_span(&job->dense, "matB");
    XS_TRY(xs_check_sparse_arrays(&job->sparse, &output));
    if (xs_strict())
        XS_TRY(check_strict_data(job, "matB", buffer));
    return xs_submit(handle->stream,
                     &(struct xs_job){name, run_to_dense, job, sizeof *job, is_tiny(job)});
}

aclsparseStatus_t aclsparseSparseToDenseGetBufferSize(aclsparseHandle_t handle,
                                                      aclsparseConstSpMatDescr_t matA,
                                                      aclsparseDnMatDescr_t matB,
                                                      aclsparseSparseToDenseAlg_t alg, size_t *size)
{
    struct conversion job;
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(give_size(make_job(matA, matB, true, (int)alg, &job), size));
}

aclsparseStatus_t aclsparseSparseToDense(aclsparseHandle_t handle, aclsparseConstSpMatDescr_t matA,
                                         aclsparseDnMatDescr_t matB,
                                         aclsparseSparseToDenseAlg_t alg, void *buffer)
{
    struct conversion job;
    REQUIRE_HANDLE(handle);
    const xishu_status status = make_job(matA, matB, true, (int)alg, &job);
    return SPARSE_RESULT(status == XISHU_OK ? to_dense(__func__, handle, &job, buffer) : status);
}

/* ---- From dense ---- */

/* CSC is the transpose's CSR. */
static struct conversion by_rows(struct conversion job)
{
    if (job.sparse.format != XISHU_FORMAT_CSC)
        return job;
    return (struct conversion){xs_sparse_transposed(job.sparse), xs_dense_transposed(job.dense),
                               job.threads};
}

/* Whether the index types can hold a result with this many entries. */
static xishu_status check_room(struct xs_sparse b, int64_t nnz)
{
    b.nnz = nnz;
    XS_TRY(xs_check_sparse_shape(&b));
    const int64_t extent = b.format == XISHU_FORMAT_COO ? xs_max(b.rows, b.cols) : b.cols;
    if (!b.inner.wide && extent - 1 + b.inner.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "matB has a dimension of %" PRId64 ", which needs 64-bit indices", extent);
    return XISHU_OK;
}

struct analysis {
    struct conversion job;
    int64_t *nnz;
};

static xishu_status run_analysis(const void *args)
{
    const struct analysis *analysis = args;
    const xishu_dense *a = &analysis->job.dense;
    int64_t *offsets = xs_count_non_zeros(a, analysis->job.threads);
    if (!offsets)
        return XISHU_ERROR_MEMORY;
    *analysis->nnz = offsets[a->rows];
    xs_free(offsets);
    return XISHU_OK;
}

static xishu_status analyse(aclsparseHandle_t handle, const struct conversion *job,
                            aclsparseSpMatDescr_t b, const void *buffer)
{
    int64_t nnz = 0;
    const struct analysis analysis = {by_rows(*job), &nnz};
    XS_TRY(xs_check_dense_data(&job->dense, "matA", false));
    XS_TRY(xs_check_unused_buffer(buffer, "buffer"));
    if (xs_strict())
        XS_TRY(xs_strict_on_device(xs_dense_span(&job->dense, "matA")));
    XS_TRY(xs_run_in_order(handle->stream, run_analysis, &analysis, is_tiny(job)));
    XS_TRY(check_room(analysis.job.sparse, nnz));
    xs_expect_entries(b, nnz);
    return XISHU_OK;
}

/* Counting again costs a pass, but then an A that has changed cannot overrun B. */
static xishu_status run_from_dense(const void *args)
{
    const struct conversion job = by_rows(*(const struct conversion *)args);
    int64_t *offsets = xs_count_non_zeros(&job.dense, job.threads);
    if (!offsets)
        return XISHU_ERROR_MEMORY;
    const int64_t found = offsets[job.dense.rows];
    if (found == job.sparse.nnz)
        xs_collect_non_zeros(&job.dense, offsets, &job.sparse, job.threads);
    xs_free(offsets);
    if (found == job.sparse.nnz)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "matA has %" PRId64 " elements that are not zero, but matB's nnz is %" PRId64
                   "; call aclsparseDenseToSparseAnalysis first",
                   found, job.sparse.nnz);
}

static xishu_status from_dense(const char *name, aclsparseHandle_t handle,
                               const struct conversion *job, aclsparseSpMatDescr_t b,
                               const void *buffer)
{
    struct xs_span arrays[XS_SPARSE_ARRAYS];
    XS_TRY(xs_check_dense_data(&job->dense, "matA", false));
    XS_TRY(check_room(by_rows(*job).sparse, job->sparse.nnz));
    XS_TRY(xs_check_sparse_arrays(&job->sparse, NULL));
    xs_sparse_spans(&job->sparse, arrays);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++) {
        XS_TRY(xs_check_apart(arrays[i], xs_dense_span(&job->dense, "matA")));
        for (int other = 0; other < i; other++)
            XS_TRY(xs_check_apart(arrays[i], arrays[other]));
    }
    if (xs_strict())
        XS_TRY(check_strict_data(job, "matA", buffer));
    xs_retire_plans(b);
    return xs_submit(handle->stream,
                     &(struct xs_job){name, run_from_dense, job, sizeof *job, is_tiny(job)});
}

aclsparseStatus_t aclsparseDenseToSparseGetBufferSize(aclsparseHandle_t handle,
                                                      aclsparseConstDnMatDescr_t matA,
                                                      aclsparseSpMatDescr_t matB,
                                                      aclsparseDenseToSparseAlg_t alg, size_t *size)
{
    struct conversion job;
    GIVE(size, 0);
    REQUIRE_HANDLE(handle);
    return SPARSE_RESULT(give_size(make_job(matB, matA, false, (int)alg, &job), size));
}

aclsparseStatus_t aclsparseDenseToSparseAnalysis(aclsparseHandle_t handle,
                                                 aclsparseConstDnMatDescr_t matA,
                                                 aclsparseSpMatDescr_t matB,
                                                 aclsparseDenseToSparseAlg_t alg, void *buffer)
{
    struct conversion job;
    REQUIRE_HANDLE(handle);
    const xishu_status status = make_job(matB, matA, false, (int)alg, &job);
    return SPARSE_RESULT(status == XISHU_OK ? analyse(handle, &job, matB, buffer) : status);
}

aclsparseStatus_t aclsparseDenseToSparseConvert(aclsparseHandle_t handle,
                                                aclsparseConstDnMatDescr_t matA,
                                                aclsparseSpMatDescr_t matB,
                                                aclsparseDenseToSparseAlg_t alg, void *buffer)
{
    struct conversion job;
    REQUIRE_HANDLE(handle);
    const xishu_status status = make_job(matB, matA, false, (int)alg, &job);
    return SPARSE_RESULT(status == XISHU_OK ? from_dense(__func__, handle, &job, matB, buffer)
                                            : status);
}
