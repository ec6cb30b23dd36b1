/* CSR-Block: products with a dense matrix. */
#include "api/xishu/table_checks.h"
#include "runtime/settings.h"

static xishu_status check_layer(struct xs_table_args *args, const xishu_dense *indices,
                                const struct xs_table_layer *layer)
{
    XS_TRY(xs_table_check_indices(args, indices));
    XS_TRY(xs_table_check_input(args, layer->weights, "weights", args->call.t.width, XS_ANY_SIZE));
    if (layer->bias)
        XS_TRY(xs_table_check_input(args, layer->bias, "bias", 1, layer->weights->cols));
    if ((unsigned)layer->activation > XISHU_ACTIVATION_GELU)
        return XS_FAIL(XISHU_ERROR_VALUE, "activation is %d, which is not a xishu_activation",
                       (int)layer->activation);
    return XISHU_OK;
}

static xishu_status retrieve_mm(struct xs_table_args *args, const xishu_dense *indices,
                                const struct xs_table_layer *layer, const xishu_dense *out)
{
    XS_TRY(check_layer(args, indices, layer));
    XS_TRY(xs_table_check_output(args, out, "out", indices->rows, layer->weights->cols));
    return xs_table_retrieve_mm(&args->call, indices, layer, out);
}

xishu_status xishu_block_retrieve_mm(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                     const xishu_dense *weights, const xishu_dense *bias,
                                     xishu_activation activation, const xishu_dense *out)
{
    const struct xs_table_layer layer = {weights, bias, activation};
    RETURN_BLOCK_CALL(tensor, retrieve_mm, indices, &layer, out);
}

static xishu_status retrieve_mm_backward(struct xs_table_args *args, const xishu_dense *indices,
                                         const struct xs_table_layer *layer,
                                         const xishu_dense *grad_out,
                                         xishu_block_gradient *grad_stored,
                                         const xishu_dense *grad_weights,
                                         const xishu_dense *grad_bias)
{
    XS_TRY(check_layer(args, indices, layer));
    const int64_t n = layer->weights->cols;
    XS_TRY(xs_table_check_input(args, grad_out, "grad_out", indices->rows, n));
    XS_TRY(xs_table_check_gradient(args, grad_stored, true));
    if (grad_weights)
        XS_TRY(xs_table_check_output(args, grad_weights, "grad_weights", args->call.t.width, n));
    if (grad_bias)
        XS_TRY(xs_table_check_output(args, grad_bias, "grad_bias", 1, n));
    return xs_table_retrieve_mm_backward(&args->call, indices, layer, grad_out, grad_stored,
                                         grad_weights, grad_bias);
}

xishu_status
xishu_block_retrieve_mm_backward(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                 const xishu_dense *weights, const xishu_dense *bias,
                                 xishu_activation activation, const xishu_dense *grad_out,
                                 xishu_block_gradient *grad_stored, const xishu_dense *grad_weights,
                                 const xishu_dense *grad_bias)
{
    const struct xs_table_layer layer = {weights, bias, activation};
    RETURN_BLOCK_CALL(tensor, retrieve_mm_backward, indices, &layer, grad_out, grad_stored,
                      grad_weights, grad_bias);
}

/* Begins a call on plain rows. It holds nothing yet, so a failure needs no xs_table_end. */
static xishu_status open_rows(struct xs_table_args *args, const xishu_dense *rows,
                              const xishu_dense *weights)
{
    XS_TRY(xs_check_environment());
    XS_TRY(xs_check_not_null(rows, "rows"));
    XS_TRY(xs_table_check_type(rows->type, "rows"));
    if (rows->cols > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "rows has a width of %" PRId64 "; it must be below 2^31",
                       rows->cols);
    xs_table_args_of(args, &(struct xs_table_view){.width = rows->cols}, rows->type, 2);
    XS_TRY(xs_table_check_input(args, rows, "rows", XS_ANY_SIZE, XS_ANY_SIZE));
    return xs_table_check_input(args, weights, "weights", rows->cols, XS_ANY_SIZE);
}

static xishu_status mm(const xishu_dense *rows, const xishu_dense *weights, const xishu_dense *out)
{
    struct xs_table_args args;
    XS_TRY(open_rows(&args, rows, weights));
    XS_TRY(xs_table_check_output(&args, out, "out", rows->rows, weights->cols));
    return xs_table_end(&args.call, xs_table_mm(&args.call, rows, weights, out));
}

xishu_status xishu_block_mm(const xishu_dense *rows, const xishu_dense *weights,
                            const xishu_dense *out)
{
    return XISHU_RESULT(mm(rows, weights, out));
}

static xishu_status mm_backward(const xishu_dense *rows, const xishu_dense *weights,
                                const xishu_dense *grad_out, const xishu_dense *grad_rows,
                                const xishu_dense *grad_weights)
{
    struct xs_table_args args;
    XS_TRY(open_rows(&args, rows, weights));
    XS_TRY(xs_table_check_input(&args, grad_out, "grad_out", rows->rows, weights->cols));
    if (grad_rows)
        XS_TRY(xs_table_check_output(&args, grad_rows, "grad_rows", rows->rows, rows->cols));
    if (grad_weights)
        XS_TRY(
            xs_table_check_output(&args, grad_weights, "grad_weights", rows->cols, weights->cols));
    return xs_table_end(&args.call, xs_table_mm_backward(&args.call, rows, weights, grad_out,
                                                         grad_rows, grad_weights));
}

xishu_status xishu_block_mm_backward(const xishu_dense *rows, const xishu_dense *weights,
                                     const xishu_dense *grad_out, const xishu_dense *grad_rows,
                                     const xishu_dense *grad_weights)
{
    return XISHU_RESULT(mm_backward(rows, weights, grad_out, grad_rows, grad_weights));
}
