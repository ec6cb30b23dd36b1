#include "formats/table/table.h"

#include "formats/table/bins.h"

enum { NEWEST_VERSION = 2, VERSION_1_HEADER_BYTES = 128 };
static const char magic[8] = {'X', 'I', 'S', 'H', 'U', 'B', 'L', 'K'};

_Static_assert(sizeof(struct xs_table_header) == 192 && sizeof(struct xs_table_page) == 32 &&
                   sizeof(struct xs_table_trailer) == XISHU_BLOCK_INT8_TRAILER,
               "the stored format is fixed");

static int64_t header_bytes(const struct xs_table_header *h)
{
    return h->version == 1 ? VERSION_1_HEADER_BYTES : (int64_t)sizeof *h;
}

/* Where each section of `meta` starts. */
struct sections {
    int64_t bins, directory, keys, records, offsets, columns, free_list, end;
};

static struct sections sections_of(const struct xs_table_header *h)
{
    struct sections s = {.bins = header_bytes(h)};
    s.directory = s.bins + (int64_t)sizeof(struct xs_table_bin) * h->bins;
    s.keys = s.directory + 8 * (h->buckets + 1);
    s.records = s.keys + 8 * h->pages;
    s.offsets = s.records + (int64_t)sizeof(struct xs_table_page) * h->pages;
    s.columns = s.offsets + 8 * (h->scattered_rows + 1);
    s.free_list = s.columns + xs_round_up(xs_column_size(h->width) * h->scattered_values, 8);
    s.end = s.free_list + xs_round_up(4 * h->free_room, 8);
    return s;
}

struct xs_table_header xs_table_empty_header(xishu_block_shape shape, aclDataType type,
                                             int64_t block_size)
{
    struct xs_table_header header = {.version = 1,
                                     .type = type,
                                     .dimensions = shape.dimensions,
                                     .batch = shape.batch,
                                     .rows = shape.rows,
                                     .width = shape.width,
                                     .block_size = block_size};
    memcpy(header.magic, magic, sizeof magic);
    return header;
}

void xs_table_size_bins(struct xs_table_header *h, int64_t entries, int64_t room)
{
    h->version = 2;
    h->entries = entries;
    h->bins = xs_ceil_div(entries + room, XS_BIN_LOAD);
    h->free_room = h->free_slots + room;
}

void xs_table_drop_pages(struct xs_table_header *h)
{
    h->pages = h->first_key = h->shift = h->buckets = 0;
    h->hashed_slots = h->dense_rows;
}

void xs_table_write_header(const struct xs_table_header *h, void *meta)
{
    memcpy(meta, h, (size_t)header_bytes(h));
}

xishu_block_info xs_table_info_of(const struct xs_table_header *h)
{
    const aclDataType type = (aclDataType)h->type;
    return (xishu_block_info){
        .version = (int)h->version,
        .type = type,
        .shape = {(int)h->dimensions, h->batch, h->rows, h->width},
        .block_size = h->block_size,
        .blocks = h->blocks,
        .dense_rows = h->dense_rows,
        .scattered_rows = h->scattered_rows - h->hidden_scattered,
        .scattered_values = h->scattered_values,
        .data_bytes = (h->dense_rows * h->width + h->scattered_values) * xs_size_of(type),
        .meta_bytes = sections_of(h).end,
        .free_slots = h->free_slots,
        .room = xs_min(XS_BIN_LOAD * h->bins - h->entries, h->free_room - h->free_slots)};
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
    XS_TRY(check_field("number of blocks", h->blocks, h->version == 1 ? 0 : -1,
                       h->dense_rows + h->scattered_rows));
    XS_TRY(check_field("number of pages", h->pages, 0, h->dense_rows + h->scattered_rows));
    XS_TRY(check_field("first key", h->first_key, 0, INT64_MAX / XS_PAGE_ROWS));
    XS_TRY(check_field("shift", h->shift, 0, 63));
    return check_field("number of buckets", h->buckets, 0, XS_MAX_COUNT);
}

static xishu_status check_hashed_fields(const struct xs_table_header *h)
{
    XS_TRY(check_field("number of dense rows", h->dense_rows, 0, XS_MAX_HASHED_SLOTS));
    XS_TRY(check_field("number of bins", h->bins, 0, UINT32_MAX));
    XS_TRY(check_field("number of entries", h->entries, 0, XS_BIN_LOAD * h->bins));
    XS_TRY(check_field("room for free slots", h->free_room, 0, XS_MAX_COUNT));
    XS_TRY(
        check_field("number of free slots", h->free_slots, 0, xs_min(h->free_room, h->dense_rows)));
    XS_TRY(check_field("number of hashed slots", h->hashed_slots, 0, h->dense_rows));
    XS_TRY(check_field("number of hidden rows", h->hidden_scattered, 0, h->scattered_rows));
    return check_field("unused part", h->unused[0] | h->unused[1], 0, 0);
}

static xishu_status check_length(int64_t bytes, int64_t needed)
{
    if (bytes >= needed)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_PARSE,
                   "meta is cut short: it has %" PRId64 " bytes, and its header takes %" PRId64,
                   bytes, needed);
}

