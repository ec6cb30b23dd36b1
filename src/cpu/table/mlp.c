#include "cpu/table/mlp.h"

#include "cpu/table/layer.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

/* A tile's rows share each panel of weights. Prefetching the next tile's rows meanwhile is slower
 * on Ice Lake: the arithmetic waits for each one's page walk. */
enum { MOST_TILE_ROWS = 8 * XS_LAYER_TILE_ROWS };

/* An odd number of cache lines, so that rows do not compete for the same sets. */
static int64_t padded(int64_t values, int64_t size)
{
    return (xs_ceil_div(values * size, XS_CACHE_LINE) | 1) * (XS_CACHE_LINE / size);
}

/* The layer in the sum type, in `memory`: the bias, and then the weights. */
static xishu_status convert_layer(const struct xs_table_call *call, const xishu_block_layer *given,
                                  char **memory, struct xs_tile_layer *layer)
{
    const aclDataType type = xs_types[call->type].sum;
    const int64_t k = given->weights->rows, n = given->weights->cols, size = xs_size_of(type),
                  ld = padded(n, size);
    const xishu_dense bias = {*memory, type, 1, n, ld, 1},
                      weights = {*memory + ld * size, type, k, n, ld, 1};
    struct xs_gemm_product conversions[2] = {xs_table_conversion(call, given->weights, &weights)};
    if (given->bias)
        conversions[1] = xs_table_conversion(call, given->bias, &bias);
    else
        xs_dense_clear(&bias);
    *layer = (struct xs_tile_layer){k, n, ld, weights.data, bias.data, given->activation};
    *memory += (k + 1) * ld * size;
    return xs_table_run_products(conversions, COUNT_OF(conversions));
}

xishu_status xs_prepare_mlp(struct xs_table_call *call, const xishu_block_layer *layers,
                            int64_t count, struct xs_mlp *mlp)
{
    const aclDataType type = xs_types[call->type].sum;
    const int64_t size = xs_size_of(type), share = xs_ceil_div(mlp->out.rows, call->threads);
    int64_t widest = call->t.width, values = 0;
    char *memory;
    for (int64_t l = 0; l < count; l++) {
        const xishu_dense *weights = layers[l].weights;
        widest = xs_max(widest, weights->cols);
        /* The cap fails to allocate, and keeps the total from overflowing. */
        values = xs_min(values + (weights->rows + 1) * padded(weights->cols, size), XS_MAX_COUNT);
    }
    mlp->kernels = xs_table_layer_tables[xs_isa()][type];
    mlp->layer_count = count;
    mlp->ld = padded(widest, size);
    mlp->tile_rows = xs_min(xs_round_up(xs_max(share, 1), XS_LAYER_TILE_ROWS), MOST_TILE_ROWS);
    XS_TRY(xs_table_worker_rows(call, 2 * mlp->tile_rows * mlp->ld, &mlp->tiles));
    XS_TABLE_TAKE(call, mlp->layers, count);
    XS_TABLE_TAKE(call, memory, values * size);
    for (int64_t l = 0; l < count; l++)
        XS_TRY(convert_layer(call, &layers[l], &memory, &mlp->layers[l]));
    return XISHU_OK;
}

static void run_tile(void *context, int64_t index, int worker)
{
    const struct xs_mlp *mlp = context;
    const struct xs_pooling *x = mlp->pooling;
    const aclDataType type = xs_types[x->call->type].sum;
    const int64_t lo = index * mlp->tile_rows, hi = xs_min(lo + mlp->tile_rows, x->count);
    const int64_t rows = xs_round_up(hi - lo, XS_LAYER_TILE_ROWS),
                  pitch = mlp->ld * xs_size_of(type);
    char *from = xs_worker_row(mlp->tiles, worker), *to = from + mlp->tile_rows * pitch;
    xs_pool_bags(x, lo, hi, worker,
                 &(xishu_dense){from, type, hi - lo, x->call->t.width, mlp->ld, 1});
    memset(from + (hi - lo) * pitch, 0, (size_t)((rows - (hi - lo)) * pitch));

    for (int64_t l = 0; l < mlp->layer_count; l++) {
        char *const result = to;
        mlp->kernels->apply(&mlp->layers[l], from, result, rows, mlp->ld);
        to = from;
        from = result;
    }
    const struct xs_table_view results = {.width = mlp->out.cols};
    for (int64_t b = lo; b < hi; b++)
        if (!mlp->only_dense_rows || x->rows[b].count == XS_DENSE_ROW)
            x->call->sum->add_up(&results, &(struct xs_table_sum){.sums = from + (b - lo) * pitch,
                                                                  .resume = true,
                                                                  .out = xs_row_of(&mlp->out, b)});
}

void xs_run_mlp(struct xs_mlp *mlp)
{
    enum { PRODUCTS_A_CYCLE = 16 };
    const struct xs_pooling *x = mlp->pooling;
    double cycles = (double)x->starts[x->count] * xs_table_row_cycles(x->call);
    for (int64_t l = 0; l < mlp->layer_count; l++)
        cycles += (double)x->count * (double)mlp->layers[l].inputs * (double)mlp->layers[l].ld /
                  PRODUCTS_A_CYCLE;
    if (!xs_dense_is_empty(&mlp->out))
        xs_cancellable_for(xs_threads_for(x->call->threads, cycles),
                           xs_ceil_div(x->count, mlp->tile_rows), run_tile, mlp);
}

xishu_status xs_table_pool_mlp(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_pooling pooling;
    struct xs_mlp mlp = {.pooling = &pooling};
    XS_TRY(xs_open_pooling(call, &job->bags, job->out->rows, &pooling));
    XS_TRY(xs_table_stage(call, XS_WRITTEN, job->out, &mlp.out));
    XS_TRY(xs_prepare_mlp(call, job->layers, job->layer_count, &mlp));
    xs_run_mlp(&mlp);
    return XISHU_OK;
}
