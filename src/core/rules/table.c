/* The rules of the operators on CSR-Block tables. */
#include <math.h>

#include "core/rules.h"
#include "formats/number.h"

enum { ANY = -1 }; /* A size that an operand sets rather than follows. */

static xishu_status check_size(const xishu_dense *d, const char *name, int64_t rows, int64_t cols)
{
    XS_TRY(xs_check_dense_shape(d, name));
    rows = rows == ANY ? d->rows : rows;
    cols = cols == ANY ? d->cols : cols;
    if (d->rows == rows && d->cols == cols)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "%s is %" PRId64 " x %" PRId64 "; it must be %" PRId64 " x %" PRId64, name,
                   d->rows, d->cols, rows, cols);
}

xishu_status xs_check_table_rows(const xishu_dense *rows, const char *name, aclDataType type,
                                 int64_t count, int64_t width)
{
    XS_TRY(xs_check_not_null(rows, name));
    if (rows->type != type)
        return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s; it must be %s, as the rows are", name,
                       xs_type_name(rows->type), xs_type_name(type));
    return check_size(rows, name, count, width);
}

static xishu_status check_optional(const xishu_dense *d, const char *name, aclDataType type,
                                   int64_t rows, int64_t cols)
{
    return d ? xs_check_table_rows(d, name, type, rows, cols) : XISHU_OK;
}

static xishu_status check_integers(const xishu_dense *d, const char *name, int64_t rows,
                                   int64_t cols)
{
    XS_TRY(xs_check_not_null(d, name));
    XS_TRY(xs_check_index_type(d->type, name));
    return check_size(d, name, rows, cols);
}

xishu_status xs_check_table_indices(const xishu_dense *indices, int64_t dimensions)
{
    return check_integers(indices, "indices", ANY, dimensions - 1);
}

static bool updates(const struct xs_table_job *j)
{
    return j->step == XS_UPDATE || j->step == XS_POOL_UPDATE;
}

static bool edits(const struct xs_table_job *j)
{
    return j->step == XS_ENSURE || j->step == XS_INSERT || j->step == XS_REMOVE;
}

static const char *name_of_out(const struct xs_table_job *j)
{
    if (j->step == XS_REINDEX)
        return "the new meta";
    return j->backward || updates(j) ? "grad_out" : "out";
}

static xishu_status check_stored_rows(const struct xs_table_job *j)
{
    const int64_t last = xs_max(j->t.batch, j->t.rows) - 1;
    XS_TRY(check_integers(j->indices, "indices", xs_stored_row_count(&j->t), j->dimensions - 1));
    if (j->indices->type == ACL_INT32 && last > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_TYPE, "indices is ACL_INT32, which cannot count to %" PRId64,
                       last);
    return XISHU_OK;
}

static xishu_status check_offsets(const struct xs_table_job *j)
{
    const xishu_dense *offsets = j->bags.offsets;
    const int64_t count = j->out->rows, queries = j->indices->rows;
    if (!offsets && (count > 0 ? queries % count : queries) != 0)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%" PRId64 " indices do not make %" PRId64 " bags of equal length", queries,
                       count);
    if (!offsets)
        return XISHU_OK;
    XS_TRY(check_integers(offsets, "offsets", ANY, 1));
    if (offsets->rows != count && offsets->rows != count + 1)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "offsets has %" PRId64 " entries, but %s has %" PRId64 " rows",
                       offsets->rows, name_of_out(j), count);
    return XISHU_OK;
}

static xishu_status check_bags(const struct xs_table_job *j, int64_t result_width)
{
    const struct xs_table_bags *bags = &j->bags;
    XS_TRY(xs_check_table_rows(j->out, name_of_out(j), j->type, ANY, result_width));
    XS_TRY(check_offsets(j));
    const int64_t count = j->out->rows;
    if ((unsigned)bags->mode > XISHU_BAG_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "mode is %d, which is not a xishu_bag_mode",
                       (int)bags->mode);
    if (bags->mode == XISHU_BAG_MAX && (bags->weights || j->grad_weights))
        return XS_FAIL(XISHU_ERROR_VALUE, "a maximum takes no weights");
    if (bags->has_padding && (bags->padding_row < 0 || bags->padding_row >= j->t.rows))
        return XS_FAIL(XISHU_ERROR_INDEX,
                       "the padding row is %" PRId64 ", outside the %" PRId64 " rows",
                       bags->padding_row, j->t.rows);
    XS_TRY(check_optional(bags->weights, "weights", j->type, j->indices->rows, 1));
    XS_TRY(check_optional(j->grad_weights, "grad_weights", j->type, j->indices->rows, 1));
    XS_TRY(check_optional(bags->queries, "queries", j->type, count, j->t.width));
    return check_optional(j->grad_queries, "grad_queries", j->type, count, j->t.width);
}

