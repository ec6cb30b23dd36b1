/* Between a sparse matrix and a dense one. */
#include "core/backend.h"
#include "formats/blocked_ell.h"
#include "formats/convert/densify.h"
#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

/* Counting again costs a pass, but then a dense matrix that has changed cannot overrun the arrays.
 */
static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_convert_job *j = &job->convert;
    (void)plan;
    if (j->step == XS_TO_DENSE)
        return xs_sparse_to_dense(&j->sparse, &j->dense, j->threads);
    if (j->sparse.format == XS_FORMAT_BLOCKED_ELL)
        return xs_fill_blocked_ell(&j->sparse, &j->dense);

    const bool by_columns = j->sparse.format == XISHU_FORMAT_CSC;
    const struct xs_sparse sparse = by_columns ? xs_sparse_transposed(j->sparse) : j->sparse;
    const xishu_dense dense = by_columns ? xs_dense_transposed(j->dense) : j->dense;
    int64_t *offsets = xs_count_non_zeros(&dense, j->threads);
    XS_TRY(xs_cancellation());
    if (!offsets)
        return XISHU_ERROR_MEMORY;
    const int64_t found = offsets[dense.rows];
    if (j->step == XS_COUNT_NON_ZEROS)
        *j->count = found;
    else if (found == sparse.nnz)
        xs_collect_non_zeros(&dense, offsets, &sparse, j->threads);
    xs_free(offsets);
    if (j->step == XS_COUNT_NON_ZEROS || found == sparse.nnz)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "%s has %" PRId64 " elements that are not zero, but %s's nnz is %" PRId64
                   "; call aclsparseDenseToSparseAnalysis first",
                   job->names[1], found, job->names[0], sparse.nnz);
}

const struct xs_operator_table xs_cpu_convert = {.run = run};
