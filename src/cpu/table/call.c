#include "cpu/table/call.h"

#include <assert.h>

#include "runtime/memory.h"
#include "runtime/settings.h"

void xs_table_begin(struct xs_table_call *call, const struct xs_table_view *t, aclDataType type,
                    int threads)
{
    const enum xs_isa isa = xs_isa();
    call->t = *t;
    call->type = type;
    call->threads = threads;
    call->index = xs_table_index_tables[isa];
    call->copy = xs_table_copy_tables[isa][type];
    call->sum = xs_table_sum_tables[isa][type];
    call->held_count = 0;
    call->output.count = 0;
}

xishu_status xs_table_end(struct xs_table_call *call, xishu_status status)
{
    if (status == XISHU_OK)
        xs_unstage(&call->output);
    while (call->held_count > 0)
        xs_free(call->held[--call->held_count]);
    return status;
}

void *xs_table_take(struct xs_table_call *call, int64_t count, size_t size)
{
    assert(call->held_count < XS_TABLE_MAX_HELD);
    return call->held[call->held_count++] = xs_alloc(count, size);
}

xishu_status xs_table_worker_rows(struct xs_table_call *call, int64_t width,
                                  struct xs_worker_rows *rows)
{
    rows->pitch = xs_round_up(width * xs_size_of(xs_types[call->type].sum), XS_ALIGNMENT);
    rows->data = xs_table_take(call, call->threads, (size_t)rows->pitch);
    return rows->data ? XISHU_OK : XISHU_ERROR_MEMORY;
}

xishu_status xs_table_stage(struct xs_table_call *call, enum xs_use use, const xishu_dense *given,
                            xishu_dense *view)
{
    *view = *given;
    if (xs_dense_is_empty(given) || xs_dense_has_contiguous_rows(given))
        return XISHU_OK;
    assert(use == XS_READ || call->output.count == 0);
    struct xs_staging staging = {.threads = call->threads};
    xishu_stack input, *stand_in = use == XS_READ ? &input : &call->stand_in;
    int64_t bytes;
    *stand_in = xishu_single(*given);
    xs_staging_add(&staging, stand_in, use);
    XS_TRY(xs_staging_bytes(&staging, &bytes));
    char *memory;
    XS_TABLE_TAKE(call, memory, bytes);
    xs_stage_in(&staging, memory);
    *view = stand_in->first;
    if (use != XS_READ)
        call->output = staging;
    return XISHU_OK;
}