static xishu_status check_layer(const xishu_block_layer *layer, aclDataType type, int64_t inputs)
{
    XS_TRY(xs_check_table_rows(layer->weights, "weights", type, inputs, ANY));
    XS_TRY(check_optional(layer->bias, "bias", type, 1, layer->weights->cols));
    if ((unsigned)layer->activation > XISHU_ACTIVATION_GELU)
        return XS_FAIL(XISHU_ERROR_VALUE, "activation is %d, which is not a xishu_activation",
                       (int)layer->activation);
    return XISHU_OK;
}

static xishu_status check_product(const struct xs_table_job *j, int64_t rows)
{
    XS_TRY(check_layer(&j->layer, j->type, j->t.width));
    const int64_t n = j->layer.weights->cols;
    XS_TRY(xs_check_table_rows(j->out, name_of_out(j), j->type, rows, n));
    XS_TRY(check_optional(j->grad_rows, "grad_rows", j->type, rows, j->t.width));
    XS_TRY(check_optional(j->grad_weights, "grad_weights", j->type, j->t.width, n));
    return check_optional(j->grad_bias, "grad_bias", j->type, 1, n);
}

static xishu_status check_mlp(const struct xs_table_job *j)
{
    int64_t width = j->t.width;
    if (j->layer_count < 1)
        return XS_FAIL(XISHU_ERROR_VALUE, "there are %" PRId64 " layers; an MLP needs 1 or more",
                       j->layer_count);
    XS_TRY(xs_check_not_null(j->layers, "layers"));
    for (int64_t l = 0; l < j->layer_count; l++) {
        XS_TRY(check_layer(&j->layers[l], j->type, width));
        width = j->layers[l].weights->cols;
        if (width > INT32_MAX)
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "layers[%" PRId64 "] has %" PRId64 " outputs; it must be below 2^31", l,
                           width);
    }
    return check_bags(j, width);
}

static xishu_status check_optimizer(const struct xs_table_job *j)
{
    const xishu_block_optimizer *o = j->optimizer;
    const aclDataType type = xs_types[j->type].sum;
    union xs_scalar converted;
    if (!o)
        return xs_convert_scalar(j->alpha, type, "alpha", &converted);
    XS_TRY(xs_check_reserved(o->reserved, COUNT_OF(o->reserved)));
    XS_TRY(xs_convert_scalar(o->rate, type, "rate", &converted));
    if ((unsigned)o->rule > XISHU_STEP_ROWWISE_ADAGRAD)
        return XS_FAIL(XISHU_ERROR_VALUE, "rule is %d, which is not a xishu_step_rule",
                       (int)o->rule);
    if (o->rule == XISHU_STEP_SGD)
        return XISHU_OK;
    if (!(o->epsilon >= 0))
        return XS_FAIL(XISHU_ERROR_VALUE, "epsilon is %g; it must be 0 or more", o->epsilon);
    XS_TRY(xs_convert_scalar(o->epsilon, type, "epsilon", &converted));
    if (o->dense_sums.type != type)
        return XS_FAIL(XISHU_ERROR_TYPE, "dense_sums is %s; it must be %s",
                       xs_type_name(o->dense_sums.type), xs_type_name(type));
    XS_TRY(check_size(&o->dense_sums, "dense_sums", j->t.dense_rows,
                      o->rule == XISHU_STEP_ADAGRAD ? j->t.width : 1));
    if (!xs_dense_is_empty(&o->dense_sums) && !xs_dense_has_contiguous_rows(&o->dense_sums))
        return XS_FAIL(XISHU_ERROR_VALUE, "dense_sums has col_stride %" PRId64 "; it must be 1",
                       o->dense_sums.col_stride);
    return XISHU_OK;
}

