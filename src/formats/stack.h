/* Stacks of strided dense matrices. The checks are those of formats/dense.h. */
#ifndef XS_FORMATS_STACK_H
#define XS_FORMATS_STACK_H

#include "formats/dense.h"
#include "xishu/stack.h"

xishu_status xs_check_stack_shape(const xishu_stack *s, const char *name);
xishu_status xs_check_stack_data(const xishu_stack *s, const char *name, bool output);
xishu_status xs_check_stacks_apart(const xishu_stack *output, const char *output_name,
                                   const xishu_stack *input, const char *input_name);
struct xs_span xs_stack_span(const xishu_stack *s, const char *name);

static inline bool xs_stack_is_empty(const xishu_stack *s)
{
    return s->count == 0 || xs_dense_is_empty(&s->first);
}

static inline xishu_stack xs_stack_transposed(xishu_stack s)
{
    return (xishu_stack){xs_dense_transposed(s.first), s.count, s.stride};
}

static inline xishu_dense xs_stack_member(const xishu_stack *s, int64_t h)
{
    xishu_dense member = s->first;
    if (member.data && !xs_stack_is_empty(s))
        member.data = xs_at(member.data, h * s->stride * xs_size_of(member.type));
    return member;
}

#endif
