#include "cpu/spgemm/spmspv/layout.h"
#include "cpu/spgemm/spmspv/sweeps.h"
#include "formats/values.h"
#include "runtime/scratch.h"

static void stage_x(const struct xs_spmspv_job *job, const xishu_dense *x, struct xs_labels labels,
                    char *staged)
{
    const struct xs_algebra *algebra = &job->algebra;
    if (!labels.of)
        xs_widen(algebra, x->data, x->row_stride, labels.count, staged);
    for (int64_t j = 0; labels.of && j < labels.count; j++)
        xs_widen(algebra, xs_dense_at(x, labels.of[j], 0), 1, 1, staged + j * algebra->sum_size);
    if (job->flags & XISHU_CONJUGATE_RIGHT)
        xs_conjugate_values(staged, labels.count, algebra->sum);
}

static xishu_status multiply(const struct xs_spmspv_job *job, const struct xs_vector_layout *a,
                             const xishu_dense *x, const xishu_dense *y)
{
    const struct xs_algebra *algebra = &job->algebra;
    const bool stages_x =
        algebra->reads_values && (x->type != algebra->sum || x->row_stride != 1 || a->cols.of ||
                                  job->flags & XISHU_CONJUGATE_RIGHT);
    const bool stages_y = y->type != algebra->sum || y->row_stride != 1;
    int64_t bytes = 0;
    const int64_t x_at = xs_place(&bytes, stages_x ? a->cols.count * algebra->sum_size : 0);
    const int64_t y_at = xs_place(&bytes, stages_y ? y->rows * algebra->sum_size : 0);
    char *scratch = xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;

    if (stages_x)
        stage_x(job, x, a->cols, scratch + x_at);
    xs_pull_rows(job, &a->csr,
                 (struct xs_pull){.x = stages_x ? scratch + x_at : x->data,
                                  .y = stages_y ? scratch + y_at : y->data});
    for (int64_t i = 0; stages_y && i < y->rows; i++)
        if (xs_wants_row(job, i))
            xs_narrow(algebra, scratch + y_at + i * algebra->sum_size, 1, xs_dense_at(y, i, 0));
    return XISHU_OK;
}

xishu_status xs_semiring_spmv(const struct xs_spmspv_job *job)
{
    const struct xs_vector_layout *a;
    XS_TRY(xs_get_layout(job, false, &a));
    const xishu_status status = multiply(job, a, &job->x, &job->y);
    xs_release_layout(a);
    return status;
}
