#include "cpu/common/staging.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/common/kernels/panel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

enum { COPY_ROWS = 256 }; /* Of one task. */

struct copying {
    xishu_stack from, to;
};

void xs_staging_add(struct xs_staging *staging, xishu_stack *view, enum xs_use use)
{
    static const union xs_scalar nothing;
    if (xs_stack_is_empty(view)) {
        view->first.data = (void *)&nothing;
        view->first.row_stride = view->first.col_stride = view->stride = 0;
    } else if (use == XS_PARTLY_WRITTEN || !xs_dense_has_contiguous_rows(&view->first)) {
        staging->operands[staging->count++] = (struct xs_staged){view, *view, use};
    }
}

/* What is broadcast needs copying only once. */
static xishu_stack distinct_part(xishu_stack s)
{
    s.first.rows = s.first.row_stride == 0 ? 1 : s.first.rows;
    s.count = s.stride == 0 ? 1 : s.count;
    return s;
}

/* Negative if it is too large. */
static int64_t bytes_of_copy(const xishu_stack *given)
{
    const xishu_stack s = distinct_part(*given);
    const double values = (double)s.first.rows * (double)s.first.cols * (double)s.count;
    return values > (double)XS_MAX_COUNT ? -1 : (int64_t)values * xs_size_of(s.first.type);
}

/* Heads stay side by side, and a batch's members one after the other. */
static xishu_stack lay_out_copy(const xishu_stack *given, void *data)
{
    const xishu_stack s = distinct_part(*given);
    const xishu_dense d = s.first;
    const bool heads = s.count > 1 && d.rows > 1 && llabs(s.stride) < llabs(d.row_stride);
    xishu_stack copy = heads ? xishu_heads(data, d.type, d.rows, s.count, d.cols)
                             : xishu_batch(data, d.type, s.count, d.rows, d.cols);
    copy.first.rows = given->first.rows;
    copy.first.row_stride = d.rows > 1 ? copy.first.row_stride : 0;
    copy.count = given->count;
    copy.stride = s.count > 1 ? copy.stride : 0;
    return copy;
}

static xishu_dense part_of(const xishu_stack *s, int64_t task)
{
    const int64_t lo = task / s->count * COPY_ROWS;
    const xishu_dense member = xs_stack_member(s, task % s->count);
    return xs_dense_part(&member, lo, 0, xs_min(COPY_ROWS, member.rows - lo), member.cols);
}

static void copy_part(void *context, int64_t task, int worker)
{
    const struct copying *c = context;
    xishu_dense from = part_of(&c->from, task), to = part_of(&c->to, task);
    const struct xs_panel_kernels *panels = xs_panel_tables[xs_isa()][to.type];
    (void)worker;
    if (to.col_stride != 1) {
        from = xs_dense_transposed(from);
        to = xs_dense_transposed(to);
    }
    if (panels && to.col_stride == 1)
        panels->pack(&from, to.data, to.row_stride);
    else
        xs_dense_copy(&from, &to);
}

static void copy_stack(const xishu_stack *from, const xishu_stack *to, int threads)
{
    struct copying c = {distinct_part(*from), distinct_part(*to)};
    xs_cancellable_for(xs_threads_for(threads, (double)bytes_of_copy(to) / 4),
                       c.to.count * xs_ceil_div(c.to.first.rows, COPY_ROWS), copy_part, &c);
}

void xs_pack_rows(const xishu_dense *from, void *panel, int64_t ld, int threads)
{
    const xishu_dense to = {panel, from->type, from->rows, from->cols, ld, 1};
    struct copying c = {xishu_single(*from), xishu_single(to)};
    xs_cancellable_for(threads, xs_ceil_div(to.rows, COPY_ROWS), copy_part, &c);
}

xishu_status xs_staging_bytes(const struct xs_staging *staging, int64_t *bytes)
{
    *bytes = 0;
    for (int i = 0; i < staging->count; i++) {
        const int64_t size = bytes_of_copy(&staging->operands[i].given);
        if (size < 0)
            return XS_FAIL(XISHU_ERROR_MEMORY, "an operand needs a copy of over 2^48 values");
        xs_place(bytes, size);
    }
    return XISHU_OK;
}

void xs_stage_in(struct xs_staging *staging, char *memory)
{
    int64_t used = 0;
    for (int i = 0; i < staging->count; i++) {
        const struct xs_staged *operand = &staging->operands[i];
        const int64_t bytes = bytes_of_copy(&operand->given);
        *operand->view = lay_out_copy(&operand->given, memory + xs_place(&used, bytes));
        if (operand->use == XS_PARTLY_WRITTEN)
            memset(operand->view->first.data, 0, (size_t)bytes);
        else if (operand->use != XS_WRITTEN)
            copy_stack(&operand->given, operand->view, staging->threads);
    }
}

xishu_status xs_stage(struct xs_staging *staging)
{
    int64_t bytes;
    if (staging->count == 0)
        return XISHU_OK;
    XS_TRY(xs_staging_bytes(staging, &bytes));
    char *scratch = xs_scratch(bytes);
    if (scratch && !staging->rehearsal)
        xs_stage_in(staging, scratch);
    return scratch ? XISHU_OK : XISHU_ERROR_MEMORY;
}

void xs_unstage(const struct xs_staging *staging)
{
    for (int i = 0; i < staging->count; i++)
        if (staging->operands[i].use != XS_READ)
            copy_stack(staging->operands[i].view, &staging->operands[i].given, staging->threads);
}
