#include "formats/table/table.h"

enum { VERSION = 1 };
static const char magic[8] = {'X', 'I', 'S', 'H', 'U', 'B', 'L', 'K'};

_Static_assert(sizeof(struct xs_table_header) == 128 && sizeof(struct xs_table_page) == 32,
               "the stored format is fixed");

/* Where each section of `meta` starts. */
struct sections {
    int64_t directory, keys, records, offsets, columns, end;
};

static struct sections sections_of(const struct xs_table_header *h)
{
    struct sections s = {.directory = sizeof *h};
    s.keys = s.directory + 8 * (h->buckets + 1);
    s.records = s.keys + 8 * h->pages;
    s.offsets = s.records + (int64_t)sizeof(struct xs_table_page) * h->pages;
    s.columns = s.offsets + 8 * (h->scattered_rows + 1);
    s.end = s.columns + xs_round_up(xs_column_size(h->width) * h->scattered_values, 8);
    return s;
}

struct xs_table_header xs_table_empty_header(xishu_block_shape shape, aclDataType type,
                                             int64_t block_size)
{
    struct xs_table_header header = {.version = VERSION,
                                     .type = type,
                                     .dimensions = shape.dimensions,
                                     .batch = shape.batch,
                                     .rows = shape.rows,
                                     .width = shape.width,
                                     .block_size = block_size};
    memcpy(header.magic, magic, sizeof magic);
    return header;
}

xishu_block_info xs_table_info_of(const struct xs_table_header *h)
{
    const aclDataType type = (aclDataType)h->type;
    return (xishu_block_info){.version = (int)h->version,
                              .type = type,
                              .shape = {(int)h->dimensions, h->batch, h->rows, h->width},
                              .block_size = h->block_size,
                              .blocks = h->blocks,
                              .dense_rows = h->dense_rows,
                              .scattered_rows = h->scattered_rows,
                              .scattered_values = h->scattered_values,
                              .data_bytes = (h->dense_rows * h->width + h->scattered_values) *
                                            xs_size_of(type),
                              .meta_bytes = sections_of(h).end};
}

static bool is_block_type(int64_t type)
{
    return type == ACL_FLOAT || type == ACL_DOUBLE || type == ACL_FLOAT16 || type == ACL_BF16;
}

xishu_status xs_table_check_type(aclDataType type, const char *name)
{
    if (is_block_type(type))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE,
                   "%s is %s; CSR-Block takes ACL_FLOAT, ACL_DOUBLE, ACL_FLOAT16 or ACL_BF16", name,
                   xs_type_name(type));
}

xishu_status xs_table_check_shape(const xishu_block_shape *s)
{
    int64_t ids;
    XS_TRY(xs_check_not_null(s, "shape"));
    if (s->dimensions != 3 && (s->dimensions != 2 || s->batch != 1))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "shape has %d dimensions and a batch of %" PRId64
                       "; it needs 3, or 2 and a batch of 1",
                       s->dimensions, s->batch);
    if (s->batch < 0 || s->rows < 0 || s->width < 0 || s->width > INT32_MAX ||
        __builtin_mul_overflow(s->batch, s->rows, &ids))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "shape is [%" PRId64 ", %" PRId64 ", %" PRId64
                       "]; none may be negative, batch * rows must be below 2^63 and width below "
                       "2^31",
                       s->batch, s->rows, s->width);
    return XISHU_OK;
}

static xishu_status check_field(const char *name, int64_t x, int64_t lo, int64_t hi)
{
    if (x >= lo && x <= hi)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged: its %s is %" PRId64, name, x);
}

/* Bounds that keep every size and address computed from the header within 64 bits. */
static xishu_status check_fields(const struct xs_table_header *h)
{
    if (!is_block_type(h->type))
        return check_field("type", h->type, 1, 0);
    XS_TRY(check_field("number of dimensions", h->dimensions, 2, 3));
    XS_TRY(check_field("batch", h->batch, h->dimensions == 2, h->dimensions == 2 ? 1 : INT64_MAX));
    XS_TRY(check_field("number of rows", h->rows, 0, INT64_MAX / xs_max(h->batch, 1)));
    XS_TRY(check_field("width", h->width, 0, INT32_MAX));
    XS_TRY(check_field("block size", h->block_size, 1, INT64_MAX));
    XS_TRY(
        check_field("number of dense rows", h->dense_rows, 0, XS_MAX_COUNT / xs_max(h->width, 1)));
    XS_TRY(check_field("number of scattered values", h->scattered_values, 0, XS_MAX_COUNT));
    XS_TRY(check_field("number of scattered rows", h->scattered_rows, 0, h->scattered_values));
    XS_TRY(check_field("number of blocks", h->blocks, 0, h->dense_rows + h->scattered_rows));
    XS_TRY(check_field("number of pages", h->pages, 0, h->dense_rows + h->scattered_rows));
    XS_TRY(check_field("first key", h->first_key, 0, INT64_MAX / XS_PAGE_ROWS));
    XS_TRY(check_field("shift", h->shift, 0, 63));
    return check_field("number of buckets", h->buckets, 0, XS_MAX_COUNT);
}

