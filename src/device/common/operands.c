#include "device/common/operands.h"

#include "device/common/arguments.h"
#include "runtime/memory.h"

extern const struct xs_kernel_source xs_check_source;

const char *xs_device_lacks_type(aclDataType type)
{
    const struct xs_opencl_device *device;
    if (xs_types[type].kind == XS_COMPLEX)
        return "complex arithmetic";
    if (type == ACL_DOUBLE && xs_open_device(&device) == XISHU_OK && !device->info.has_fp64)
        return "fp64";
    return NULL;
}

/* Plans count in 32 bits, and a long row takes more than one place in them. */
const char *xs_device_lacks_matrix(const struct xs_sparse *a)
{
    if (a->cols > INT32_MAX || a->nnz > INT32_MAX || a->rows > 1 << 30)
        return "sparse matrices with over 2^30 rows, or 2^31 columns or entries";
    return xs_device_lacks_type(a->type);
}

xishu_status xs_watch_faults(struct xs_queue *queue, int64_t more, struct xs_place *fault)
{
    XS_TRY(xs_queue_scratch(queue, XS_CACHE_LINE + more, fault));
    return xs_fill(queue, *fault, 0, sizeof(int32_t));
}

xishu_status xs_read_faults(struct xs_queue *queue, struct xs_place fault, int32_t *bits)
{
    return xs_download(queue, bits, fault, sizeof *bits);
}

xishu_status xs_fetch(struct xs_span array, const void **copy)
{
    const size_t bytes = array.hi - array.lo;
    void *block = array.lo ? xs_alloc(1, bytes) : NULL;
    *copy = block;
    if (!block)
        return array.lo ? XISHU_ERROR_MEMORY : XISHU_OK;
    return xs_device_copy(block, (const void *)array.lo, bytes);
}

/* The same matrix with its pattern on the host, and no values. Free it even after a failure. */
static xishu_status fetch_pattern(const struct xs_sparse *a, bool with_inner,
                                  struct xs_sparse *copy)
{
    struct xs_span spans[XS_SPARSE_ARRAYS];
    const void *masks = NULL;
    xs_sparse_spans(a, spans);
    *copy = *a;
    copy->outer.data = copy->inner.data = copy->values = copy->masks = NULL;
    XS_TRY(xs_fetch(spans[XS_OUTER], &copy->outer.data));
    if (with_inner)
        XS_TRY(xs_fetch(spans[XS_INNER], &copy->inner.data));
    const xishu_status status = xs_fetch(spans[XS_MASKS], &masks);
    copy->masks = masks;
    return status;
}

xishu_status xs_fetch_rows(const struct xs_sparse *a, bool with_columns, struct xs_rows *rows)
{
    struct xs_sparse copy;
    *rows = (struct xs_rows){0};
    xishu_status status = fetch_pattern(a, with_columns || !xs_is_stored_by_rows(a), &copy);
    if (status == XISHU_OK)
        status = xs_rows_of(&copy, rows);
    if (status == XISHU_OK && !rows->owns_arrays)
        rows->owns_arrays = true; /* They are the copy's. */
    else
        xs_sparse_free(&copy);
    return status;
}

static xishu_status start_check(struct xs_queue *queue, struct xs_place fault, struct xs_indices x,
                                int64_t count, int64_t limit, bool are_offsets)
{
    const struct xs_check_arguments arguments = {count, x.wide, x.base, limit, are_offsets};
    struct xs_launch launch = {
        NULL,
        XS_CHECK_ITEMS,
        {xs_ceil_div(count, (int64_t)XS_CHECK_ITEMS * XS_CHECKS_PER_ITEM), 1},
        XS_PASSING(arguments, xs_input_at(x.data), fault)};
    XS_TRY(xs_get_kernel(queue, &xs_check_source, ACL_FLOAT, 0, &launch.kernel));
    return xs_launch(queue, &launch);
}

static xishu_status check_csr(const struct xs_sparse *a, int32_t *faults)
{
    struct xs_queue *queue;
    struct xs_place fault;
    XS_TRY(xs_open_queue(&queue));
    XS_TRY(xs_watch_faults(queue, 0, &fault));
    XS_TRY(start_check(queue, fault, a->outer, xs_sparse_outer_count(a), a->nnz, true));
    XS_TRY(start_check(queue, fault, a->inner, a->nnz, a->cols, false));
    return xs_read_faults(queue, fault, faults);
}

/* Good CSR never leaves the device. Other formats come to the host to be planned anyway. */
xishu_status xs_device_check_indices(const struct xs_sparse *a, int threads)
{
    if (a->format == XISHU_FORMAT_CSR) {
        int32_t faults = 0;
        XS_TRY(xs_end_work(check_csr(a, &faults)));
        if (!faults)
            return XISHU_OK;
    }
    struct xs_sparse copy;
    xishu_status status = fetch_pattern(a, true, &copy);
    if (status == XISHU_OK)
        status = xs_check_sparse_indices(&copy, threads);
    xs_sparse_free(&copy);
    return status;
}
