#include "formats/stack.h"

#include <stdlib.h>

struct axis {
    int64_t count, stride;
};

/* From the shortest stride to the longest. An axis of one element has a stride of 0. */
static void sort_axes(const xishu_stack *s, struct axis axes[3])
{
    const struct axis given[3] = {{s->first.cols, s->first.col_stride},
                                  {s->count, s->stride},
                                  {s->first.rows, s->first.row_stride}};
    for (int i = 0; i < 3; i++) {
        const struct axis next = {given[i].count, given[i].count > 1 ? given[i].stride : 0};
        int at = i;
        for (; at > 0 && llabs(axes[at - 1].stride) > llabs(next.stride); at--)
            axes[at] = axes[at - 1];
        axes[at] = next;
    }
}

static int64_t reach_of(struct axis axis)
{
    return (axis.count - 1) * axis.stride;
}

static void *moved(const xishu_dense *d, int64_t values)
{
    return (void *)((uintptr_t)d->data + (uintptr_t)(values * xs_size_of(d->type)));
}

/* A matrix that holds all of the stack's elements: a row for each step of the longest stride. */
static xishu_dense cover_of(const xishu_stack *s)
{
    if (xs_stack_is_empty(s))
        return (xishu_dense){.data = s->first.data, .type = s->first.type};
    if (s->count == 1)
        return s->first;
    struct axis axes[3];
    sort_axes(s, axes);
    const int64_t lowest = xs_min(reach_of(axes[0]), 0) + xs_min(reach_of(axes[1]), 0);
    const int64_t length = llabs(reach_of(axes[0])) + llabs(reach_of(axes[1])) + 1;
    return (xishu_dense){
        moved(&s->first, lowest), s->first.type, axes[2].count, length, axes[2].stride, 1};
}

/* Another, with a row for each step of the middle stride, if that divides the longest. It leaves
 * out the gaps within each member, as when a stack is some columns of a wider one. */
static xishu_dense narrow_cover_of(const xishu_stack *s)
{
    struct axis axes[3];
    sort_axes(s, axes);
    const int64_t pitch = llabs(axes[1].stride);
    if (xs_stack_is_empty(s) || s->count == 1 || pitch == 0 || axes[2].stride % pitch != 0)
        return cover_of(s);
    const int64_t lowest = xs_min(reach_of(axes[1]), 0) + xs_min(reach_of(axes[2]), 0);
    const int64_t rows = axes[1].count + llabs(reach_of(axes[2])) / pitch;
    return (xishu_dense){
        moved(&s->first, lowest), s->first.type, rows, axes[0].count, pitch, axes[0].stride};
}

xishu_status xs_check_stack_shape(const xishu_stack *s, const char *name)
{
    int64_t reach;
    XS_TRY(xs_check_dense_shape(&s->first, name));
    if (s->count < 0 || s->count > XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s has a count of %" PRId64 "; it must be from 0 to 2^48", name, s->count);
    if (!xs_stack_is_empty(s) && (__builtin_mul_overflow(s->count - 1, s->stride, &reach) ||
                                  reach > XS_MAX_COUNT || reach < -XS_MAX_COUNT))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " matrices with a stride of %" PRId64
                       ", which reaches past 2^48 values",
                       name, s->count, s->stride);
    return XISHU_OK;
}

xishu_status xs_check_stack_data(const xishu_stack *s, const char *name, bool output)
{
    if (xs_stack_is_empty(s))
        return XISHU_OK;
    XS_TRY(xs_check_dense_data(&s->first, name, output));
    if (s->count == 1)
        return XISHU_OK;
    XS_TRY(xs_check_array(xs_stack_span(s, name), xs_types[s->first.type].alignment));

    struct axis axes[3];
    sort_axes(s, axes);
    for (int64_t i = 0, inside = 0; output && i < 3; inside += llabs(reach_of(axes[i++])))
        if (axes[i].count > 1 && llabs(axes[i].stride) <= inside)
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "%s is %" PRId64 " matrices with a stride of %" PRId64
                           ", so it overlaps itself",
                           name, s->count, s->stride);
    return XISHU_OK;
}

static struct xs_span lowest_row_of(xishu_dense d)
{
    d.data = moved(&d, d.rows > 1 ? xs_min((d.rows - 1) * d.row_stride, 0) : 0);
    d.rows = xs_min(d.rows, 1);
    return xs_dense_span(&d, "");
}

xishu_status xs_check_stacks_apart(const xishu_stack *output, const char *output_name,
                                   const xishu_stack *input, const char *input_name)
{
    xishu_dense out = cover_of(output), in = cover_of(input);
    if (xs_spans_overlap(lowest_row_of(out), lowest_row_of(in))) { /* These covers cannot tell. */
        out = narrow_cover_of(output);
        in = narrow_cover_of(input);
    }
    return xs_check_dense_apart(&out, output_name, &in, input_name);
}

struct xs_span xs_stack_span(const xishu_stack *s, const char *name)
{
    const xishu_dense cover = cover_of(s);
    return xs_dense_span(&cover, name);
}
