#include "core/rules.h"
#include "formats/blocked_ell.h"

enum { SPARSE, DENSE };

xishu_status xs_check_room_for_entries(struct xs_sparse a, const char *name, int64_t nnz)
{
    a.nnz = nnz;
    XS_TRY(xs_check_sparse_shape(&a));
    const int64_t extent = a.format == XISHU_FORMAT_COO   ? xs_max(a.rows, a.cols)
                           : a.format == XISHU_FORMAT_CSC ? a.rows
                                                          : a.cols;
    if (!a.inner.wide && extent - 1 + a.inner.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s has a dimension of %" PRId64 ", which needs 64-bit indices", name,
                       extent);
    return XISHU_OK;
}

/* Otherwise the job writes it. */
static bool reads_pattern(const struct xs_convert_job *j)
{
    return j->step == XS_TO_DENSE || j->sparse.format == XS_FORMAT_BLOCKED_ELL;
}

static xishu_status check_convert(const struct xs_job *job)
{
    const struct xs_convert_job *j = &job->convert;
    const char *sparse = job->names[SPARSE], *dense = job->names[DENSE];
    XS_TRY(xs_check_dense_shape(&j->dense, dense));
    if (!reads_pattern(j) && !xs_is_plain(&j->sparse))
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                       "%s is %s, not CSR, CSC or COO, nor Blocked-ELL; xishu_matrix_from_dense "
                       "makes any format",
                       sparse, xs_format_name(j->sparse.format));
    XS_TRY(xs_check_same_type(j->dense.type, dense, j->sparse.type, sparse));
    if (j->dense.rows != j->sparse.rows || j->dense.cols != j->sparse.cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " x %" PRId64 ", but %s is %" PRId64 " x %" PRId64, dense,
                       j->dense.rows, j->dense.cols, sparse, j->sparse.rows, j->sparse.cols);
    return j->step == XS_FROM_DENSE && !reads_pattern(j)
               ? xs_check_room_for_entries(j->sparse, sparse, j->sparse.nnz)
               : XISHU_OK;
}

static xishu_status use_convert(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_convert_job *j = &job->convert;
    const bool to_dense = j->step == XS_TO_DENSE;
    XS_TRY(xs_use_dense(operands, &j->dense, job->names[DENSE], to_dense ? XS_WRITES : XS_READS));
    if (j->step == XS_COUNT_NON_ZEROS)
        return XISHU_OK;
    if (to_dense || !reads_pattern(j))
        return xs_use_sparse(operands, &j->sparse, to_dense ? XS_READS : XS_WRITES);
    XS_TRY(xs_use_pattern(operands, &j->sparse));
    struct xs_span spans[XS_SPARSE_ARRAYS];
    xs_sparse_spans(&j->sparse, spans);
    return xs_use_array(operands, spans[XS_VALUES], 1, XS_WRITES);
}

static struct xs_outline outline_convert(const struct xs_job *job)
{
    const struct xs_convert_job *j = &job->convert;
    const double work = (double)j->dense.rows * (double)j->dense.cols + (double)j->sparse.nnz;
    return (struct xs_outline){
        j->dense.type, job->names[DENSE],    reads_pattern(j) ? &j->sparse : NULL, NULL,
        work,          .threads = j->threads};
}

const struct xs_rules xs_convert_rules = {"conversion", check_convert, use_convert,
                                          outline_convert};
