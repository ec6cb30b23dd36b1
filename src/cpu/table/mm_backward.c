/* The gradients of retrieve_mm. Queries for one row share their input, so their gradients are added
 * up first, and every product is over distinct rows. The misses count as one more row. */
#include "cpu/table/gradient.h"
#include "cpu/table/layer.h"
#include "runtime/threads/cancel.h"

struct backward {
    struct xs_table_call *call;
    struct xs_layer layer;
    struct xs_touched touched;
    int64_t count;                 /* Of groups, with that of the misses, which is last. */
    struct xs_table_row *distinct; /* Each group's row. */
    struct xs_table_row *addends;  /* The rows of grad_out, group by group. */
    int64_t addend_count;
    xishu_dense z, slopes; /* For each group: before the activation, and the gradient of that. */
    xishu_block_gradient *grad_stored;
};

static double row_cycles(const struct backward *x)
{
    return 20 + (double)x->layer.outputs.width / 2;
}

static void find_slopes(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct backward *x = context;
    const int64_t *starts = x->touched.groups.starts;
    (void)worker;
    for (int64_t g = lo; g < hi; g++) {
        const int64_t first = starts[g], end = g + 1 < x->count ? starts[g + 1] : x->addend_count;
        const struct xs_table_sum sum = {.run = {x->addends + first, end - first, NULL},
                                         .sums = xs_row_of(&x->slopes, g)};
        x->call->sum->add_up(&x->layer.outputs, &sum);
        if (x->layer.given->activation != XISHU_ACTIVATION_NONE && end > first)
            x->layer.sum->pass_back(xs_row_of(&x->z, g), sum.sums, x->slopes.cols,
                                    x->layer.given->activation);
    }
}

static xishu_status pass_through_activation(struct backward *x, const xishu_dense *grad_out,
                                            bool with_misses)
{
    struct xs_table_call *call = x->call;
    const struct xs_groups *groups = &x->touched.groups;
    xishu_dense given;
    XS_TRY(xs_table_stage(call, XS_READ, grad_out, &given));
    XS_TABLE_TAKE(call, x->distinct, x->count);
    XS_TABLE_TAKE(call, x->addends, given.rows);
    for (int64_t g = 0; g < groups->count; g++)
        x->distinct[g] = xs_touched_row(&x->touched, g);
    x->distinct[groups->count] = (struct xs_table_row){NULL, 0};
    for (int64_t i = 0; i < groups->starts[groups->count]; i++)
        x->addends[x->addend_count++] = xs_dense_row(xs_row_of(&given, groups->sorted[i].item));
    for (int64_t q = 0; q < given.rows && with_misses; q++)
        if (x->touched.rows[q].count == 0)
            x->addends[x->addend_count++] = xs_dense_row(xs_row_of(&given, q));

    if (x->layer.given->activation != XISHU_ACTIVATION_NONE) {
        XS_TRY(xs_table_sums(call, x->count, given.cols, &x->z));
        XS_TRY(xs_layer_apply(call, &x->layer, x->distinct, XISHU_ACTIVATION_NONE, &x->z));
    }
    XS_TRY(xs_table_sums(call, x->count, given.cols, &x->slopes));
    xs_cancellable_ranges(call->threads, x->count,
                          (1 + (double)x->addend_count / (double)x->count) * row_cycles(x),
                          find_slopes, x);
    return XISHU_OK;
}

/* ---- The weights ---- */

/* The scattered values, grouped by column, each with its row's slopes. */
struct by_column {
    const struct backward *x;
    struct xs_groups groups;
    struct xs_table_row *slopes;
    double *values;
    xishu_dense sums;
};

static void sum_columns(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct by_column *c = context;
    const int64_t *starts = c->groups.starts;
    (void)worker;
    for (int64_t g = lo; g < hi; g++) {
        const int64_t first = starts[g], column = c->groups.sorted[first].key;
        if (column < c->sums.rows)
            c->x->layer.sum->add_up(
                &c->x->layer.outputs,
                &(struct xs_table_sum){.run = {c->slopes + first, starts[g + 1] - first, NULL},
                                       .factors = c->values + first,
                                       .sums = xs_row_of(&c->sums, column)});
    }
}

/* *sums = (the scattered rows)^T * their slopes */
static xishu_status sum_scattered(const struct backward *x, xishu_dense *sums)
{
    struct xs_table_call *call = x->call;
    const int64_t first_group = x->touched.dense_groups, rows = x->count - 1 - first_group;
    const int64_t *starts = x->touched.value_starts, count = starts[rows];
    struct by_column c = {.x = x};
    struct xs_keyed *items;
    int64_t *group_of;
    double *values;
    XS_TABLE_TAKE(call, items, count);
    XS_TABLE_TAKE(call, group_of, count);
    XS_TABLE_TAKE(call, values, count);
    for (int64_t r = 0; r < rows; r++) {
        const struct xs_table_row row = x->distinct[first_group + r];
        call->sum->widen(row.values, 1, row.count, values + starts[r]);
        for (int64_t p = 0, i = starts[r]; p < row.count; p++, i++) {
            items[i] =
                (struct xs_keyed){xs_column_at(&call->t, xs_scattered_start(&call->t, row) + p), i};
            group_of[i] = first_group + r;
        }
    }
    XS_TRY(xs_table_group(call, items, count, &c.groups));
    XS_TABLE_TAKE(call, c.slopes, count);
    XS_TABLE_TAKE(call, c.values, count);
    for (int64_t i = 0; i < count; i++) {
        c.slopes[i] = xs_dense_row(xs_row_of(&x->slopes, group_of[c.groups.sorted[i].item]));
        c.values[i] = values[c.groups.sorted[i].item];
    }
    XS_TRY(xs_table_sums(call, call->t.width, x->slopes.cols, &c.sums));
    xs_dense_clear(&c.sums);
    xs_cancellable_ranges(call->threads, c.groups.count,
                          (double)count / (double)c.groups.count * row_cycles(x), sum_columns, &c);
    *sums = c.sums;
    return XISHU_OK;
}

