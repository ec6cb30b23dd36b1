/* InplaceZero. */
#include "device/common/operands.h"
#include "device/operators.h"

#include "device/clear/arguments.h"

extern const struct xs_kernel_source xs_clear_source;

static xishu_status clear_strided(const xishu_stack *out)
{
    const xishu_dense *d = &out->first;
    const struct xs_type *type = &xs_types[d->type];
    const struct xs_clear_arguments x = {
        out->count,    d->rows,       d->cols,         out->stride,
        d->row_stride, d->col_stride, type->alignment, type->size / type->alignment};
    struct xs_launch launch = {NULL,
                               XS_CLEAR_ITEMS,
                               {xs_ceil_div(x.members * x.rows * x.cols, XS_CLEAR_ITEMS), 1},
                               XS_PASSING(x, xs_output_at(d->data))};
    struct xs_queue *queue;
    XS_TRY(xs_open_queue(&queue));
    XS_TRY(xs_get_kernel(queue, &xs_clear_source, ACL_FLOAT, 0, &launch.kernel));
    return xs_launch(queue, &launch);
}

xishu_status xs_device_clear(const xishu_stack *out)
{
    const xishu_dense *d = &out->first;
    if (xs_stack_is_empty(out))
        return XISHU_OK;
    if (out->count == 1 && d->rows == 1 && (d->cols == 1 || d->col_stride == 1))
        return xs_device_fill(d->data, 0, (size_t)(d->cols * xs_size_of(d->type)));
    return xs_end_work(clear_strided(out));
}
