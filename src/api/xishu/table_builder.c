/* A builder holds host memory between calls, so it works with the CPU's table code directly. */
#include "api/status.h"
#include "core/rules.h"
#include "cpu/table/compress.h"
#include "cpu/table/queries.h"
#include "cpu/table/row_set.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

struct xishu_block_builder {
    struct xs_table_layout layout;
    bool laid_out;
    int version; /* 0 to choose. */
    struct xs_span borrowed[XS_TABLE_ARRAYS];

    bool from_dense;
    struct xs_table_call scan; /* Holds the memory of `scanned`, or the ids of the base. */
    struct xs_scanned_dense scanned;

    struct xs_row_set rows;
};

static const xishu_block_options default_options = {.block_size = 64, .density_threshold = 0.1};

static xishu_status check_options(const xishu_block_options *options)
{
    if (options->block_size < 1)
        return XS_FAIL(XISHU_ERROR_VALUE, "block_size is %" PRId64 "; it must be 1 or more",
                       options->block_size);
    if (!options->automatic && !(options->density_threshold >= 0))
        return XS_FAIL(XISHU_ERROR_VALUE, "density_threshold is %g; it must be 0 or more",
                       options->density_threshold);
    return xs_check_reserved(options->reserved, COUNT_OF(options->reserved));
}

static xishu_status create(const xishu_block_shape *shape, aclDataType type,
                           const xishu_block_options *options, xishu_block_builder **out)
{
    XS_TRY(xs_check_environment());
    XS_TRY(xs_table_check_shape(shape));
    XS_TRY(xs_table_check_type(type, "the type"));
    XS_TRY(check_options(options));
    xishu_block_builder *b = *out = xs_alloc_zeroed(1, sizeof *b);
    if (!b)
        return XISHU_ERROR_MEMORY;
    b->layout.header = xs_table_empty_header(*shape, type, options->block_size);
    b->rows.base = (struct xs_table_view){.batch = shape->batch,
                                          .rows = shape->rows,
                                          .width = shape->width,
                                          .value_size = xs_size_of(type)};
    b->rows.end_id = INT64_MAX;
    return XISHU_OK;
}

static void begin(const xishu_block_builder *b, struct xs_table_call *call)
{
    xs_table_begin(call, &b->rows.base, (aclDataType)b->layout.header.type, xs_threads());
}

static xishu_status check_rows(const xishu_block_builder *b, const xishu_dense *rows,
                               const char *name, int64_t count)
{
    XS_TRY(xs_check_table_rows(rows, name, (aclDataType)b->layout.header.type, count,
                               b->rows.base.width));
    return xs_check_dense_data(rows, name, false);
}

/* Frees a builder that could not be completed. */
static xishu_status settle(xishu_status status, xishu_block_builder **out)
{
    if (status != XISHU_OK) {
        xishu_block_builder_free(*out);
        *out = NULL;
    }
    return status;
}

xishu_status xishu_block_builder_create(const xishu_block_shape *shape, aclDataType type,
                                        const xishu_block_options *options,
                                        xishu_block_builder **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    return XISHU_RESULT(create(shape, type, options ? options : &default_options, out));
}

static xishu_status from_dense(const xishu_block_shape *shape, const xishu_dense *dense,
                               const xishu_block_options *options, xishu_block_builder **out)
{
    XS_TRY(xs_check_not_null(dense, "dense"));
    XS_TRY(xs_table_check_type(dense->type, "dense"));
    XS_TRY(create(shape, dense->type, options, out));
    xishu_block_builder *b = *out;
    XS_TRY(check_rows(b, dense, "dense", shape->batch * shape->rows));
    b->from_dense = b->laid_out = true;
    b->borrowed[0] = xs_dense_span(dense, "the tensor being compressed");
    begin(b, &b->scan);
    return xs_table_scan(&b->scan, dense, options, &b->scanned, &b->layout);
}

