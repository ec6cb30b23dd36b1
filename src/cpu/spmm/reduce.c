#include "cpu/spmm/reduce.h"

#include "cpu/common/cuts.h"
#include "cpu/common/scalars.h"
#include "cpu/common/staging.h"

struct step {
    xs_reduce_kernel *kernel;
    const struct xs_reduce_operands *operands;
};

struct xs_reduce_operands xs_reduce_operands_of(const xishu_dense *values, const xishu_stack *b,
                                                const xishu_stack *c)
{
    struct xs_reduce_operands o = {
        .width = c->first.cols,
        .heads = c->count,
        .values = {values->data, values->row_stride, values->cols > 1 ? values->col_stride : 0},
        .b = xs_features_of(b),
        .c = xs_features_of(c),
        .scaling = xs_no_scaling(values->type),
    };
    return o;
}

void xs_reduce_with_winners(struct xs_reduce_operands *operands, const xishu_stack *winners)
{
    operands->winners = xs_features_of(winners);
    operands->wide_winners = winners->first.type == ACL_INT64;
}

static void run_rows(const void *context, const struct xs_row_range *range)
{
    const struct step *step = context;
    step->kernel(range, step->operands);
}

/* Heads that lie side by side and share their values are one wide head. */
static struct xs_reduce_operands join_heads(struct xs_reduce_operands o)
{
    if (o.values.col_stride == 0 && o.b.head_stride == o.width && o.c.head_stride == o.width &&
        (!o.winners.data || o.winners.head_stride == o.width)) {
        o.width *= o.heads;
        o.heads = 1;
    }
    return o;
}

void xs_reduce(enum xs_reduce_step step, const struct xs_rows *a,
               const struct xs_reduce_operands *operands, aclDataType type, int threads)
{
    if (operands->heads == 0 || (operands->width == 0 && step != XS_VALUE_GRADIENTS))
        return;
    const struct xs_reduce_operands o =
        step == XS_VALUE_GRADIENTS ? *operands : join_heads(*operands);
    const int64_t bytes = o.width * xs_size_of(xs_types[type].sum);
    const struct step work = {xs_reduce_tables[xs_isa_for_rows(bytes)][type]->steps[step], &o};
    xs_for_row_ranges(a, (double)bytes * (double)o.heads, threads, run_rows, &work);
}