static xishu_status plan_weights(const struct backward *x, const xishu_dense *grad_weights,
                                 struct xs_gemm_product *product)
{
    struct xs_table_call *call = x->call;
    const int64_t dense = x->touched.dense_groups;
    void **inputs;
    xishu_dense scattered;
    XS_TABLE_TAKE(call, inputs, dense);
    for (int64_t g = 0; g < dense; g++)
        inputs[g] = (void *)x->distinct[g].values;
    *product = xs_table_product(call, call->t.width, x->slopes.cols, dense,
                                xs_operand_transposed(xs_gathered_rows(inputs, call->type)),
                                xs_operand_of(&x->slopes), xs_operand_of(grad_weights));
    if (dense < x->touched.groups.count) {
        XS_TRY(sum_scattered(x, &scattered));
        product->addend = xs_operand_of(&scattered);
        product->beta[0] = 1;
    }
    return XISHU_OK;
}

/* ---- The bias and the stored values ---- */

static xishu_status plan_bias(const struct backward *x, const xishu_dense *grad_bias,
                              struct xs_gemm_product *product)
{
    struct xs_table_row *slopes;
    xishu_dense total;
    XS_TABLE_TAKE(x->call, slopes, x->count);
    XS_TRY(xs_table_sums(x->call, 1, x->slopes.cols, &total));
    for (int64_t g = 0; g < x->count; g++)
        slopes[g] = xs_dense_row(xs_row_of(&x->slopes, g));
    x->layer.sum->add_up(&x->layer.outputs, &(struct xs_table_sum){.run = {slopes, x->count, NULL},
                                                                   .sums = total.data});
    *product = xs_table_conversion(x->call, &total, grad_bias);
    return XISHU_OK;
}

/* A scattered value's gradient is its row's slopes . its column's row of the weights. */
static void write_scattered(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct backward *x = context;
    (void)worker;
    for (int64_t r = lo; r < hi; r++) {
        const int64_t g = x->touched.dense_groups + r;
        for (int64_t first = 0; first < x->distinct[g].count; first += XS_LAYER_BATCH) {
            struct xs_table_row selected[XS_LAYER_BATCH];
            double dots[XS_LAYER_BATCH];
            const int64_t count = xs_layer_select(&x->layer, x->distinct[g], first, selected),
                          at = x->touched.value_starts[r] + first;
            x->layer.sum->dots(&x->layer.outputs, (struct xs_table_run){selected, count, NULL},
                               xs_row_of(&x->slopes, g), dots);
            x->call->sum->narrow(
                dots, count, xs_at(x->grad_stored->scattered.values, at * x->call->t.value_size),
                1);
        }
    }
}

xishu_status xs_table_retrieve_mm_backward(struct xs_table_call *call,
                                           const struct xs_table_job *job)
{
    struct backward x = {.call = call, .grad_stored = job->grad_stored};
    struct xs_gemm_product products[3] = {0};
    struct xs_table_row *rows;
    XS_TRY(xs_table_locate(call, job->indices, &rows));
    XS_TRY(xs_table_touched(call, rows, job->indices->rows, &x.touched));
    const int64_t dense = x.touched.dense_groups, scattered = x.touched.groups.count - dense;
    x.count = dense + scattered + 1;
    if (job->grad_stored)
        XS_TRY(xs_check_gradient_room(&x.touched, job->grad_stored));
    XS_TRY(xs_layer_open(call, &job->layer, scattered > 0, &x.layer));
    XS_TRY(pass_through_activation(&x, job->out, job->grad_bias != NULL));

    if (job->grad_weights)
        XS_TRY(plan_weights(&x, job->grad_weights, &products[0]));
    if (job->grad_bias)
        XS_TRY(plan_bias(&x, job->grad_bias, &products[1]));
    if (job->grad_stored) {
        const xishu_dense out =
            xishu_row_major(job->grad_stored->dense.values, call->type, dense, call->t.width);
        products[2] = xs_table_product(
            call, dense, out.cols, job->out->cols, xs_operand_of(&x.slopes),
            xs_operand_transposed(xs_operand_of(job->layer.weights)), xs_operand_of(&out));
    }
    XS_TRY(xs_table_run_products(products, COUNT_OF(products)));
    if (job->grad_stored) {
        const double values_each =
            (double)x.touched.value_starts[scattered] / (double)xs_max(scattered, 1);
        xs_write_gradient_indices(call, &x.touched, job->grad_stored);
        xs_cancellable_ranges(call->threads, scattered, values_each * row_cycles(&x),
                              write_scattered, &x);
    }
    return XISHU_OK;
}
