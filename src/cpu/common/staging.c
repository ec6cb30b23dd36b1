#include "cpu/common/staging.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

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
    xishu_dense part = xs_stack_member(s, task % s->count);
    part.data = xs_dense_at(&part, lo, 0);
    part.rows = xs_min(COPY_ROWS, part.rows - lo);
    return part;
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
        panels->pack((struct xs_strided){from.data, from.row_stride, from.col_stride}, to.rows,
                     to.cols, to.data, to.row_stride);
    else
        xs_dense_copy(&from, &to);
}

static void copy_stack(const xishu_stack *from, const xishu_stack *to, int threads)
{
    struct copying c = {distinct_part(*from), distinct_part(*to)};
    xs_parallel_for(xs_threads_for(threads, (double)bytes_of_copy(to) / 4),
                    c.to.count * xs_ceil_div(c.to.first.rows, COPY_ROWS), copy_part, &c);
}

xishu_status xs_stage(struct xs_staging *staging)
{
    int64_t offsets[XS_MOST_STAGED], total = 0;
    const int count = staging->count;
    if (count == 0)
        return XISHU_OK;
    for (int i = 0; i < count; i++) {
        const int64_t bytes = bytes_of_copy(&staging->operands[i].given);
        if (bytes < 0)
            return XS_FAIL(XISHU_ERROR_MEMORY, "an operand needs a copy of over 2^48 values");
        offsets[i] = xs_place(&total, bytes);
    }
    char *block = xs_scratch(total);
    if (!block)
        return XISHU_ERROR_MEMORY;

    for (int i = 0; !staging->rehearsal && i < count; i++) {
        const struct xs_staged *operand = &staging->operands[i];
        *operand->view = lay_out_copy(&operand->given, block + offsets[i]);
        if (operand->use == XS_PARTLY_WRITTEN)
            memset(block + offsets[i], 0, (size_t)bytes_of_copy(&operand->given));
        else if (operand->use != XS_WRITTEN)
            copy_stack(&operand->given, operand->view, staging->threads);
    }
    return XISHU_OK;
}

void xs_unstage(const struct xs_staging *staging)
{
    for (int i = 0; i < staging->count; i++)
        if (staging->operands[i].use != XS_READ)
            copy_stack(staging->operands[i].view, &staging->operands[i].given, staging->threads);
}
