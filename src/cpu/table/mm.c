/* Products of rows with a dense matrix: retrieved on the way, or given. */
#include "cpu/table/layer.h"
#include "cpu/table/mlp.h"
#include "cpu/table/queries.h"

static xishu_status multiply(struct xs_table_call *call, const struct xs_table_row *rows,
                             const xishu_block_layer *given, const xishu_dense *out)
{
    struct xs_layer layer;
    xishu_dense results;
    bool has_scattered = false;
    for (int64_t q = 0; q < out->rows && call->t.scattered_rows > 0 && !has_scattered; q++)
        has_scattered = rows[q].count > 0;
    XS_TRY(xs_layer_open(call, given, has_scattered, &layer));
    XS_TRY(xs_table_stage(call, XS_WRITTEN, out, &results));
    return xs_layer_apply(call, &layer, rows, given->activation, &results);
}

/* The int8 rows go as bags of one through an MLP of one layer. */
static xishu_status multiply_int8(struct xs_table_call *call, const struct xs_table_job *job)
{
    const struct xs_table_bags singles = {.indices = job->indices};
    struct xs_pooling pooling;
    struct xs_mlp mlp = {.pooling = &pooling, .only_dense_rows = true};
    XS_TRY(xs_open_pooling(call, &singles, job->out->rows, &pooling));
    XS_TRY(xs_table_stage(call, XS_WRITTEN, job->out, &mlp.out));
    XS_TRY(xs_prepare_mlp(call, &job->layer, 1, &mlp));
    XS_TRY(multiply(call, pooling.rows, &job->layer, &mlp.out));
    xs_run_mlp(&mlp);
    return XISHU_OK;
}

xishu_status xs_table_retrieve_mm(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_table_row *rows;
    if (call->t.quantized)
        return multiply_int8(call, job);
    XS_TRY(xs_table_locate(call, job->indices, &rows));
    return multiply(call, rows, &job->layer, job->out);
}

struct sieve {
    const struct xs_table_call *call;
    xishu_dense given;
    struct xs_table_row *rows;
};

static void sift(void *context, int64_t lo, int64_t hi, int worker)
{
    enum { FIRST_LOOK = 16 };
    const struct sieve *x = context;
    const int64_t width = x->given.cols;
    (void)worker;
    for (int64_t q = lo; q < hi; q++) {
        const void *row = xs_row_of(&x->given, q);
        struct xs_row_survey found;
        x->call->copy->survey(row, 0, 1, xs_min(width, FIRST_LOOK), &found);
        if (found.nonzeros == 0 && width > FIRST_LOOK)
            x->call->copy->survey(row, 0, 1, width, &found);
        x->rows[q] = (struct xs_table_row){row, found.nonzeros ? XS_DENSE_ROW : 0};
    }
}

/* A row of zeros counts as absent. */
static xishu_status find_nonzero_rows(struct xs_table_call *call, const xishu_dense *given,
                                      struct xs_table_row **rows)
{
    struct sieve x = {.call = call};
    XS_TRY(xs_table_stage(call, XS_READ, given, &x.given));
    XS_TABLE_TAKE(call, x.rows, given->rows);
    xs_parallel_ranges(call->threads, given->rows, xs_table_row_cycles(call), sift, &x);
    *rows = x.rows;
    return XISHU_OK;
}

xishu_status xs_table_mm(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_table_row *found;
    XS_TRY(find_nonzero_rows(call, job->rows, &found));
    return multiply(call, found, &(xishu_block_layer){.weights = job->layer.weights}, job->out);
}

/* grad_weights = rows^T * grad_out, over the rows that are not zero. */
static xishu_status plan_weights(struct xs_table_call *call, const xishu_dense *rows,
                                 const xishu_dense *grad_out, const xishu_dense *grad_weights,
                                 struct xs_gemm_product *product)
{
    struct xs_table_row *found;
    void **inputs, **gradients;
    int64_t count = 0;
    XS_TRY(find_nonzero_rows(call, rows, &found));
    XS_TABLE_TAKE(call, inputs, rows->rows);
    XS_TABLE_TAKE(call, gradients, rows->rows);
    for (int64_t q = 0; q < rows->rows; q++) {
        inputs[count] = (void *)found[q].values;
        gradients[count] = xs_row_of(grad_out, q);
        count += found[q].count != 0;
    }
    struct xs_operand b = xs_gathered_rows(gradients, call->type);
    b.col_stride = grad_out->col_stride;
    *product = xs_table_product(call, rows->cols, grad_out->cols, count,
                                xs_operand_transposed(xs_gathered_rows(inputs, call->type)), b,
                                xs_operand_of(grad_weights));
    return XISHU_OK;
}

xishu_status xs_table_mm_backward(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_gemm_product products[2] = {0};
    if (job->grad_rows)
        products[0] = xs_table_product(call, job->rows->rows, job->rows->cols,
                                       job->layer.weights->cols, xs_operand_of(job->out),
                                       xs_operand_transposed(xs_operand_of(job->layer.weights)),
                                       xs_operand_of(job->grad_rows));
    if (job->grad_weights)
        XS_TRY(plan_weights(call, job->rows, job->out, job->grad_weights, &products[1]));
    return xs_table_run_products(products, COUNT_OF(products));
}