static xishu_status check_storage(const struct xs_table_job *j)
{
    const xishu_dense *storage = j->edit.storage;
    if (storage->rows < j->t.dense_rows || storage->rows > XS_MAX_COUNT / xs_max(j->t.width, 1))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "capacity is %" PRId64 "; it must hold the %" PRId64
                       " dense rows, and at most 2^48 values",
                       storage->rows, j->t.dense_rows);
    XS_TRY(xs_check_dense_shape(storage, "the dense array"));
    return xs_table_check_row_major(storage);
}

static xishu_status check_edit(const struct xs_table_job *j)
{
    const xishu_dense *slots = j->edit.slots;
    if (j->edit.storage)
        XS_TRY(check_storage(j));
    XS_TRY(xs_check_known_flags(j->edit.flags, XISHU_BLOCK_REPLACE));
    if (j->rows || j->step == XS_INSERT)
        XS_TRY(xs_check_table_rows(j->rows, "rows", j->type, j->indices->rows, j->t.width));
    if (!slots)
        return j->step == XS_FIND ? xs_check_not_null(slots, "slots") : XISHU_OK;
    if (slots->type != ACL_INT64)
        return XS_FAIL(XISHU_ERROR_TYPE, "slots is %s; it must be ACL_INT64",
                       xs_type_name(slots->type));
    return check_size(slots, "slots", j->indices->rows, 1);
}

static xishu_status check_quantization(const struct xs_table_job *j)
{
    XS_TRY(xs_check_not_null(j->out, "out"));
    if (j->out->type != ACL_INT8)
        return XS_FAIL(XISHU_ERROR_TYPE, "out is %s; it must be ACL_INT8",
                       xs_type_name(j->out->type));
    return check_size(j->out, "out", j->t.dense_rows, j->t.width + XISHU_BLOCK_INT8_TRAILER);
}

static xishu_status check_table(const struct xs_job *job)
{
    const struct xs_table_job *j = &job->table;
    if (j->t.quantized &&
        (j->backward || updates(j) || edits(j) || j->bags.queries || j->step == XS_QUANTIZE))
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                       "the table is int8: it has no attention or gradients, and cannot change");
    if (updates(j))
        XS_TRY(check_optimizer(j));

    switch (j->step) {
    case XS_DECOMPRESS:
        return xs_check_table_rows(j->out, name_of_out(j), j->type, j->t.batch * j->t.rows,
                                   j->t.width);
    case XS_STORED_ROWS:
        return check_stored_rows(j);
    case XS_UPDATE:
        return xs_check_not_null(j->grad_stored, "gradient");
    case XS_QUANTIZE:
        return check_quantization(j);
    case XS_REINDEX:
        if (j->edit.room < 0)
            return XS_FAIL(XISHU_ERROR_VALUE, "room is %" PRId64 "; it must be 0 or more",
                           j->edit.room);
        return j->out ? xs_check_dense_shape(j->out, name_of_out(j)) : XISHU_OK;
    case XS_MM:
        XS_TRY(xs_check_dense_shape(j->rows, "rows"));
        return check_product(j, j->rows->rows);
    default:
        XS_TRY(xs_check_table_indices(j->indices, j->dimensions));
    }
    switch (j->step) {
    case XS_RETRIEVE:
        return xs_check_table_rows(j->out, name_of_out(j), j->type, j->indices->rows, j->t.width);
    case XS_RETRIEVE_MM:
        return check_product(j, j->indices->rows);
    case XS_GRADIENT_CAPACITY:
        return xs_check_not_null(j->grad_stored, "gradient");
    case XS_POOL_MLP:
        return check_mlp(j);
    case XS_POOL:
    case XS_POOL_UPDATE:
        return check_bags(j, j->t.width);
    default:
        return check_edit(j);
    }
}

