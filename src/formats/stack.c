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
    void *start =
        (void *)((uintptr_t)s->first.data + (uintptr_t)(lowest * xs_size_of(s->first.type)));
    return (xishu_dense){start, s->first.type, axes[2].count, length, axes[2].stride, 1};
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

xishu_status xs_check_stacks_apart(const xishu_stack *output, const char *output_name,
                                   const xishu_stack *input, const char *input_name)
{
    const xishu_dense out = cover_of(output), in = cover_of(input);
    return xs_check_dense_apart(&out, output_name, &in, input_name);
}

struct xs_span xs_stack_span(const xishu_stack *s, const char *name)
{
    const xishu_dense cover = cover_of(s);
    return xs_dense_span(&cover, name);
}
