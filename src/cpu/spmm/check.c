#include "cpu/spmm/spmm.h"

#include "cpu/spmm/kernels/spmm.h"
#include "cpu/spmm/complex_spmm.h"

xishu_status xs_check_spmm_shapes(const struct xs_spmm_job *job, const char *const names[3])
{
    const struct xs_sparse *a = &job->a;
    const xishu_dense *b = &job->b, *c = &job->c;

    if (!xs_spmm_tables[XS_ISA_PORTABLE][a->type] && !xs_is_complex_spmm(a))
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, which SpMM does not take", names[0],
                       xs_type_name(a->type));
    if (b->type != a->type || c->type != xs_types[a->type].result)
        return XS_FAIL(
            XISHU_ERROR_TYPE, "%s is %s and %s is %s, but with %s of %s they must be %s and %s",
            names[1], xs_type_name(b->type), names[2], xs_type_name(c->type), names[0],
            xs_type_name(a->type), xs_type_name(a->type), xs_type_name(xs_types[a->type].result));
    if (a->cols != b->rows || a->rows != c->rows || b->cols != c->cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "shapes do not match: %s is %" PRId64 " x %" PRId64 ", %s is %" PRId64
                       " x %" PRId64 " and %s is %" PRId64 " x %" PRId64,
                       names[0], a->rows, a->cols, names[1], b->rows, b->cols, names[2], c->rows,
                       c->cols);
    return XISHU_OK;
}

xishu_status xs_check_spmm_data(const struct xs_spmm_job *job, const char *const names[3])
{
    XS_TRY(xs_check_dense_data(&job->b, names[1], false));
    XS_TRY(xs_check_dense_data(&job->c, names[2], true));
    XS_TRY(xs_check_dense_apart(&job->c, names[2], &job->b, names[1]));
    const struct xs_span c = xs_dense_span(&job->c, names[2]);
    return xs_check_sparse_arrays(&job->a, &c);
}
