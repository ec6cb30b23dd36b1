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
    call->int8 = xs_table_int8_tables[isa][ACL_FLOAT];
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

void xs_table_add_up(const struct xs_table_call *call, const struct xs_table_sum *sum)
{
    if (!call->t.quantized) {
        call->sum->add_up(&call->t, sum);
        return;
    }
    struct xs_table_sum rest = *sum;
    for (int64_t i = 0; i < sum->run.count && call->t.scattered_rows > 0; i++) {
        if (sum->run.rows[i].count <= 0)
            continue;
        call->sum->add_up(&call->t,
                          &(struct xs_table_sum){.run = {sum->run.rows + i, 1, NULL},
                                                 .factors = sum->factors ? sum->factors + i : NULL,
                                                 .sums = sum->sums,
                                                 .resume = rest.resume});
        rest.resume = true;
    }
    call->int8->add_up(&call->t, &rest);
}

void xs_table_expand(const struct xs_table_call *call, const struct xs_table_row *rows,
                     int64_t count, void *out, int64_t ld, bool streaming)
{
    if (!call->t.quantized) {
        call->copy->expand(&call->t, rows, count, out, ld, streaming);
        return;
    }
    call->int8->expand(&call->t, rows, count, out, ld);
    for (int64_t q = 0; q < count && call->t.width > 0; q++)
        if (rows[q].count != XS_DENSE_ROW)
            call->copy->expand(&call->t, rows + q, 1, (float *)out + q * ld, ld, false);
}
