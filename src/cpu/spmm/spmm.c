#include "cpu/spmm/spmm.h"

#include "cpu/spmm/bsr_spmm.h"
#include "cpu/spmm/complex_spmm.h"
#include "cpu/spmm/execute.h"
#include "cpu/common/locality.h"
#include "cpu/spmm/model.h"
#include "cpu/spmm/planner.h"
#include "runtime/memory.h"
#include "runtime/plan_buffer.h"

/* The cuts of a matrix with up to about a million entries fit on the stack. */
enum { STACK_CHUNKS = 384 };

xishu_status xs_spmm_preprocess(const struct xs_spmm_job *job)
{
    xs_spoil_plan(job->buffer);
    if (xs_is_complex_spmm(&job->a))
        return xs_complex_spmm_preprocess(job);
    XS_TRY(xs_check_sparse_indices(&job->a, job->threads));
    return xs_bsr_spmm_takes(job) ? XISHU_OK : xs_plan_build(job, false);
}

int xs_spmm_typical_job(struct xs_spmm_job *job)
{
    static const struct {
        int64_t up_to, width;
    } kinds[] = {{15, 8}, {63, 32}, {383, 128}, {INT64_MAX, 512}};
    const bool direct =
        xs_dense_has_contiguous_rows(&job->b) && xs_dense_has_contiguous_rows(&job->c);
    int kind = 0;
    while (job->b.cols > kinds[kind].up_to)
        kind++;

    /* Wide rows that are not whole cache lines cannot be streamed, which the plan must know. */
    const bool ragged =
        direct && kind >= 2 && job->c.cols * xs_size_of(job->c.type) % XS_CACHE_LINE;
    const int64_t width = kinds[kind].width - (ragged ? 4 : 0);
    job->b = (direct ? xishu_row_major : xishu_col_major)(NULL, job->b.type, job->b.rows, width);
    job->c = (direct ? xishu_row_major : xishu_col_major)(NULL, job->c.type, job->c.rows, width);
    return 3 * kind + direct + ragged;
}

static xishu_status multiply_in_place(const struct xs_spmm_job *job)
{
    const struct xs_rows rows = xs_rows_in_place(&job->a);

    struct xs_chunk chunks[STACK_CHUNKS];
    struct xs_split_row split_rows[STACK_CHUNKS / 2];
    struct xs_spmm_plan cuts = {.summary.stripes = 1, .chunks = chunks, .split_rows = split_rows};
    const struct xs_cut_counts most = xs_cut_bounds(rows.rows, rows.nnz);
    void *storage = NULL;
    if (most.chunks > STACK_CHUNKS) {
        storage = xs_alloc(most.chunks, sizeof *chunks + sizeof *split_rows);
        if (!storage)
            return XISHU_ERROR_MEMORY;
        cuts.chunks = storage;
        cuts.split_rows = (struct xs_split_row *)(cuts.chunks + most.chunks);
    }
    cuts.summary.traits = xs_guess_traits(&rows, xs_room_for_b(job));
    cuts.summary.counts = xs_cut(&rows, cuts.chunks, cuts.split_rows);
    const xishu_status status = xs_spmm_execute(job, &cuts, &rows);
    xs_free(storage);
    return status;
}

/* The caller's buffer may hold another matrix's plan, or be shared, so it is left alone. */
static xishu_status multiply_by_own_plan(const struct xs_spmm_job *job)
{
    struct xs_spmm_job own = *job;
    struct xs_spmm_plan plan;
    own.buffer = xs_alloc(xs_spmm_buffer_bytes(&job->a), 1);
    xishu_status status = own.buffer ? xs_plan_build(&own, true) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK && xs_plan_open(&own, &plan))
        status = xs_spmm_execute(&own, &plan, NULL);
    xs_free(own.buffer);
    return status;
}

xishu_status xs_spmm(const struct xs_spmm_job *job)
{
    if (xs_is_complex_spmm(&job->a))
        return xs_complex_spmm(job);
    if (xs_bsr_spmm_takes(job))
        return xs_bsr_spmm(job);
    struct xs_spmm_plan plan;
    /* Compensation follows whole rows, which windows and stripes do not keep. */
    if (xs_plan_open(job, &plan) &&
        !(job->compensated && (plan.summary.windowed_entries || plan.summary.stripes > 1)))
        return xs_spmm_execute(job, &plan, NULL);

    XS_TRY(xs_check_sparse_indices(&job->a, job->threads));
    return xs_is_stored_by_rows(&job->a) ? multiply_in_place(job) : multiply_by_own_plan(job);
}
