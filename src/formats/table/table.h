/* CSR-Block's stored form: the header and sections of `meta`, and checks of them. */
#ifndef XS_FORMATS_TABLE_TABLE_H
#define XS_FORMATS_TABLE_TABLE_H

#include "formats/dense.h"
#include "formats/table/index.h"
#include "xishu/block.h"

/* The start of `meta`, field for field. Stored tensors depend on this layout. */
struct xs_table_header {
    char magic[8];
    int64_t version, type;
    int64_t dimensions, batch, rows, width;
    int64_t block_size, blocks;
    int64_t dense_rows, scattered_rows, scattered_values;
    int64_t pages, first_key, shift, buckets;

    /* Version 1 does not store these, and they are then 0. */
    int64_t bins, entries, free_slots, free_room;
    int64_t hashed_slots;     /* The dense rows after those that the pages count. */
    int64_t hidden_scattered; /* The scattered rows that an entry overrides. */
    int64_t unused[2];
};

/* Version 2 numbers slots in 32 bits. */
#define XS_MAX_HASHED_SLOTS ((int64_t)UINT32_MAX - 1)

/* Makes a header version 2, with bins for `entries` ids and room for `room` edits. */
void xs_table_size_bins(struct xs_table_header *header, int64_t entries, int64_t room);

/* For a header with no scattered values, whose rows are all to be hashed. */
void xs_table_drop_pages(struct xs_table_header *header);

/* Whether ids in so many pages are better hashed: they would take less room, and the pages would
 * outgrow the nearer caches, at three misses an id. */
static inline bool xs_table_is_thin(int64_t rows, int64_t pages)
{
    return pages >= 4096 && rows < 3 * pages;
}

void xs_table_write_header(const struct xs_table_header *header, void *meta);

/* The header of a tensor with nothing stored. */
struct xs_table_header xs_table_empty_header(xishu_block_shape shape, aclDataType type,
                                             int64_t block_size);
xishu_block_info xs_table_info_of(const struct xs_table_header *header);

xishu_status xs_table_check_type(aclDataType type, const char *name);
xishu_status xs_table_check_shape(const xishu_block_shape *shape);
xishu_status xs_table_check_row_major(const xishu_dense *dense);

/* Checks the header, and that `meta` is as long as it says. */
xishu_status xs_table_read_header(const void *meta, int64_t bytes, struct xs_table_header *header);

/* Checks that the arrays of `tensor` fit the header, and makes their view. */
xishu_status xs_table_view_of(const struct xs_table_header *header,
                              const xishu_block_tensor *tensor, struct xs_table_view *view);

/* Points a view's sections at `meta`, and gives it the header's counts. */
void xs_table_view_index(const struct xs_table_header *header, void *meta,
                         struct xs_table_view *view);

/* Reads the header and makes the view, for a tensor that may be NULL. */
xishu_status xs_table_open(const xishu_block_tensor *tensor, struct xs_table_header *header,
                           struct xs_table_view *view);

/* The type of a tensor's scattered values, operands and results. */
static inline aclDataType xs_table_value_type(const xishu_block_tensor *tensor)
{
    return tensor->dense.type == ACL_INT8 ? ACL_FLOAT : tensor->dense.type;
}

enum { XS_TABLE_ARRAYS = 3 };
void xs_table_spans(const xishu_block_tensor *tensor, struct xs_span spans[XS_TABLE_ARRAYS]);

/* Checks every section. For version 2 it takes memory: a bit for each slot. */
xishu_status xs_table_check_index(const struct xs_table_view *t);

/* Calls `visit` for each stored row of a checked index: those of the pages in rising order, and
 * then those of the bins. `slot` is negative for a scattered row. */
typedef void xs_table_visitor(void *context, int64_t id, int64_t slot);
void xs_table_visit_rows(const struct xs_table_view *t, xs_table_visitor *visit, void *context);

#endif