xishu_status xs_table_read_header(const void *meta, int64_t bytes, struct xs_table_header *h)
{
    XS_TRY(check_length(bytes, VERSION_1_HEADER_BYTES));
    XS_TRY(xs_check_not_null(meta, "meta"));
    *h = (struct xs_table_header){0};
    memcpy(h, meta, VERSION_1_HEADER_BYTES);
    if (memcmp(h->magic, magic, sizeof magic) != 0)
        return XS_FAIL(XISHU_ERROR_PARSE, "meta does not start as a CSR-Block index does");
    if (h->version < 1 || h->version > NEWEST_VERSION)
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "meta has format version %" PRId64 ", and this release reads up to %d",
                       h->version, NEWEST_VERSION);
    XS_TRY(check_fields(h));
    if (h->version == 2) {
        XS_TRY(check_length(bytes, sizeof *h));
        memcpy((char *)h + VERSION_1_HEADER_BYTES, (const char *)meta + VERSION_1_HEADER_BYTES,
               sizeof *h - VERSION_1_HEADER_BYTES);
        XS_TRY(check_hashed_fields(h));
    }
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
    spans[1] = xs_span_of(tensor->scattered,
                          tensor->scattered_values * xs_size_of(xs_table_value_type(tensor)),
                          "the scattered array");
    spans[2] = xs_span_of(tensor->meta, tensor->meta_bytes, "meta");
}

xishu_status xs_table_check_row_major(const xishu_dense *dense)
{
    if (!xs_dense_is_empty(dense) &&
        (!xs_dense_has_contiguous_rows(dense) || (dense->rows > 1 && dense->row_stride < 0)))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the dense array has strides %" PRId64 " and %" PRId64
                       "; it must be row-major",
                       dense->row_stride, dense->col_stride);
    return XISHU_OK;
}

static xishu_status check_arrays(const struct xs_table_header *h, const xishu_block_tensor *tensor)
{
    const xishu_dense *dense = &tensor->dense;
    struct xs_span spans[XS_TABLE_ARRAYS];
    const aclDataType type = xs_table_value_type(tensor);
    const int64_t cols = h->width + (dense->type == ACL_INT8 ? XISHU_BLOCK_INT8_TRAILER : 0);
    XS_TRY(xs_table_check_type(type, "the dense array"));
    XS_TRY(xs_check_dense(dense, "the dense array", true));
    if (dense->rows != h->dense_rows || dense->cols != cols ||
        tensor->scattered_values != h->scattered_values)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "data has %" PRId64 " x %" PRId64 " dense and %" PRId64
                       " scattered values, but meta is for %" PRId64 " x %" PRId64 " and %" PRId64,
                       dense->rows, dense->cols, tensor->scattered_values, h->dense_rows, cols,
                       h->scattered_values);
    XS_TRY(xs_table_check_row_major(dense));
    xs_table_spans(tensor, spans);
    XS_TRY(xs_check_array(spans[1], xs_types[type].alignment));
    return xs_check_array(spans[2], 1);
}

void xs_table_view_index(const struct xs_table_header *header, void *meta,
                         struct xs_table_view *view)
{
    const struct sections s = sections_of(header);
    view->version = (int)header->version;
    view->dense_rows = header->dense_rows;
    view->scattered_rows = header->scattered_rows;
    view->scattered_values = header->scattered_values;
    view->pages = (uint64_t)header->pages;
    view->buckets = (uint64_t)header->buckets;
    view->first_key = (uint64_t)header->first_key;
    view->shift = (uint64_t)header->shift;
    view->bin_count = (uint64_t)header->bins;
    view->entries = header->entries;
    view->paged_slots = header->dense_rows - header->hashed_slots;
    view->free_slots = header->free_slots;
    view->hidden_scattered = header->hidden_scattered;
    view->bins = xs_at(meta, s.bins);
    view->directory = xs_at(meta, s.directory);
    view->keys = xs_at(meta, s.keys);
    view->records = xs_at(meta, s.records);
    view->offsets = xs_at(meta, s.offsets);
    view->columns = xs_at(meta, s.columns);
    view->free_list = xs_at(meta, s.free_list);
}

xishu_status xs_table_view_of(const struct xs_table_header *h, const xishu_block_tensor *tensor,
                              struct xs_table_view *view)
{
    XS_TRY(check_arrays(h, tensor));
    const xishu_dense *dense = &tensor->dense;
    /* Rows of no width still get addresses that tell them apart, which are never read. */
    const bool empty = xs_dense_is_empty(dense);
    const int64_t stride = dense->rows > 1 ? dense->row_stride : dense->cols;
    *view = (struct xs_table_view){.quantized = dense->type == ACL_INT8,
                                   .batch = h->batch,
                                   .rows = h->rows,
                                   .width = h->width,
                                   .dense = empty ? tensor->meta : dense->data,
                                   .scattered = tensor->scattered,
                                   .row_pitch = empty ? 1 : stride * xs_size_of(dense->type),
                                   .value_size = xs_size_of(xs_table_value_type(tensor))};
    xs_table_view_index(h, tensor->meta, view);
    return XISHU_OK;
}
