#include "cpu/table/layer.h"

#include "cpu/common/epilogue.h"
#include "formats/number.h"
#include "runtime/scratch.h"
#include "runtime/threads/cancel.h"

struct xs_gemm_product xs_table_product(const struct xs_table_call *call, int64_t m, int64_t n,
                                        int64_t k, struct xs_operand a, struct xs_operand b,
                                        struct xs_operand c)
{
    return (struct xs_gemm_product){.m = m,
                                    .n = n,
                                    .k = k,
                                    .a = a,
                                    .b = b,
                                    .c = c,
                                    .addend = c,
                                    .alpha = {1},
                                    .schedule = XISHU_SCHEDULE_SLICED_K,
                                    .threads = call->threads};
}

struct xs_gemm_product xs_table_conversion(const struct xs_table_call *call,
                                           const xishu_dense *from, const xishu_dense *to)
{
    const struct xs_operand source = xs_operand_of(from);
    struct xs_gemm_product product =
        xs_table_product(call, to->rows, to->cols, 0, source, source, xs_operand_of(to));
    product.addend = source;
    product.beta[0] = 1;
    return product;
}

xishu_status xs_table_run_products(const struct xs_gemm_product *products, size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (products[i].m > 0 && products[i].n > 0)
            bytes = xs_max(bytes, xs_gemm_bytes(&products[i]));
    void *scratch = xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        if (products[i].m > 0 && products[i].n > 0)
            xs_gemm_in(&products[i], scratch);
    return XISHU_OK;
}

xishu_status xs_table_sums(struct xs_table_call *call, int64_t rows, int64_t cols,
                           xishu_dense *matrix)
{
    const aclDataType type = xs_types[call->type].sum;
    *matrix = xishu_row_major(xs_table_take(call, rows, (size_t)(cols * xs_size_of(type))), type,
                              rows, cols);
    return matrix->data ? XISHU_OK : XISHU_ERROR_MEMORY;
}

static xishu_status as_sums(struct xs_table_call *call, const xishu_dense *d, xishu_dense *view)
{
    *view = *d;
    if (d->type == xs_types[d->type].sum && xs_dense_has_contiguous_rows(d))
        return XISHU_OK;
    XS_TRY(xs_table_sums(call, d->rows, d->cols, view));
    const struct xs_gemm_product product = xs_table_conversion(call, d, view);
    return xs_table_run_products(&product, 1);
}

xishu_status xs_layer_open(struct xs_table_call *call, const xishu_block_layer *given,
                           bool has_scattered, struct xs_layer *layer)
{
    const aclDataType sum_type = xs_types[call->type].sum;
    const int64_t n = given->weights->cols;
    xishu_dense bias;
    *layer = (struct xs_layer){.call = call,
                               .given = given,
                               .sum_type = sum_type,
                               .sum = xs_table_sum_tables[xs_isa()][sum_type],
                               .outputs = {.width = n}};
    if (given->bias && n > 0) {
        XS_TRY(as_sums(call, given->bias, &bias));
    } else {
        XS_TRY(xs_table_sums(call, 1, n, &bias));
        xs_dense_clear(&bias);
    }
    layer->bias = bias.data;
    return has_scattered ? as_sums(call, given->weights, &layer->weights) : XISHU_OK;
}

int64_t xs_layer_select(const struct xs_layer *layer, struct xs_table_row row, int64_t first,
                        struct xs_table_row *selected)
{
    const struct xs_table_view *t = &layer->call->t;
    const int64_t count = xs_min(row.count - first, XS_LAYER_BATCH);
    for (int64_t p = 0; p < count; p++) {
        const int64_t column = xs_column_at(t, xs_scattered_start(t, row) + first + p);
        selected[p] = column < t->width ? xs_dense_row(xs_row_of(&layer->weights, column))
                                        : (struct xs_table_row){layer->bias, 0};
    }
    return count;
}