xishu_status xishu_block_builder_from_dense(const xishu_block_shape *shape,
                                            const xishu_dense *dense,
                                            const xishu_block_options *options,
                                            xishu_block_builder **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    return XISHU_RESULT(
        settle(from_dense(shape, dense, options ? options : &default_options, out), out));
}

static xishu_status from_tensor(const xishu_block_tensor *tensor, xishu_block_builder **out)
{
    struct xs_table_view t;
    struct xs_table_header header;
    XS_TRY(xs_table_open(tensor, &header, &t));
    const xishu_block_info info = xs_table_info_of(&header);
    const xishu_block_options options = {.block_size = info.block_size};
    XS_TRY(create(&info.shape, xs_table_value_type(tensor), &options, out));
    (*out)->rows.base = t;
    xs_table_spans(tensor, (*out)->borrowed);
    for (int i = 0; i < XS_TABLE_ARRAYS; i++)
        (*out)->borrowed[i].name = "the tensor that the builder started from";
    begin(*out, &(*out)->scan);
    return xs_table_stored_ids(&(*out)->scan, &(*out)->rows.base_ids);
}

xishu_status xishu_block_builder_from_tensor(const xishu_block_tensor *tensor,
                                             xishu_block_builder **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    return XISHU_RESULT(settle(from_tensor(tensor, out), out));
}

static xishu_status check_changeable(const xishu_block_builder *b)
{
    if (b->from_dense)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                       "builder was made from a dense tensor; write it, and start from the result");
    return XISHU_OK;
}

static xishu_status add(xishu_block_builder *b, struct xs_table_call *call,
                        const xishu_dense *indices, const xishu_dense *rows, unsigned flags)
{
    XS_TRY(check_changeable(b));
    if (b->rows.base.quantized)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "builder has int8 rows, which cannot be changed");
    XS_TRY(xs_check_known_flags(flags, XISHU_BLOCK_BORROW | XISHU_BLOCK_REPLACE));
    XS_TRY(xs_check_table_indices(indices, b->layout.header.dimensions));
    XS_TRY(xs_check_dense_data(indices, "indices", false));
    XS_TRY(check_rows(b, rows, "rows", indices->rows));
    b->laid_out = false;
    return xs_row_set_add(&b->rows, call, indices, rows, flags);
}

xishu_status xishu_block_builder_add(xishu_block_builder *builder, const xishu_dense *indices,
                                     const xishu_dense *rows, unsigned flags)
{
    struct xs_table_call call;
    REQUIRE(XISHU_RESULT, builder);
    begin(builder, &call);
    return XISHU_RESULT(xs_table_end(&call, add(builder, &call, indices, rows, flags)));
}

static xishu_status select_part(xishu_block_builder *b, int64_t first, int64_t last)
{
    const struct xs_table_view *t = &b->rows.base;
    const bool has_batches = b->layout.header.dimensions == 3;
    const int64_t size = has_batches ? t->batch : t->rows, ids_each = has_batches ? t->rows : 1;
    XS_TRY(check_changeable(b));
    if (first < 0 || first > last || last > size)
        return XS_FAIL(XISHU_ERROR_INDEX,
                       "first and last are %" PRId64 " and %" PRId64
                       "; they must rise from 0 to at most %" PRId64,
                       first, last, size);
    b->rows.first_id = first * ids_each;
    b->rows.end_id = last * ids_each;
    b->laid_out = false;
    return XISHU_OK;
}

xishu_status xishu_block_builder_select(xishu_block_builder *builder, int64_t first, int64_t last)
{
    REQUIRE(XISHU_RESULT, builder);
    return XISHU_RESULT(select_part(builder, first, last));
}

xishu_status xishu_block_builder_set_version(xishu_block_builder *builder, int version)
{
    REQUIRE(XISHU_RESULT, builder);
    if (version < 0 || version > 2)
        return XISHU_RESULT(
            XS_FAIL(XISHU_ERROR_VALUE, "version is %d; it must be 1, 2, or 0 to choose", version));
    builder->version = version;
    return XISHU_OK;
}

