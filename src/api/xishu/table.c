/* CSR-Block: describing a tensor, copying its rows out, and updating them. */
#include "api/xishu/table_checks.h"

xishu_status xishu_block_describe(const void *meta, int64_t meta_bytes, xishu_block_info *info)
{
    struct xs_table_header header;
    REQUIRE(XISHU_RESULT, info);
    const xishu_status status = xs_table_read_header(meta, meta_bytes, &header);
    if (status == XISHU_OK)
        *info = xs_table_info_of(&header);
    return XISHU_RESULT(status);
}

xishu_status xishu_block_check(const xishu_block_tensor *tensor)
{
    struct xs_table_args args;
    const xishu_status status = xs_table_open(&args, tensor);
    return XISHU_RESULT(status == XISHU_OK ? xs_table_check_index(&args.call.t) : status);
}

static xishu_status decompress(struct xs_table_args *args, const xishu_dense *out)
{
    const struct xs_table_view *t = &args->call.t;
    XS_TRY(xs_table_check_output(args, out, "out", t->batch * t->rows, t->width));
    return xs_table_decompress(&args->call, out);
}

xishu_status xishu_block_decompress(const xishu_block_tensor *tensor, const xishu_dense *out)
{
    RETURN_BLOCK_CALL(tensor, decompress, out);
}

static xishu_status decompress_backward(struct xs_table_args *args, const xishu_dense *grad_out,
                                        xishu_block_gradient *grad_stored)
{
    const struct xs_table_view *t = &args->call.t;
    XS_TRY(xs_table_check_input(args, grad_out, "grad_out", t->batch * t->rows, t->width));
    XS_TRY(xs_table_check_gradient(args, grad_stored, true));
    return xs_table_decompress_backward(&args->call, grad_out, grad_stored);
}

xishu_status xishu_block_decompress_backward(const xishu_block_tensor *tensor,
                                             const xishu_dense *grad_out,
                                             xishu_block_gradient *grad_stored)
{
    RETURN_BLOCK_CALL(tensor, decompress_backward, grad_out, grad_stored);
}

static xishu_status stored_rows(struct xs_table_args *args, const xishu_dense *indices)
{
    const struct xs_table_view *t = &args->call.t;
    XS_TRY(xs_table_check_integers(args, indices, "indices", t->dense_rows + t->scattered_rows,
                                   args->dimensions - 1, true));
    if (indices->type == ACL_INT32 && xs_max(t->batch, t->rows) - 1 > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_TYPE, "indices is ACL_INT32, which cannot count to %" PRId64,
                       xs_max(t->batch, t->rows) - 1);
    return xs_table_stored_rows(&args->call, indices);
}

xishu_status xishu_block_stored_rows(const xishu_block_tensor *tensor, const xishu_dense *indices)
{
    RETURN_BLOCK_CALL(tensor, stored_rows, indices);
}

static xishu_status retrieve(struct xs_table_args *args, const xishu_dense *indices,
                             const xishu_dense *out)
{
    XS_TRY(xs_table_check_indices(args, indices));
    XS_TRY(xs_table_check_output(args, out, "out", indices->rows, args->call.t.width));
    return xs_table_retrieve(&args->call, indices, out);
}

xishu_status xishu_block_retrieve(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                  const xishu_dense *out)
{
    RETURN_BLOCK_CALL(tensor, retrieve, indices, out);
}

static xishu_status retrieve_backward(struct xs_table_args *args, const xishu_dense *indices,
                                      const xishu_dense *grad_out,
                                      xishu_block_gradient *grad_stored)
{
    XS_TRY(xs_table_check_indices(args, indices));
    XS_TRY(xs_table_check_input(args, grad_out, "grad_out", indices->rows, args->call.t.width));
    XS_TRY(xs_table_check_gradient(args, grad_stored, true));
    return xs_table_retrieve_backward(&args->call, indices, grad_out, grad_stored);
}

xishu_status xishu_block_retrieve_backward(const xishu_block_tensor *tensor,
                                           const xishu_dense *indices, const xishu_dense *grad_out,
                                           xishu_block_gradient *grad_stored)
{
    RETURN_BLOCK_CALL(tensor, retrieve_backward, indices, grad_out, grad_stored);
}

static xishu_status gradient_capacity(struct xs_table_args *args, const xishu_dense *indices,
                                      xishu_block_gradient *gradient)
{
    XS_TRY(xs_table_check_indices(args, indices));
    XS_TRY(xs_check_not_null(gradient, "gradient"));
    return xs_table_gradient_capacity(&args->call, indices, gradient);
}

xishu_status xishu_block_gradient_capacity(const xishu_block_tensor *tensor,
                                           const xishu_dense *indices,
                                           xishu_block_gradient *gradient)
{
    RETURN_BLOCK_CALL(tensor, gradient_capacity, indices, gradient);
}

static xishu_status update(struct xs_table_args *args, double alpha,
                           const xishu_block_gradient *gradient)
{
    XS_TRY(xs_table_check_in_place(args, alpha));
    XS_TRY(xs_table_check_gradient(args, gradient, false));
    return xs_table_update(&args->call, alpha, gradient);
}

xishu_status xishu_block_update(const xishu_block_tensor *tensor, double alpha,
                                const xishu_block_gradient *gradient)
{
    RETURN_BLOCK_CALL(tensor, update, alpha, gradient);
}
