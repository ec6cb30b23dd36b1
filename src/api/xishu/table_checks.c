#include "api/xishu/table_checks.h"

#include <assert.h>

#include "api/checks.h"
#include "formats/number.h"
#include "runtime/settings.h"

void xs_table_args_of(struct xs_table_args *args, const struct xs_table_view *t, aclDataType type,
                      int64_t dimensions)
{
    xs_table_begin(&args->call, t, type);
    args->dimensions = dimensions;
    args->span_count = args->view_count = 0;
}

xishu_status xs_table_open(struct xs_table_args *args, const xishu_block_tensor *tensor)
{
    struct xs_table_header header;
    struct xs_table_view t;
    XS_TRY(xs_check_environment());
    XS_TRY(xs_check_not_null(tensor, "tensor"));
    XS_TRY(xs_table_read_header(tensor->meta, tensor->meta_bytes, &header));
    XS_TRY(xs_table_view_of(&header, tensor, &t));
    xs_table_args_of(args, &t, tensor->dense.type, header.dimensions);
    xs_table_spans(tensor, args->spans);
    args->span_count = XS_TABLE_ARRAYS;
    return XISHU_OK;
}

/* `d` is NULL for a flat array. */
static xishu_status check_apart(const struct xs_table_args *args, struct xs_span span,
                                const xishu_dense *d)
{
    for (int i = 0; i < args->span_count; i++)
        XS_TRY(xs_check_apart(span, args->spans[i]));
    for (int i = 0; i < args->view_count; i++)
        XS_TRY(d ? xs_check_dense_apart(d, span.name, args->views[i], args->view_names[i])
                 : xs_check_apart(span, xs_dense_span(args->views[i], args->view_names[i])));
    return XISHU_OK;
}

static xishu_status check_view(struct xs_table_args *args, const xishu_dense *d, const char *name,
                               int64_t rows, int64_t cols, bool output)
{
    XS_TRY(xs_check_dense(d, name, output));
    rows = rows == XS_ANY_SIZE ? d->rows : rows;
    cols = cols == XS_ANY_SIZE ? d->cols : cols;
    if (d->rows != rows || d->cols != cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " x %" PRId64 "; it must be %" PRId64 " x %" PRId64, name,
                       d->rows, d->cols, rows, cols);
    if (output)
        XS_TRY(check_apart(args, xs_dense_span(d, name), d));
    assert(args->view_count < (int)COUNT_OF(args->views));
    args->views[args->view_count] = d;
    args->view_names[args->view_count++] = name;
    return XISHU_OK;
}

static xishu_status check_value_type(const struct xs_table_args *args, const xishu_dense *d,
                                     const char *name)
{
    XS_TRY(xs_check_not_null(d, name));
    if (d->type == args->call.type)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s; it must be %s, as the rows are", name,
                   xs_type_name(d->type), xs_type_name(args->call.type));
}

xishu_status xs_table_check_input(struct xs_table_args *args, const xishu_dense *d,
                                  const char *name, int64_t rows, int64_t cols)
{
    XS_TRY(check_value_type(args, d, name));
    return check_view(args, d, name, rows, cols, false);
}

xishu_status xs_table_check_output(struct xs_table_args *args, const xishu_dense *d,
                                   const char *name, int64_t rows, int64_t cols)
{
    XS_TRY(check_value_type(args, d, name));
    return check_view(args, d, name, rows, cols, true);
}

xishu_status xs_table_check_integers(struct xs_table_args *args, const xishu_dense *d,
                                     const char *name, int64_t rows, int64_t cols, bool output)
{
    XS_TRY(xs_check_not_null(d, name));
    XS_TRY(xs_check_index_type(d->type, name));
    return check_view(args, d, name, rows, cols, output);
}

static xishu_status check_flat(struct xs_table_args *args, struct xs_span span, int64_t alignment,
                               bool output)
{
    XS_TRY(xs_check_array(span, alignment));
    XS_TRY(check_apart(args, span, NULL));
    assert(args->span_count < (int)COUNT_OF(args->spans));
    if (output)
        args->spans[args->span_count++] = span;
    return XISHU_OK;
}

static xishu_status check_entries(struct xs_table_args *args, const xishu_block_entries *entries,
                                  int64_t width, const char *const names[2], bool output)
{
    const int64_t count = output ? entries->capacity : entries->count,
                  size = args->call.t.value_size;
    if (count < 0 || count > XS_MAX_COUNT / xs_max(width, 1))
        return XS_FAIL(XISHU_ERROR_VALUE, "the %s of %s is %" PRId64, output ? "capacity" : "count",
                       names[0], count);
    XS_TRY(check_flat(args, xs_span_of(entries->indices, count * 8, names[0]), 8, output));
    return check_flat(args, xs_span_of(entries->values, count * width * size, names[1]), size,
                      output);
}

xishu_status xs_table_check_gradient(struct xs_table_args *args,
                                     const xishu_block_gradient *gradient, bool output)
{
    static const char *const dense[] = {"the gradient's dense.indices",
                                        "the gradient's dense.values"};
    static const char *const scattered[] = {"the gradient's scattered.indices",
                                            "the gradient's scattered.values"};
    if (!gradient)
        return output ? XISHU_OK : xs_check_not_null(gradient, "gradient");
    XS_TRY(check_entries(args, &gradient->dense, args->call.t.width, dense, output));
    return check_entries(args, &gradient->scattered, 1, scattered, output);
}

xishu_status xs_table_check_in_place(const struct xs_table_args *args, double alpha)
{
    union xs_scalar as_sum;
    XS_TRY(xs_convert_scalar(alpha, xs_types[args->call.type].sum, "alpha", &as_sum));
    for (int i = 0; i < XS_TABLE_ARRAYS; i++) {
        XS_TRY(xs_check_apart(args->spans[i], args->spans[(i + 1) % XS_TABLE_ARRAYS]));
        for (int v = 0; v < args->view_count; v++)
            XS_TRY(
                xs_check_apart(xs_dense_span(args->views[v], args->view_names[v]), args->spans[i]));
    }
    return XISHU_OK;
}
