#include "cpu/spmm/spmm_batch.h"

#include "runtime/memory.h"

static int64_t plans_in(const struct xs_spmm_batch *batch)
{
    return batch->a.stride || batch->a.outer_stride ? batch->a.count : 1;
}

static struct xs_spmm_job member_of(const struct xs_spmm_job *job,
                                    const struct xs_spmm_batch *batch, int64_t i)
{
    const xishu_stack b = xs_stack_of(job->b, batch->b, batch->c.count);
    const xishu_stack c = xs_stack_of(job->c, batch->c, batch->c.count);
    struct xs_spmm_job member = *job;
    member.a = xs_batch_member(&job->a, batch->a, i);
    member.b.data = job->b.data ? xs_stack_member(&b, i).data : NULL;
    member.c.data = job->c.data ? xs_stack_member(&c, i).data : NULL;
    member.buffer = xs_at(job->buffer, i % plans_in(batch) * xs_spmm_buffer_bytes(&job->a));
    member.key.pattern = xs_member_token(job->key.pattern, i % plans_in(batch));
    return member;
}

xishu_status xs_check_spmm_batch_shapes(const struct xs_spmm_job *job,
                                        const struct xs_spmm_batch *batch)
{
    XS_TRY(xs_check_batch_count(batch->a.count, "matA", batch->c.count, "matC"));
    XS_TRY(xs_check_batch_count(batch->b.count, "matB", batch->c.count, "matC"));
    return plans_in(batch) == 1
               ? XISHU_OK
               : xs_check_batch_plans(plans_in(batch), xs_spmm_buffer_bytes(&job->a));
}

xishu_status xs_check_spmm_batch_data(const struct xs_spmm_job *job,
                                      const struct xs_spmm_batch *batch)
{
    const xishu_stack b = xs_stack_of(job->b, batch->b, batch->c.count);
    const xishu_stack c = xs_stack_of(job->c, batch->c, batch->c.count);
    const struct xs_span output = xs_stack_span(&c, "matC");
    XS_TRY(xs_check_stack_data(&b, "matB", false));
    XS_TRY(xs_check_stack_data(&c, "matC", true));
    XS_TRY(xs_check_stacks_apart(&c, "matC", &b, "matB"));
    return xs_check_batch_arrays(&job->a, batch->a, &output);
}

int64_t xs_spmm_batch_buffer_bytes(const struct xs_spmm_job *job, const struct xs_spmm_batch *batch)
{
    return plans_in(batch) * xs_spmm_buffer_bytes(&job->a);
}

xishu_status xs_spmm_batch_preprocess(const struct xs_spmm_job *job,
                                      const struct xs_spmm_batch *batch)
{
    for (int64_t i = 0; i < plans_in(batch); i++) {
        const struct xs_spmm_job member = member_of(job, batch, i);
        XS_TRY(xs_name_member(xs_spmm_preprocess(&member), batch->a, i));
    }
    return XISHU_OK;
}

static bool is_planned(const struct xs_spmm_job *job, const struct xs_spmm_batch *batch)
{
    for (int64_t i = 0; i < plans_in(batch); i++) {
        const struct xs_spmm_job member = member_of(job, batch, i);
        if (!xs_spmm_is_planned(&member))
            return false;
    }
    return true;
}

/* Every plan is rehearsed first, so that memory cannot run out once some of C is written. */
static xishu_status multiply(const struct xs_spmm_job *job, const struct xs_spmm_batch *batch)
{
    for (int64_t i = 1; i < plans_in(batch); i++) {
        struct xs_spmm_job member = member_of(job, batch, i);
        member.rehearsal = true;
        XS_TRY(xs_spmm(&member));
    }
    for (int64_t i = 0; i < batch->c.count; i++) {
        const struct xs_spmm_job member = member_of(job, batch, i);
        XS_TRY(xs_spmm(&member));
    }
    return XISHU_OK;
}

xishu_status xs_spmm_batch(const struct xs_spmm_job *job, const struct xs_spmm_batch *batch)
{
    if (is_planned(job, batch))
        return multiply(job, batch);

    /* The caller's buffer may hold other plans, or be shared, so it is left alone. */
    struct xs_spmm_job own = *job;
    own.buffer = xs_alloc(xs_spmm_batch_buffer_bytes(job, batch), 1);
    xishu_status status = own.buffer ? xs_spmm_batch_preprocess(&own, batch) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK)
        status = multiply(&own, batch);
    xs_free(own.buffer);
    return status;
}
