#include "cpu/sddmm/job.h"

#include "cpu/common/row_plan.h"
#include "cpu/common/scalars.h"
#include "cpu/common/staging.h"
#include "cpu/sddmm/sddmm.h"
#include "runtime/memory.h"
#include "runtime/plan_buffer.h"

/* One matrix of the batch, turned the way that it is sampled. */
struct member {
    struct xs_sparse c;
    struct xs_row_plan plan;
};

static struct xs_sparse turned(struct xs_sparse c)
{
    return xs_samples_transpose(&c) ? xs_sparse_transposed(c) : c;
}

static int64_t lists_bytes(const struct xs_sparse *c)
{
    return xs_sddmm_lists_bytes(c->rows, c->nnz);
}

int64_t xs_sddmm_plan_bytes(const struct xs_sparse *c)
{
    const struct xs_sparse sampled = turned(*c);
    return xs_row_plan_bytes(&sampled, lists_bytes(&sampled));
}

static void find_member(const struct xs_sddmm_job *job, int64_t i, struct member *m)
{
    m->c = turned(xs_batch_member(&job->c, job->batch, i));
    m->plan = (struct xs_row_plan){.a = &m->c,
                                   .token = xs_member_token(job->token, i),
                                   .buffer = xs_at(job->buffer, i * xs_sddmm_plan_bytes(&job->c)),
                                   .extra_bytes = lists_bytes(&m->c)};
}

static xishu_status check_indices(const struct xs_sddmm_job *job)
{
    for (int64_t i = 0; i < xs_members(job->batch.count); i++) {
        const struct xs_sparse c = xs_batch_member(&job->c, job->batch, i);
        XS_TRY(xs_name_member(xs_check_sparse_indices(&c, job->threads), job->batch, i));
    }
    return XISHU_OK;
}

xishu_status xs_sddmm_preprocess(const struct xs_sddmm_job *job)
{
    xs_spoil_plan(job->buffer);
    XS_TRY(check_indices(job));
    for (int64_t i = 0; i < xs_members(job->batch.count); i++) {
        struct member m;
        find_member(job, i, &m);
        XS_TRY(xs_row_plan_begin(&m.plan));
        if (xs_can_list(&m.plan.rows))
            XS_TRY(xs_sddmm_write_lists(&m.plan.rows, job->x.first.cols * xs_size_of(m.c.type),
                                        job->threads, m.plan.extra));
        xs_row_plan_seal(&m.plan);
    }
    return XISHU_OK;
}

static bool is_planned(const struct xs_sddmm_job *job)
{
    for (int64_t i = 0; i < xs_members(job->batch.count); i++) {
        struct member m;
        find_member(job, i, &m);
        if (!xs_row_plan_open(&m.plan))
            return false;
    }
    return true;
}

/* Unless all are planned, the members have checked rows that can be read in place. A plan among
 * spoilt ones is not used: its stamps may have outlived what lay between them. */
static xishu_status multiply(const struct xs_sddmm_job *job, bool all_planned)
{
    struct xs_staging staging = {.threads = job->threads};
    xishu_stack x = job->x, y = job->y;
    if (job->c.nnz == 0)
        return XISHU_OK;
    if (xs_scalar_equals(&job->scaling.alpha, job->c.type, 0))
        x.first.cols = y.first.cols = 0;
    xs_staging_add(&staging, &x, XS_READ);
    xs_staging_add(&staging, &y, XS_READ);
    XS_TRY(xs_stage(&staging));

    for (int64_t i = 0; i < xs_members(job->batch.count); i++) {
        struct member m;
        find_member(job, i, &m);
        const bool planned = all_planned && xs_row_plan_open(&m.plan);
        const struct xs_sampling at = {planned ? m.plan.rows : xs_rows_in_place(&m.c), m.plan.extra,
                                       xs_samples_transpose(&job->c)};
        const struct xs_sddmm_product product = {
            xishu_single(xs_stack_member(&x, i)),
            xishu_single(xs_stack_member(&y, i)),
            xishu_row_major(m.c.values, m.c.type, m.c.nnz, 1),
            job->scaling,
            job->conjugate_x,
            job->conjugate_y,
        };
        xs_sddmm(&at, &product, job->threads);
    }
    return xs_unstage(&staging, XISHU_OK);
}

xishu_status xs_sddmm_run(const struct xs_sddmm_job *job)
{
    const struct xs_sparse sampled = turned(job->c);
    if (is_planned(job))
        return multiply(job, true);
    if (xs_is_stored_by_rows(&sampled)) {
        XS_TRY(check_indices(job));
        return multiply(job, false);
    }

    /* The caller's buffer may hold other plans, or be shared, so it is left alone. */
    struct xs_sddmm_job own = *job;
    own.buffer = xs_alloc(xs_members(job->batch.count), (size_t)xs_sddmm_plan_bytes(&job->c));
    xishu_status status = own.buffer ? xs_sddmm_preprocess(&own) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK)
        status = multiply(&own, true);
    xs_free(own.buffer);
    return status;
}
