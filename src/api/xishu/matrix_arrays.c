/* A matrix from its raw arrays, and back. */
#include "api/xishu/making.h"
#include "core/matrix.h"
#include "xishu/formats.h"

static xishu_status check_length(int64_t given, int64_t needed, const char *name,
                                 xishu_format format)
{
    if (given == needed)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "%s is %" PRId64 ", but for this %s matrix it must be %" PRId64, name, given,
                   xs_format_name(format), needed);
}

static xishu_status take_indices(const void *data, int64_t count, aclDataType type,
                                 const char *type_name, struct xs_indices *out)
{
    *out = (struct xs_indices){count ? data : NULL, type == ACL_INT64, 0};
    return count ? xs_check_index_type(type, type_name) : XISHU_OK;
}

static xishu_status view_of(const xishu_arrays *in, struct xs_sparse *a)
{
    const xishu_format format = in->format;
    XS_TRY(xs_check_format(format));
    XS_TRY(xs_check_reserved(in->reserved, COUNT_OF(in->reserved)));
    *a = (struct xs_sparse){.format = format == XISHU_FORMAT_DOK ? XISHU_FORMAT_COO : format,
                            .rows = in->rows,
                            .cols = in->cols,
                            .nnz = in->nnz,
                            .values = in->values,
                            .type = in->value_type};
    XS_TRY(take_indices(in->outer, in->outer_count, in->outer_type, "outer_type", &a->outer));
    XS_TRY(take_indices(in->inner, in->inner_count, in->inner_type, "inner_type", &a->inner));
    if (in->outer_count > 0)
        XS_TRY(xs_check_not_null(in->outer, "outer"));
    if (xs_has_blocks(a) || format == XISHU_FORMAT_ELL)
        a->block_rows = in->block_rows;
    if (xs_has_blocks(a)) {
        a->block_cols = in->block_cols;
        a->blocks_by_column = format == XISHU_FORMAT_BSR && in->col_major_blocks;
        a->count = in->inner_count;
    }
    if (format == XISHU_FORMAT_DIA) {
        a->count = in->outer_count;
        a->block_cols = a->count > 0 ? in->nnz / a->count : 0;
    }
    if (in->mask_count > 0 && (format == XISHU_FORMAT_DIA || format == XISHU_FORMAT_BITMAP)) {
        XS_TRY(xs_check_not_null(in->masks, "masks"));
        a->masks = in->masks;
    }
    XS_TRY(xs_check_sparse_shape(a));
    XS_TRY(check_length(in->inner_count, xs_sparse_inner_count(a), "inner_count", format));
    XS_TRY(check_length(in->outer_count, xs_sparse_outer_count(a), "outer_count", format));
    return check_length(in->mask_count, xs_sparse_mask_count(a), "mask_count", format);
}

static xishu_status from_arrays(const xishu_arrays *arrays, unsigned flags, xishu_matrix **out)
{
    struct xs_sparse view;
    XS_TRY(xs_begin_making(out));
    XS_TRY(xs_check_not_null(arrays, "arrays"));
    XS_TRY(xs_check_known_flags(flags, XISHU_ARRAYS_BORROW | XISHU_ARRAYS_NO_PLANS));
    XS_TRY(view_of(arrays, &view));
    if (arrays->transposed)
        view = xs_sparse_transposed(view);
    XS_TRY((flags & XISHU_ARRAYS_BORROW ? xs_matrix_borrow : xs_matrix_copy)(&view, xs_threads(),
                                                                             out));
    (*out)->no_plans = flags & XISHU_ARRAYS_NO_PLANS;
    return arrays->format == XISHU_FORMAT_DOK ? xs_matrix_make_dok(out) : XISHU_OK;
}

xishu_status xishu_matrix_from_arrays(const xishu_arrays *arrays, unsigned flags,
                                      xishu_matrix **out)
{
    return XISHU_RESULT(from_arrays(arrays, flags, out));
}

xishu_status xishu_matrix_arrays(const xishu_matrix *matrix, xishu_arrays *out)
{
    REQUIRE(XISHU_RESULT, matrix);
    REQUIRE(XISHU_RESULT, out);
    const struct xs_sparse a = xs_sparse_as_stored(&matrix->view);
    *out = (xishu_arrays){.format = xs_matrix_format(matrix),
                          .rows = a.rows,
                          .cols = a.cols,
                          .outer = a.outer.data,
                          .inner = a.inner.data,
                          .masks = a.masks,
                          .values = a.values,
                          .outer_count = xs_sparse_outer_count(&a),
                          .inner_count = xs_sparse_inner_count(&a),
                          .mask_count = xs_sparse_mask_count(&a),
                          .nnz = a.nnz,
                          .outer_type = a.outer.wide ? ACL_INT64 : ACL_INT32,
                          .inner_type = a.inner.wide ? ACL_INT64 : ACL_INT32,
                          .value_type = a.type,
                          .block_rows = a.block_rows,
                          .block_cols = xs_has_blocks(&a) ? a.block_cols : 0,
                          .col_major_blocks = a.blocks_by_column,
                          .transposed = a.transposed != matrix->view.transposed};
    return XISHU_OK;
}
