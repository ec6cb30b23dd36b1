#include "core/operands.h"

#include <assert.h>

#include "core/strict.h"

static bool is_same_view(const struct xs_operand_use *a, const struct xs_operand_use *b)
{
    const xishu_dense *x = a->first, *y = b->first;
    return x->data == y->data && x->type == y->type && x->rows == y->rows && x->cols == y->cols &&
           (x->rows <= 1 || x->row_stride == y->row_stride) &&
           (x->cols <= 1 || x->col_stride == y->col_stride) && a->members == b->members &&
           (a->members <= 1 || a->stride == b->stride);
}

/* Their spans overlap, but strided views may interleave without touching. */
static xishu_status check_overlap(const struct xs_operand_use *output,
                                  const struct xs_operand_use *other)
{
    if (!output->first || !other->first)
        return xs_check_apart(output->span, other->span);
    if (other->access == XS_READS_OR_IS_REPLACED && is_same_view(output, other))
        return XISHU_OK;
    return xs_check_stacks_apart(
        &(xishu_stack){*output->first, output->members, output->stride}, output->span.name,
        &(xishu_stack){*other->first, other->members, other->stride}, other->span.name);
}

NOINLINE xishu_status check_pair(const struct xs_operand_use *use,
                                 const struct xs_operand_use *earlier)
{
    if (use->access == XS_WRITES)
        return check_overlap(use, earlier);
    return earlier->access == XS_WRITES ? check_overlap(earlier, use) : XISHU_OK;
}

/* It writes each field in its place: copying a struct that was just written stalls the processor,
 * which a tiny product would feel. */
INLINE xishu_status add(struct xs_operands *operands, struct xs_span span, enum xs_access access,
                        const xishu_dense *first, int64_t members, int64_t stride)
{
    if (span.lo == span.hi)
        return XISHU_OK;
    assert(operands->count < XS_MOST_OPERANDS);
    struct xs_operand_use *use = &operands->uses[operands->count++];
    use->span.lo = span.lo;
    use->span.hi = span.hi;
    use->span.name = span.name;
    use->access = access;
    use->first = first;
    use->members = members;
    use->stride = stride;
    for (const struct xs_operand_use *earlier = operands->uses; earlier < use; earlier++)
        if (UNLIKELY(span.lo < earlier->span.hi && earlier->span.lo < span.hi))
            XS_TRY(check_pair(use, earlier));
    return operands->strict ? xs_strict_on_device(use->span) : XISHU_OK;
}

xishu_status xs_use_members(struct xs_operands *operands, const xishu_dense *first, int64_t members,
                            int64_t stride, const char *name, enum xs_access access)
{
    if (operands->planning && !first->data)
        return XISHU_OK;
    access = operands->planning ? XS_READS : access;
    if (members == 1) {
        XS_TRY(xs_check_dense_data(first, name, access == XS_WRITES));
        return add(operands, xs_dense_span(first, name), access, first, 1, 0);
    }
    const xishu_stack s = {*first, members, stride};
    XS_TRY(xs_check_stack_data(&s, name, access == XS_WRITES));
    return add(operands, xs_stack_span(&s, name), access, first, members, stride);
}

xishu_status xs_use_array(struct xs_operands *operands, struct xs_span array, int64_t alignment,
                          enum xs_access access)
{
    XS_TRY(xs_check_array(array, alignment));
    return add(operands, array, access, NULL, 0, 0);
}

static xishu_status use_arrays(struct xs_operands *operands, const struct xs_sparse *a,
                               enum xs_access access, bool with_values)
{
    struct xs_span spans[XS_SPARSE_ARRAYS];
    XS_TRY(xs_check_sparse_arrays(a, spans));
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++)
        if (with_values || i != XS_VALUES)
            XS_TRY(add(operands, spans[i], access, NULL, 0, 0));
    return XISHU_OK;
}

xishu_status xs_use_sparse(struct xs_operands *operands, const struct xs_sparse *a,
                           enum xs_access access)
{
    return use_arrays(operands, a, access, true);
}

xishu_status xs_use_pattern(struct xs_operands *operands, const struct xs_sparse *a)
{
    return use_arrays(operands, a, XS_READS, false);
}
