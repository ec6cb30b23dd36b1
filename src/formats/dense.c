#include "formats/dense.h"

#include <stdlib.h>
#include <string.h>

#include "formats/number.h"
#include "runtime/threads/cancel.h"

static bool reach_is_sane(int64_t count, int64_t stride)
{
    int64_t reach;
    return count <= 1 || (!__builtin_mul_overflow(count - 1, stride, &reach) &&
                          reach <= XS_MAX_COUNT && reach >= -XS_MAX_COUNT);
}

xishu_status xs_check_dense_shape(const xishu_dense *d, const char *name)
{
    XS_TRY(xs_check_type(d->type, name));
    if (d->rows < 0 || d->cols < 0 || d->rows > XS_MAX_COUNT || d->cols > XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " x %" PRId64 "; each must be from 0 to 2^48", name,
                       d->rows, d->cols);
    if (!xs_dense_is_empty(d) &&
        !(reach_is_sane(d->rows, d->row_stride) && reach_is_sane(d->cols, d->col_stride)))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " x %" PRId64 " with strides %" PRId64 " and %" PRId64
                       ", which reaches past 2^48 values",
                       name, d->rows, d->cols, d->row_stride, d->col_stride);
    return XISHU_OK;
}

/* A view as `lines` runs of `length` values, `step` apart within a run and `pitch` between runs. */
struct lines {
    int64_t length, step, lines, pitch;
};

static struct lines lines_of(const xishu_dense *d)
{
    const int64_t down = d->rows > 1 ? llabs(d->row_stride) : INT64_MAX;
    const int64_t across = d->cols > 1 ? llabs(d->col_stride) : INT64_MAX;
    return across <= down ? (struct lines){d->cols, across, d->rows, down}
                          : (struct lines){d->rows, down, d->cols, across};
}

xishu_status xs_check_dense_data(const xishu_dense *d, const char *name, bool output)
{
    if (xs_dense_is_empty(d))
        return XISHU_OK;
    XS_TRY(xs_check_not_null(d->data, name));
    XS_TRY(xs_check_array(xs_dense_span(d, name), xs_types[d->type].alignment));

    const struct lines l = lines_of(d);
    if (output && l.length > 1 && (l.step == 0 || l.pitch <= (l.length - 1) * l.step))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s is %" PRId64 " x %" PRId64 " with strides %" PRId64 " and %" PRId64
                       ", so it overlaps itself",
                       name, d->rows, d->cols, d->row_stride, d->col_stride);
    return XISHU_OK;
}

xishu_status xs_check_dense(const xishu_dense *d, const char *name, bool output)
{
    XS_TRY(xs_check_not_null(d, name));
    XS_TRY(xs_check_dense_shape(d, name));
    return xs_check_dense_data(d, name, output);
}

/* Whether all of `d` falls in a window of *width bytes that repeats every `period` bytes. */
static bool repeats_every(const xishu_dense *d, int64_t period, int64_t *width)
{
    const struct lines l = lines_of(d);
    const int64_t size = xs_size_of(d->type);
    if (l.lines == 1 && (l.length == 1 || l.step * size % period == 0)) {
        *width = size;
        return true;
    }
    *width = ((l.length - 1) * l.step + 1) * size;
    return l.lines == 1 || l.pitch * size % period == 0;
}

static bool side_by_side(const xishu_dense *a, const xishu_dense *b)
{
    const struct lines l = lines_of(a);
    if (l.length == 1)
        return false;
    const int64_t period = (l.lines > 1 ? l.pitch : l.step) * xs_size_of(a->type);
    int64_t a_width, b_width;
    if (period == 0 || !repeats_every(a, period, &a_width) || !repeats_every(b, period, &b_width))
        return false;
    const int64_t distance = (int64_t)(xs_dense_span(b, "").lo - xs_dense_span(a, "").lo);
    const int64_t phase = (distance % period + period) % period;
    return phase >= a_width && phase + b_width <= period;
}

xishu_status xs_check_dense_apart(const xishu_dense *output, const char *output_name,
                                  const xishu_dense *input, const char *input_name)
{
    const struct xs_span out = xs_dense_span(output, output_name),
                         in = xs_dense_span(input, input_name);
    if (!xs_spans_overlap(out, in) || side_by_side(output, input) || side_by_side(input, output))
        return XISHU_OK;
    return xs_check_apart(out, in);
}

static bool runs_along_rows(const xishu_dense *d)
{
    return d->rows == 1 || (d->cols > 1 && llabs(d->col_stride) <= llabs(d->row_stride));
}

void xs_dense_clear(const xishu_dense *d)
{
    if (xs_dense_is_empty(d))
        return;
    const xishu_dense view = runs_along_rows(d) ? *d : xs_dense_transposed(*d);
    const int64_t run = view.col_stride == 1 ? view.cols : 1;
    for (int64_t i = 0; i < view.rows; i++)
        for (int64_t j = 0; j < view.cols; j += run)
            memset(xs_dense_at(&view, i, j), 0, (size_t)(run * xs_size_of(view.type)));
}

/* Converting is slow enough to need cancelling. */
static bool is_cancelled_at(const xishu_dense *d, int64_t i, int64_t j)
{
    return (i * d->cols + j + 1) % (1 << 16) == 0 && xs_cancelled();
}

static xishu_status check_convertible(const xishu_dense *from, aclDataType type)
{
    for (int64_t i = 0; i < from->rows; i++)
        for (int64_t j = 0; j < from->cols; j++) {
            if (is_cancelled_at(from, i, j))
                return xs_cancellation();
            union xs_scalar trial;
            const xishu_status status =
                xs_store_number(xs_load_number(xs_dense_at(from, i, j), from->type), &trial, type);
            if (status != XISHU_OK) {
                xs_prefix_message("element (%" PRId64 ", %" PRId64 ")", i, j);
                return status;
            }
        }
    return XISHU_OK;
}

xishu_status xs_dense_copy(const xishu_dense *from, const xishu_dense *to)
{
    if (xs_dense_is_empty(to))
        return XISHU_OK;
    const bool same_type = from->type == to->type;
    const bool widens = from->type == ACL_FLOAT && to->type == ACL_DOUBLE;
    if (!same_type && !widens)
        XS_TRY(check_convertible(from, to->type));

    const xishu_dense in = runs_along_rows(to) ? *from : xs_dense_transposed(*from);
    const xishu_dense out = runs_along_rows(to) ? *to : xs_dense_transposed(*to);
    const int64_t run =
        (same_type || widens) && in.col_stride == 1 && out.col_stride == 1 ? out.cols : 1;
    for (int64_t i = 0; i < out.rows; i++)
        for (int64_t j = 0; j < out.cols; j += run) {
            if (!same_type && is_cancelled_at(&out, i, j))
                return xs_cancellation();
            const void *source = xs_dense_at(&in, i, j);
            void *target = xs_dense_at(&out, i, j);
            if (same_type)
                memcpy(target, source, (size_t)(run * xs_size_of(out.type)));
            else if (widens)
                for (int64_t p = 0; p < run; p++)
                    ((double *)target)[p] = ((const float *)source)[p];
            else
                xs_store_number(xs_load_number(source, in.type), target, out.type);
        }
    return XISHU_OK;
}