xishu_status xs_table_read_header(const void *meta, int64_t bytes, struct xs_table_header *h)
{
    if (bytes < (int64_t)sizeof *h)
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "meta is cut short: it has %" PRId64 " bytes, and its header takes %zu",
                       bytes, sizeof *h);
    XS_TRY(xs_check_not_null(meta, "meta"));
    memcpy(h, meta, sizeof *h);
    if (memcmp(h->magic, magic, sizeof magic) != 0)
        return XS_FAIL(XISHU_ERROR_PARSE, "meta does not start as a CSR-Block index does");
    if (h->version != VERSION)
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "meta has format version %" PRId64 ", and this release reads up to %d",
                       h->version, VERSION);
    XS_TRY(check_fields(h));
    if (bytes < sections_of(h).end)
        return XS_FAIL(XISHU_ERROR_PARSE, "meta is cut short: it has %" PRId64 " bytes of %" PRId64,
                       bytes, sections_of(h).end);
    return XISHU_OK;
}

xishu_status xs_table_open(const xishu_block_tensor *tensor, struct xs_table_header *header,
                           struct xs_table_view *view)
{
    XS_TRY(xs_check_not_null(tensor, "tensor"));
    XS_TRY(xs_table_read_header(tensor->meta, tensor->meta_bytes, header));
    return xs_table_view_of(header, tensor, view);
}

void xs_table_spans(const xishu_block_tensor *tensor, struct xs_span spans[XS_TABLE_ARRAYS])
{
    spans[0] = xs_dense_span(&tensor->dense, "the dense array");
    spans[1] =
        xs_span_of(tensor->scattered, tensor->scattered_values * xs_size_of(tensor->dense.type),
                   "the scattered array");
    spans[2] = xs_span_of(tensor->meta, tensor->meta_bytes, "meta");
}

static xishu_status check_arrays(const struct xs_table_header *h, const xishu_block_tensor *tensor)
{
    const xishu_dense *dense = &tensor->dense;
    struct xs_span spans[XS_TABLE_ARRAYS];
    XS_TRY(xs_table_check_type(dense->type, "the dense array"));
    XS_TRY(xs_check_dense(dense, "the dense array", true));
    if (dense->rows != h->dense_rows || dense->cols != h->width ||
        tensor->scattered_values != h->scattered_values)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "data has %" PRId64 " x %" PRId64 " dense and %" PRId64
                       " scattered values, but meta is for %" PRId64 " x %" PRId64 " and %" PRId64,
                       dense->rows, dense->cols, tensor->scattered_values, h->dense_rows, h->width,
                       h->scattered_values);
    if (!xs_dense_is_empty(dense) &&
        (!xs_dense_has_contiguous_rows(dense) || (dense->rows > 1 && dense->row_stride < 0)))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the dense array has strides %" PRId64 " and %" PRId64
                       "; it must be row-major",
                       dense->row_stride, dense->col_stride);
    xs_table_spans(tensor, spans);
    XS_TRY(xs_check_array(spans[1], xs_types[dense->type].alignment));
    return xs_check_array(spans[2], 1);
}

xishu_status xs_table_view_of(const struct xs_table_header *h, const xishu_block_tensor *tensor,
                              struct xs_table_view *view)
{
    XS_TRY(check_arrays(h, tensor));
    const struct sections s = sections_of(h);
    const int64_t size = xs_size_of(tensor->dense.type);
    char *meta = tensor->meta;
    /* Rows of no width still get addresses that tell them apart, which are never read. */
    const bool empty = xs_dense_is_empty(&tensor->dense);
    const int64_t stride = h->dense_rows > 1 ? tensor->dense.row_stride : h->width;
    *view = (struct xs_table_view){.batch = h->batch,
                                   .rows = h->rows,
                                   .width = h->width,
                                   .dense_rows = h->dense_rows,
                                   .scattered_rows = h->scattered_rows,
                                   .scattered_values = h->scattered_values,
                                   .dense = empty ? meta : tensor->dense.data,
                                   .scattered = tensor->scattered,
                                   .row_pitch = empty ? 1 : stride * size,
                                   .value_size = size,
                                   .pages = (uint64_t)h->pages,
                                   .buckets = (uint64_t)h->buckets,
                                   .first_key = (uint64_t)h->first_key,
                                   .shift = (uint64_t)h->shift,
                                   .directory = meta + s.directory,
                                   .keys = meta + s.keys,
                                   .records = meta + s.records,
                                   .offsets = meta + s.offsets,
                                   .columns = meta + s.columns};
    return XISHU_OK;
}
