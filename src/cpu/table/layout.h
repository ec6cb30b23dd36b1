/* Where each row of a new tensor goes, and the writing of its arrays. */
#ifndef XS_CPU_TABLE_LAYOUT_H
#define XS_CPU_TABLE_LAYOUT_H

#include "cpu/table/call.h"

struct xs_planned_page {
    int64_t key, first_position;
    struct xs_table_page record;
};

struct xs_table_layout {
    struct xs_table_header header;
    struct xs_planned_page *pages;
    int64_t capacity;
    int64_t block_end; /* The first id past the block of the last row. */
};

/* Forgets the rows, and keeps the shape and the memory. */
void xs_layout_clear(struct xs_table_layout *layout);

/* Rows come in rising order. `count` is XS_DENSE_ROW or that of the scattered values. */
xishu_status xs_layout_append(struct xs_table_layout *layout, int64_t id, int64_t count);

/* Sizes the directory, after the last row. */
xishu_status xs_layout_close(struct xs_table_layout *layout);

/* The header for a version of the format, or with 0 for the one that suits the rows. */
xishu_status xs_layout_header(const struct xs_table_layout *layout, int version,
                              struct xs_table_header *header);

/* Where the values come from. Both are called from parallel tasks, with the new tensor's call. */
struct xs_row_source {
    void (*write_dense)(const void *self, const struct xs_table_call *call, int64_t id, void *to);

    /* Stores values and columns from `position` on, and returns how many. */
    int64_t (*write_scattered)(const void *self, const struct xs_table_call *call, int64_t id,
                               int64_t position);
    const void *self;
};

/* The call's view is of `meta` under `header`. A source with no functions writes the index alone.
 */
void xs_layout_write(const struct xs_table_layout *layout, const struct xs_table_header *header,
                     const struct xs_table_call *call, struct xs_row_source source, void *meta);

#endif