/* An output has room for its capacity, and an input holds its count. */
static xishu_status use_entries(struct xs_operands *operands, const xishu_block_entries *entries,
                                int64_t width, int64_t size, const char *indices,
                                const char *values, enum xs_access access)
{
    const int64_t count = access == XS_WRITES ? entries->capacity : entries->count;
    if (count < 0 || count > XS_MAX_COUNT / xs_max(width, 1))
        return XS_FAIL(XISHU_ERROR_VALUE, "the %s of %s is %" PRId64,
                       access == XS_WRITES ? "capacity" : "count", indices, count);
    XS_TRY(xs_use_array(operands, xs_span_of(entries->indices, count * 8, indices), 8, access));
    return xs_use_array(operands, xs_span_of(entries->values, count * width * size, values), size,
                        access);
}

/* Layers are only read, so each can be forgotten once it is checked, however many there are. */
static xishu_status use_layers(const struct xs_table_job *j, struct xs_operands *operands)
{
    const int others = operands->count;
    for (int64_t l = 0; l < j->layer_count; l++) {
        XS_TRY(xs_use_dense(operands, j->layers[l].weights, "weights", XS_READS));
        if (j->layers[l].bias)
            XS_TRY(xs_use_dense(operands, j->layers[l].bias, "bias", XS_READS));
        operands->count = others;
    }
    return XISHU_OK;
}

static xishu_status use_sums(const struct xs_table_job *j, struct xs_operands *operands)
{
    const xishu_block_optimizer *o = j->optimizer;
    if (!o || o->rule == XISHU_STEP_SGD)
        return XISHU_OK;
    const int64_t size = xs_size_of(o->dense_sums.type);
    XS_TRY(xs_use_dense(operands, &o->dense_sums, "dense_sums", XS_WRITES));
    return xs_use_array(
        operands, xs_span_of(o->scattered_sums, j->t.scattered_values * size, "scattered_sums"),
        size, XS_WRITES);
}

static xishu_status use_table(const struct xs_job *job, struct xs_operands *operands)
{
    const struct xs_table_job *j = &job->table;
    const struct {
        const xishu_dense *view;
        const char *name;
        bool written;
    } views[] = {
        {j->indices, "indices", j->step == XS_STORED_ROWS},
        {j->rows, "rows", false},
        {j->bags.offsets, "offsets", false},
        {j->bags.weights, "weights", false},
        {j->bags.queries, "queries", false},
        {j->layer.weights, "weights", false},
        {j->layer.bias, "bias", false},
        {j->out, name_of_out(j), !j->backward && !updates(j)},
        {j->grad_rows, "grad_rows", true},
        {j->grad_weights, "grad_weights", true},
        {j->grad_bias, "grad_bias", true},
        {j->grad_queries, "grad_queries", true},
        {j->edit.slots, "slots", true},
        {j->edit.storage, "the dense array", true},
    };
    struct xs_span arrays[XS_TABLE_ARRAYS];
    if (j->tensor)
        xs_table_spans(j->tensor, arrays);
    /* The storage takes the place of the first. */
    for (int i = j->edit.storage != NULL; j->tensor && i < XS_TABLE_ARRAYS; i++)
        XS_TRY(xs_use_array(operands, arrays[i], 1, updates(j) || edits(j) ? XS_WRITES : XS_READS));
    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (views[i].view)
            XS_TRY(xs_use_dense(operands, views[i].view, views[i].name,
                                views[i].written ? XS_WRITES : XS_READS));
    XS_TRY(use_layers(j, operands));
    XS_TRY(use_sums(j, operands));
    if (!j->grad_stored || j->step == XS_GRADIENT_CAPACITY)
        return XISHU_OK;

    const enum xs_access access = j->backward ? XS_WRITES : XS_READS;
    XS_TRY(use_entries(operands, &j->grad_stored->dense, j->t.width, j->t.value_size,
                       "the gradient's dense.indices", "the gradient's dense.values", access));
    return use_entries(operands, &j->grad_stored->scattered, 1, j->t.value_size,
                       "the gradient's scattered.indices", "the gradient's scattered.values",
                       access);
}

static struct xs_outline outline_table(const struct xs_job *job)
{
    const struct xs_table_job *j = &job->table;
    const double work = j->indices ? (double)j->indices->rows * (double)j->t.width : INFINITY;
    return (struct xs_outline){j->type, "the table", NULL, NULL, work, .threads = j->threads};
}

const struct xs_rules xs_table_rules = {"CSR-Block", check_table, use_table, outline_table};
