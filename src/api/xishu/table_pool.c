/* CSR-Block: sums, means and attention over bags. */
#include "api/xishu/table_checks.h"

/* `result` is the output or its gradient, which has a row for each bag. */
static xishu_status check_bags(struct xs_table_args *args, const struct xs_table_bags *bags,
                               const xishu_dense *result, const char *name)
{
    XS_TRY(xs_table_check_indices(args, bags->indices));
    XS_TRY(xs_table_check_integers(args, bags->offsets, "offsets", XS_ANY_SIZE, 1, false));
    XS_TRY(xs_check_dense(result, name, false));
    if (bags->offsets->rows != result->rows && bags->offsets->rows != result->rows + 1)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "offsets has %" PRId64 " entries, but %s has %" PRId64 " rows",
                       bags->offsets->rows, name, result->rows);
    if (bags->mode != XISHU_BAG_SUM && bags->mode != XISHU_BAG_MEAN)
        return XS_FAIL(XISHU_ERROR_VALUE, "mode is %d, which is not a xishu_bag_mode",
                       (int)bags->mode);
    if (bags->weights)
        XS_TRY(xs_table_check_input(args, bags->weights, "weights", bags->indices->rows, 1));
    if (bags->queries)
        XS_TRY(
            xs_table_check_input(args, bags->queries, "queries", result->rows, args->call.t.width));
    return XISHU_OK;
}

static xishu_status pool(struct xs_table_args *args, const struct xs_table_bags *bags,
                         const xishu_dense *out)
{
    XS_TRY(check_bags(args, bags, out, "out"));
    XS_TRY(xs_table_check_output(args, out, "out", XS_ANY_SIZE, args->call.t.width));
    return xs_table_pool(&args->call, bags, out);
}

static xishu_status pool_backward(struct xs_table_args *args, const struct xs_table_bags *bags,
                                  const xishu_dense *grad_out, xishu_block_gradient *grad_stored,
                                  const xishu_dense *grad_other)
{
    const int64_t width = args->call.t.width;
    XS_TRY(check_bags(args, bags, grad_out, "grad_out"));
    XS_TRY(xs_table_check_input(args, grad_out, "grad_out", XS_ANY_SIZE, width));
    XS_TRY(xs_table_check_gradient(args, grad_stored, true));
    if (grad_other && bags->queries)
        XS_TRY(xs_table_check_output(args, grad_other, "grad_queries", grad_out->rows, width));
    else if (grad_other)
        XS_TRY(xs_table_check_output(args, grad_other, "grad_weights", bags->indices->rows, 1));
    return xs_table_pool_backward(&args->call, bags, grad_out, grad_stored, grad_other);
}

static xishu_status pool_update(struct xs_table_args *args, const struct xs_table_bags *bags,
                                const xishu_dense *grad_out, double alpha)
{
    XS_TRY(check_bags(args, bags, grad_out, "grad_out"));
    XS_TRY(xs_table_check_input(args, grad_out, "grad_out", XS_ANY_SIZE, args->call.t.width));
    XS_TRY(xs_table_check_in_place(args, alpha));
    return xs_table_pool_update(&args->call, bags, grad_out, alpha);
}

xishu_status xishu_block_retrieve_bag(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                      const xishu_dense *offsets, const xishu_dense *weights,
                                      xishu_bag_mode mode, const xishu_dense *out)
{
    const struct xs_table_bags bags = {
        .indices = indices, .offsets = offsets, .weights = weights, .mode = mode};
    RETURN_BLOCK_CALL(tensor, pool, &bags, out);
}

xishu_status xishu_block_retrieve_bag_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *weights, xishu_bag_mode mode, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_weights)
{
    const struct xs_table_bags bags = {
        .indices = indices, .offsets = offsets, .weights = weights, .mode = mode};
    RETURN_BLOCK_CALL(tensor, pool_backward, &bags, grad_out, grad_stored, grad_weights);
}

xishu_status xishu_block_retrieve_bag_update(const xishu_block_tensor *tensor,
                                             const xishu_dense *indices, const xishu_dense *offsets,
                                             const xishu_dense *weights, xishu_bag_mode mode,
                                             const xishu_dense *grad_out, double alpha)
{
    const struct xs_table_bags bags = {
        .indices = indices, .offsets = offsets, .weights = weights, .mode = mode};
    RETURN_BLOCK_CALL(tensor, pool_update, &bags, grad_out, alpha);
}

xishu_status xishu_block_retrieve_attention(const xishu_block_tensor *tensor,
                                            const xishu_dense *indices, const xishu_dense *offsets,
                                            const xishu_dense *queries, double scale,
                                            const xishu_dense *out)
{
    const struct xs_table_bags bags = {
        .indices = indices, .offsets = offsets, .queries = queries, .scale = scale};
    REQUIRE(XISHU_RESULT, queries);
    RETURN_BLOCK_CALL(tensor, pool, &bags, out);
}

xishu_status xishu_block_retrieve_attention_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *queries, double scale, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_queries)
{
    const struct xs_table_bags bags = {
        .indices = indices, .offsets = offsets, .queries = queries, .scale = scale};
    REQUIRE(XISHU_RESULT, queries);
    RETURN_BLOCK_CALL(tensor, pool_backward, &bags, grad_out, grad_stored, grad_queries);
}
