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

static const char *name_of_out(const struct xs_table_job *j)
{
    return j->backward || updates(j) ? "grad_out" : "out";
}

static xishu_status check_stored_rows(const struct xs_table_job *j)
{
    const int64_t last = xs_max(j->t.batch, j->t.rows) - 1;
    XS_TRY(check_integers(j->indices, "indices", j->t.dense_rows + j->t.scattered_rows,
                          j->dimensions - 1));
    if (j->indices->type == ACL_INT32 && last > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_TYPE, "indices is ACL_INT32, which cannot count to %" PRId64,
                       last);
    return XISHU_OK;
}

static xishu_status check_bags(const struct xs_table_job *j)
{
    const struct xs_table_bags *bags = &j->bags;
    XS_TRY(check_integers(bags->offsets, "offsets", ANY, 1));
    XS_TRY(xs_check_table_rows(j->out, name_of_out(j), j->type, ANY, j->t.width));
    const int64_t count = j->out->rows;
    if (bags->offsets->rows != count && bags->offsets->rows != count + 1)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "offsets has %" PRId64 " entries, but %s has %" PRId64 " rows",
                       bags->offsets->rows, name_of_out(j), count);
    if (bags->mode != XISHU_BAG_SUM && bags->mode != XISHU_BAG_MEAN)
        return XS_FAIL(XISHU_ERROR_VALUE, "mode is %d, which is not a xishu_bag_mode",
                       (int)bags->mode);
    XS_TRY(check_optional(bags->weights, "weights", j->type, j->indices->rows, 1));
    XS_TRY(check_optional(j->grad_weights, "grad_weights", j->type, j->indices->rows, 1));
    XS_TRY(check_optional(bags->queries, "queries", j->type, count, j->t.width));
    return check_optional(j->grad_queries, "grad_queries", j->type, count, j->t.width);
}

static xishu_status check_layer(const struct xs_table_job *j, int64_t rows)
{
    const struct xs_table_layer *layer = &j->layer;
    XS_TRY(xs_check_table_rows(layer->weights, "weights", j->type, j->t.width, ANY));
    const int64_t n = layer->weights->cols;
    XS_TRY(check_optional(layer->bias, "bias", j->type, 1, n));
    if ((unsigned)layer->activation > XISHU_ACTIVATION_GELU)
        return XS_FAIL(XISHU_ERROR_VALUE, "activation is %d, which is not a xishu_activation",
                       (int)layer->activation);
    XS_TRY(xs_check_table_rows(j->out, name_of_out(j), j->type, rows, n));
    XS_TRY(check_optional(j->grad_rows, "grad_rows", j->type, rows, j->t.width));
    XS_TRY(check_optional(j->grad_weights, "grad_weights", j->type, j->t.width, n));
    return check_optional(j->grad_bias, "grad_bias", j->type, 1, n);
}

static xishu_status check_table(const struct xs_job *job)
{
    const struct xs_table_job *j = &job->table;
    union xs_scalar alpha;
    if (updates(j))
        XS_TRY(xs_convert_scalar(j->alpha, xs_types[j->type].sum, "alpha", &alpha));

    switch (j->step) {
    case XS_DECOMPRESS:
        return xs_check_table_rows(j->out, name_of_out(j), j->type, j->t.batch * j->t.rows,
                                   j->t.width);
    case XS_STORED_ROWS:
        return check_stored_rows(j);
    case XS_UPDATE:
        return xs_check_not_null(j->grad_stored, "gradient");
    case XS_MM:
        XS_TRY(xs_check_dense_shape(j->rows, "rows"));
        return check_layer(j, j->rows->rows);
    default:
        XS_TRY(xs_check_table_indices(j->indices, j->dimensions));
    }
    switch (j->step) {
    case XS_RETRIEVE:
        return xs_check_table_rows(j->out, name_of_out(j), j->type, j->indices->rows, j->t.width);
    case XS_RETRIEVE_MM:
        return check_layer(j, j->indices->rows);
    case XS_GRADIENT_CAPACITY:
        return xs_check_not_null(j->grad_stored, "gradient");
    default:
        return check_bags(j);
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
    };
    struct xs_span arrays[XS_TABLE_ARRAYS];
    if (j->tensor)
        xs_table_spans(j->tensor, arrays);
    for (int i = 0; j->tensor && i < XS_TABLE_ARRAYS; i++)
        XS_TRY(xs_use_array(operands, arrays[i], 1, updates(j) ? XS_WRITES : XS_READS));
    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (views[i].view)
            XS_TRY(xs_use_dense(operands, views[i].view, views[i].name,
                                views[i].written ? XS_WRITES : XS_READS));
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
