/* Rows that arrive in any order, over those of an existing tensor, as the source of a new one.
 * Duplicates add up as they arrive, so memory follows the distinct rows. */
#ifndef XS_CPU_TABLE_ROW_SET_H
#define XS_CPU_TABLE_ROW_SET_H

#include "cpu/table/layout.h"

struct xs_row_set {
    struct xs_table_view base;  /* With a checked index, or with no rows. */
    int64_t *base_ids;          /* Of its rows, rising. */
    struct xs_row_entry *table; /* Open addressing; an entry takes the place of the base's row. */
    int64_t count, capacity;
    struct xs_row_chunk *chunks;
    int64_t first_id, end_id; /* Only these rows are laid out. */
};

/* The call's view is the set's base. */
xishu_status xs_row_set_add(struct xs_row_set *set, struct xs_table_call *call,
                            const xishu_dense *indices, const xishu_dense *rows, unsigned flags);
xishu_status xs_row_set_lay_out(const struct xs_row_set *set, struct xs_table_call *call,
                                struct xs_table_layout *layout);
struct xs_row_source xs_row_set_source(const struct xs_row_set *set);

/* That `output` overlaps no borrowed rows. */
xishu_status xs_row_set_check_apart(const struct xs_row_set *set, struct xs_span output);
void xs_row_set_free(struct xs_row_set *set);

#endif
