/* From a caller's indices to row ids, to the rows themselves, and to runs of equal queries. */
#ifndef XS_CPU_TABLE_QUERIES_H
#define XS_CPU_TABLE_QUERIES_H

#include "cpu/table/call.h"
#include "formats/table/queries.h"

/* *rows = the row at each index, held by the call. */
xishu_status xs_table_locate(struct xs_table_call *call, const xishu_dense *indices,
                             struct xs_table_row **rows);

/* Checks the whole index. *ids = those of the stored rows in rising order, held by the call. */
xishu_status xs_table_stored_ids(struct xs_table_call *call, int64_t **ids);

static inline xishu_status xs_table_damaged(void)
{
    return XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged: it points outside the stored arrays");
}

struct xs_keyed {
    int64_t key, item;
};

/* Sorts by key, which is not negative, keeping equal keys in order. `spare` is as long as `items`.
 * Returns whichever of the two holds the result. */
struct xs_keyed *xs_sort_keyed(struct xs_keyed *items, struct xs_keyed *spare, int64_t count);

/* Group g is sorted[starts[g]] up to sorted[starts[g + 1]]. */
struct xs_groups {
    const struct xs_keyed *sorted;
    int64_t *starts, count;
};

/* Groups equal keys. `items` is used up. */
xishu_status xs_table_group(struct xs_table_call *call, struct xs_keyed *items, int64_t count,
                            struct xs_groups *groups);

/* Groups the queries by id. */
xishu_status xs_table_group_indices(struct xs_table_call *call, const xishu_dense *indices,
                                    struct xs_groups *groups);

#endif
