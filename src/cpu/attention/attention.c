#include "cpu/attention/attention.h"

#include "cpu/common/cuts.h"

struct step {
    xs_attention_kernel *kernel;
    struct xs_attention_operands operands;
};

static void run_rows(const void *context, const struct xs_row_range *range)
{
    const struct step *step = context;
    step->kernel(range, &step->operands);
}

static struct xs_head_rows head_rows_of(const xishu_dense *d)
{
    return (struct xs_head_rows){d->data, d->row_stride};
}

void xs_attention_step(enum xs_attention_step step, const struct xs_rows *a, const xishu_dense *x,
                       const xishu_dense *y, const xishu_dense *out, int threads)
{
    const int64_t heads = out->cols, bytes = heads * xs_size_of(xs_types[out->type].sum);
    const struct step work = {xs_attention_tables[xs_isa_for_rows(bytes)][out->type]->steps[step],
                              {heads, head_rows_of(x), head_rows_of(y), head_rows_of(out)}};
    if (heads > 0)
        xs_for_row_ranges(a, (double)bytes, threads, run_rows, &work);
}
