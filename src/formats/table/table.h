/* CSR-Block's stored form: the header and sections of `meta`, and checks of them. */
#ifndef XS_FORMATS_TABLE_TABLE_H
#define XS_FORMATS_TABLE_TABLE_H

#include "formats/dense.h"
#include "formats/table/index.h"
#include "xishu/block.h"

/* The first 128 bytes of `meta`, field for field. Stored tensors depend on this layout. */
struct xs_table_header {
    char magic[8];
    int64_t version, type;
    int64_t dimensions, batch, rows, width;
    int64_t block_size, blocks;
    int64_t dense_rows, scattered_rows, scattered_values;
    int64_t pages, first_key, shift, buckets;
};

/* The header of a tensor with nothing stored. */
struct xs_table_header xs_table_empty_header(xishu_block_shape shape, aclDataType type,
                                             int64_t block_size);
xishu_block_info xs_table_info_of(const struct xs_table_header *header);

xishu_status xs_table_check_type(aclDataType type, const char *name);
xishu_status xs_table_check_shape(const xishu_block_shape *shape);

/* Checks the header, and that `meta` is as long as it says. */
xishu_status xs_table_read_header(const void *meta, int64_t bytes, struct xs_table_header *header);

/* Checks that the arrays of `tensor` fit the header, and makes their view. */
xishu_status xs_table_view_of(const struct xs_table_header *header,
                              const xishu_block_tensor *tensor, struct xs_table_view *view);

/* Both, for a tensor that may be NULL. */
xishu_status xs_table_open(const xishu_block_tensor *tensor, struct xs_table_header *header,
                           struct xs_table_view *view);

enum { XS_TABLE_ARRAYS = 3 };
void xs_table_spans(const xishu_block_tensor *tensor, struct xs_span spans[XS_TABLE_ARRAYS]);

/* Checks every section. */
xishu_status xs_table_check_index(const struct xs_table_view *t);

/* A view for xs_table_stored_ids alone: the pages of a checked index that hold the ids from `first`
 * up to `end`, and how many rows they store. */
struct xs_table_view xs_table_pages_of(const struct xs_table_view *t, int64_t first, int64_t end);

/* The ids of the stored rows in rising order, for a checked index. */
void xs_table_stored_ids(const struct xs_table_view *t, int64_t *ids);

#endif
