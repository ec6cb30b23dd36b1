/* CSR-Block's stored form: the header and sections of `meta`, and checks of them. */
#ifndef XS_FORMATS_BLOCK_H
#define XS_FORMATS_BLOCK_H

#include "formats/dense.h"
#include "kernels/block_index.h"
#include "xishu/block.h"

/* The first 128 bytes of `meta`, field for field. Stored tensors depend on this layout. */
struct xs_block_header {
    char magic[8];
    int64_t version, type;
    int64_t dimensions, batch, rows, width;
    int64_t block_size, blocks;
    int64_t dense_rows, scattered_rows, scattered_values;
    int64_t pages, first_key, shift, buckets;
};

/* The header of a tensor with nothing stored. */
struct xs_block_header xs_block_empty_header(xishu_block_shape shape, aclDataType type,
                                             int64_t block_size);
xishu_block_info xs_block_info_of(const struct xs_block_header *header);

xishu_status xs_block_check_type(aclDataType type, const char *name);
xishu_status xs_block_check_shape(const xishu_block_shape *shape);

/* Checks the header, and that `meta` is as long as it says. */
xishu_status xs_block_read_header(const void *meta, int64_t bytes, struct xs_block_header *header);

/* Checks that the arrays of `tensor` fit the header, and makes their view. */
xishu_status xs_block_view_of(const struct xs_block_header *header,
                              const xishu_block_tensor *tensor, struct xs_block_view *view);

enum { XS_BLOCK_ARRAYS = 3 };
void xs_block_spans(const xishu_block_tensor *tensor, struct xs_span spans[XS_BLOCK_ARRAYS]);

/* Checks every section. */
xishu_status xs_block_check_index(const struct xs_block_view *t);

/* The ids of the stored rows in rising order, for a checked index. */
void xs_block_stored_ids(const struct xs_block_view *t, int64_t *ids);

#endif
