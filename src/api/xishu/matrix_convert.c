#include "api/xishu/making.h"
#include "core/matrix.h"
#include "formats/analyser/analyser.h"
#include "formats/convert/canonical.h"
#include "formats/convert/convert.h"
#include "formats/convert/densify.h"

const char *xishu_format_name(xishu_format format)
{
    return format == XS_FORMAT_BLOCKED_ELL ? NULL : xs_format_name(format);
}

static xishu_status read_options(xishu_format format, const xishu_format_options *options,
                                 struct xs_conversion *how)
{
    const xishu_format_options o = options ? *options : (xishu_format_options){0};
    if (format != XISHU_FORMAT_AUTO)
        XS_TRY(xs_check_format(format));
    XS_TRY(xs_check_reserved(o.reserved, COUNT_OF(o.reserved)));
    if (o.block_rows < 0 || o.block_cols < 0 || o.max_bytes < 0)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "block_rows, block_cols and max_bytes are %" PRId64 ", %" PRId64
                       " and %" PRId64 "; none may be negative",
                       o.block_rows, o.block_cols, o.max_bytes);
    *how = (struct xs_conversion){.layout = {format, o.block_rows, o.block_cols},
                                  .max_bytes = (double)o.max_bytes,
                                  .threads = xs_threads()};
    return XISHU_OK;
}

static xishu_status adopt_as(const struct xs_sparse *view, xishu_format format, xishu_matrix **out)
{
    XS_TRY(xs_matrix_adopt(view, out));
    return format == XISHU_FORMAT_DOK ? xs_matrix_make_dok(out) : XISHU_OK;
}

static xishu_status make_converted(const struct xs_sparse *a, struct xs_conversion how,
                                   xishu_matrix **out)
{
    struct xs_sparse converted;
    XS_TRY(xs_convert(a, how, &converted));
    return adopt_as(&converted, how.layout.format, out);
}

static xishu_status convert(const xishu_matrix *matrix, xishu_format format,
                            const xishu_format_options *options, xishu_matrix **out)
{
    struct xs_conversion how;
    XS_TRY(xs_begin_deriving(matrix, out));
    XS_TRY(read_options(format, options, &how));
    return make_converted(&matrix->view, how, out);
}

xishu_status xishu_matrix_convert(const xishu_matrix *matrix, xishu_format format,
                                  const xishu_format_options *options, xishu_matrix **out)
{
    return XISHU_RESULT(convert(matrix, format, options, out));
}

static xishu_status from_dense(const xishu_dense *dense, xishu_format format,
                               const xishu_format_options *options, xishu_matrix **out)
{
    struct xs_conversion how;
    struct xs_sparse found;
    XS_TRY(xs_begin_making(out));
    XS_TRY(xs_check_dense(dense, "dense", false));
    XS_TRY(read_options(format, options, &how));
    XS_TRY(xs_dense_to_sparse(dense, how.threads, &found));
    if (found.format == format && how.max_bytes == 0)
        return xs_matrix_adopt(&found, out);
    const xishu_status status = make_converted(&found, how, out);
    xs_sparse_free(&found);
    return status;
}

xishu_status xishu_matrix_from_dense(const xishu_dense *dense, xishu_format format,
                                     const xishu_format_options *options, xishu_matrix **out)
{
    return XISHU_RESULT(from_dense(dense, format, options, out));
}

/* Makes the arrays anew, the way round that they are stored, so that they cannot grow. */
static xishu_status tidy(const xishu_matrix *matrix, bool sum_duplicates, bool drop_zeros,
                         xishu_matrix **out)
{
    XS_TRY(xs_begin_deriving(matrix, out));
    const struct xs_sparse a = xs_sparse_as_stored(&matrix->view);
    const xishu_format format = xs_matrix_format(matrix);
    struct xs_sparse result;
    if (drop_zeros && xs_is_plain(&a)) {
        XS_TRY(xs_sparse_copy(&a, &result));
        xs_drop_zeros(&result);
        return adopt_as(&result, format, out);
    }
    const struct xs_conversion how = {.layout = {format, a.block_rows, a.block_cols},
                                      .keep_duplicates = !sum_duplicates,
                                      .drop_zeros = drop_zeros,
                                      .threads = xs_threads()};
    XS_TRY(xs_convert(&a, how, &result));
    if (a.transposed != matrix->view.transposed)
        result = xs_sparse_transposed(result);
    return adopt_as(&result, format, out);
}

xishu_status xishu_matrix_sort(const xishu_matrix *matrix, xishu_matrix **out)
{
    return XISHU_RESULT(tidy(matrix, false, false, out));
}

xishu_status xishu_matrix_sum_duplicates(const xishu_matrix *matrix, xishu_matrix **out)
{
    return XISHU_RESULT(tidy(matrix, true, false, out));
}

xishu_status xishu_matrix_drop_zeros(const xishu_matrix *matrix, xishu_matrix **out)
{
    return XISHU_RESULT(tidy(matrix, false, true, out));
}

xishu_status xishu_matrix_analyse(const xishu_matrix *matrix, xishu_analysis *out)
{
    REQUIRE(XISHU_RESULT, matrix);
    REQUIRE(XISHU_RESULT, out);
    return XISHU_RESULT(xs_analyse(&matrix->view, xs_threads(), out));
}