/* The rows that are not dense. */
struct remainder {
    const struct xs_layer *layer;
    const struct xs_table_row *rows;
    struct xs_epilogue epilogue;
    const xishu_dense *results;
    struct xs_worker_rows sums;
    void *absent_result;
};

/* sums = row * weights + bias */
static void sum_one(const struct xs_layer *layer, struct xs_table_row row, void *sums)
{
    const struct xs_table_call *call = layer->call;
    const int64_t n = layer->outputs.width;
    memcpy(sums, layer->bias, (size_t)(n * xs_size_of(layer->sum_type)));
    for (int64_t first = 0; first < row.count; first += XS_LAYER_BATCH) {
        struct xs_table_row selected[XS_LAYER_BATCH];
        double factors[XS_LAYER_BATCH];
        const int64_t count = xs_layer_select(layer, row, first, selected);
        call->sum->widen(xs_at(row.values, first * call->t.value_size), 1, count, factors);
        layer->sum->add_up(&layer->outputs, &(struct xs_table_sum){.run = {selected, count, NULL},
                                                                   .factors = factors,
                                                                   .sums = sums,
                                                                   .resume = true});
    }
}

static void apply_to_remainder(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct remainder *x = context;
    const size_t bytes = (size_t)(x->results->cols * xs_size_of(x->results->type));
    void *sums = xs_worker_row(x->sums, worker);
    for (int64_t q = lo; q < hi; q++)
        if (x->rows[q].count == 0) {
            memcpy(xs_row_of(x->results, q), x->absent_result, bytes);
        } else if (x->rows[q].count > 0) {
            sum_one(x->layer, x->rows[q], sums);
            xs_finish(&x->epilogue, (struct xs_region){q, 0, 1, x->results->cols}, sums, 0);
        }
}

xishu_status xs_layer_apply(struct xs_table_call *call, const struct xs_layer *layer,
                            const struct xs_table_row *rows, xishu_activation activation,
                            const xishu_dense *results)
{
    const int64_t count = results->rows, n = results->cols;
    struct remainder x = {.layer = layer, .rows = rows, .results = results};
    void **inputs, **outputs;
    int64_t dense = 0, scattered_values = 0;
    if (xs_dense_is_empty(results))
        return XISHU_OK;
    XS_TABLE_TAKE(call, inputs, count);
    XS_TABLE_TAKE(call, outputs, count);
    XS_TRY(xs_table_worker_rows(call, n, &x.sums));
    xishu_dense absent;
    XS_TRY(xs_table_sums(call, 1, n, &absent));
    x.absent_result = absent.data;
    for (int64_t q = 0; q < count; q++) {
        inputs[dense] = (void *)rows[q].values;
        outputs[dense] = xs_dense_at(results, q, 0);
        dense += rows[q].count == XS_DENSE_ROW;
        scattered_values += xs_max(rows[q].count, 0);
    }

    struct xs_gemm_product product = xs_table_product(
        call, call->t.quantized ? 0 : dense, n, call->t.width, xs_gathered_rows(inputs, call->type),
        xs_operand_of(layer->given->weights), xs_gathered_rows(outputs, results->type));
    product.addend =
        (struct xs_operand){.data = layer->bias, .col_stride = 1, .type = layer->sum_type};
    product.beta[0] = layer->given->bias != NULL;
    product.activation = activation;
    XS_TRY(xs_table_run_products(&product, 1));

    if (dense < count) {
        const double sweeps = (double)(count - dense + scattered_values) / (double)count;
        const struct xs_scaling unscaled = xs_no_scaling(call->type);
        x.epilogue = xs_epilogue_of(results, results->type, &unscaled);
        x.epilogue.activation = activation;
        struct xs_epilogue of_absent = x.epilogue;
        of_absent.c.data = x.absent_result;
        xs_finish(&of_absent, (struct xs_region){0, 0, 1, n}, layer->bias, 0);
        xs_cancellable_ranges(call->threads, count, 2 + sweeps * (10 + (double)n / 4),
                              apply_to_remainder, &x);
    }
    return XISHU_OK;
}