static xishu_status lay_out(xishu_block_builder *b)
{
    struct xs_table_call call;
    if (b->laid_out)
        return XISHU_OK;
    begin(b, &call);
    XS_TRY(xs_table_end(&call, xs_row_set_lay_out(&b->rows, &call, &b->layout)));
    b->laid_out = true;
    return XISHU_OK;
}

static xishu_status final_header(xishu_block_builder *b, struct xs_table_header *header)
{
    XS_TRY(lay_out(b));
    return xs_layout_header(&b->layout, b->version == 0 && b->from_dense ? 1 : b->version, header);
}

static xishu_status describe(xishu_block_builder *b, xishu_block_info *info)
{
    struct xs_table_header header;
    XS_TRY(final_header(b, &header));
    const struct xs_table_view *base = &b->rows.base;
    *info = xs_table_info_of(&header);
    info->data_bytes =
        info->dense_rows * xs_dense_row_bytes(base) + info->scattered_values * base->value_size;
    return XISHU_OK;
}

xishu_status xishu_block_builder_describe(xishu_block_builder *builder, xishu_block_info *info)
{
    REQUIRE(XISHU_RESULT, builder);
    REQUIRE(XISHU_RESULT, info);
    return XISHU_RESULT(describe(builder, info));
}

static xishu_status check_arrays_apart(const xishu_block_builder *b, const xishu_block_tensor *out)
{
    struct xs_span spans[XS_TABLE_ARRAYS];
    xs_table_spans(out, spans);
    for (int i = 0; i < XS_TABLE_ARRAYS; i++) {
        XS_TRY(xs_check_apart(spans[i], spans[(i + 1) % XS_TABLE_ARRAYS]));
        XS_TRY(xs_row_set_check_apart(&b->rows, spans[i]));
        for (int j = 0; j < XS_TABLE_ARRAYS; j++)
            XS_TRY(xs_check_apart(spans[i], b->borrowed[j]));
    }
    return XISHU_OK;
}

static xishu_status write_arrays(xishu_block_builder *b, const xishu_block_tensor *out)
{
    struct xs_table_view t;
    struct xs_table_call call;
    struct xs_table_header header;
    XS_TRY(final_header(b, &header));
    const xishu_block_info info = xs_table_info_of(&header);
    const aclDataType stored = b->rows.base.quantized ? ACL_INT8 : info.type;
    if (out->dense.type != stored)
        return XS_FAIL(XISHU_ERROR_TYPE, "the dense array is %s; it must be %s, as the rows are",
                       xs_type_name(out->dense.type), xs_type_name(stored));
    if (out->meta_bytes != info.meta_bytes)
        return XS_FAIL(XISHU_ERROR_VALUE, "meta_bytes is %" PRId64 "; it must be %" PRId64,
                       out->meta_bytes, info.meta_bytes);
    XS_TRY(xs_table_view_of(&header, out, &t));
    XS_TRY(check_arrays_apart(b, out));
    xs_table_begin(&call, &t, info.type, xs_threads());
    xs_layout_write(&b->layout, &header, &call,
                    b->from_dense ? xs_scanned_source(&b->scanned) : xs_row_set_source(&b->rows),
                    out->meta);
    return XISHU_OK;
}

xishu_status xishu_block_builder_write(xishu_block_builder *builder, const xishu_block_tensor *out)
{
    REQUIRE(XISHU_RESULT, builder);
    REQUIRE(XISHU_RESULT, out);
    return XISHU_RESULT(write_arrays(builder, out));
}

void xishu_block_builder_free(xishu_block_builder *builder)
{
    if (!builder)
        return;
    xs_table_end(&builder->scan, XISHU_OK);
    xs_row_set_free(&builder->rows);
    xs_free(builder->layout.pages);
    xs_free(builder);
}
