#include "cpu/table/queries.h"

#include <stdatomic.h>

#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

enum { BATCH = 256, LOOKUP_CYCLES = 40 };

/* Whether all of the `count` indices from `first` on are inside the shape. */
static bool flatten(const struct xs_table_view *t, const xishu_dense *indices, int64_t first,
                    int64_t count, int64_t *ids)
{
    const xishu_dense x = *indices;
    const uint64_t batches = (uint64_t)t->batch, rows = (uint64_t)t->rows;
    bool inside = true;
    for (int64_t q = 0; q < count; q++) {
        const uint64_t batch = x.cols == 2 ? (uint64_t)xs_integer_at(&x, first + q, 0) : 0,
                       row = (uint64_t)xs_integer_at(&x, first + q, x.cols - 1);
        inside &= (batch < batches) & (row < rows);
        ids[q] = (int64_t)(batch * rows + row);
    }
    return inside;
}

struct lookup {
    const struct xs_table_call *call;
    const xishu_dense *indices;
    struct xs_table_row *rows;
    atomic_bool outside, damaged;
};

static void look_up(void *context, int64_t lo, int64_t hi, int worker)
{
    struct lookup *x = context;
    int64_t ids[BATCH];
    (void)worker;
    for (; lo < hi; lo += BATCH) {
        const int64_t count = xs_min(hi - lo, BATCH);
        if (!flatten(&x->call->t, x->indices, lo, count, ids))
            x->outside = true;
        else if (!x->call->index->locate(&x->call->t, ids, count, x->rows + lo))
            x->damaged = true;
    }
}

xishu_status xs_table_locate(struct xs_table_call *call, const xishu_dense *indices,
                             struct xs_table_row **rows)
{
    struct lookup x = {.call = call, .indices = indices};
    XS_TABLE_TAKE(call, x.rows, indices->rows);
    XS_TRY(xs_cancellable_ranges(call->threads, indices->rows, LOOKUP_CYCLES, look_up, &x));
    if (x.outside)
        return xs_table_name_first_outside(&call->t, indices);
    if (x.damaged)
        return xs_table_damaged();
    *rows = x.rows;
    return XISHU_OK;
}

struct xs_keyed *xs_sort_keyed(struct xs_keyed *items, struct xs_keyed *spare, int64_t count)
{
    enum { MAX_BITS = 11 };
    uint64_t varying = 0;
    bool rising = true;
    for (int64_t i = 1; i < count; i++) {
        varying |= (uint64_t)(items[i].key ^ items[0].key);
        rising &= items[i].key >= items[i - 1].key;
    }
    /* A radix sort, with no more counters than items. */
    const int bits = (int)xs_clamp(63 - __builtin_clzll((uint64_t)count | 1), 4, MAX_BITS);
    const int64_t mask = (1 << bits) - 1;
    while (varying && !rising) {
        const int shift = __builtin_ctzll(varying);
        int64_t next[(1 << MAX_BITS) + 1];
        memset(next, 0, (size_t)(mask + 2) * sizeof *next);
        for (int64_t i = 0; i < count; i++)
            next[(items[i].key >> shift & mask) + 1]++;
        for (int64_t digit = 0; digit < mask; digit++)
            next[digit + 1] += next[digit];
        for (int64_t i = 0; i < count; i++)
            spare[next[items[i].key >> shift & mask]++] = items[i];
        struct xs_keyed *const sorted = spare;
        spare = items;
        items = sorted;
        varying &= ~((uint64_t)mask << shift);
    }
    return items;
}

xishu_status xs_table_group(struct xs_table_call *call, struct xs_keyed *items, int64_t count,
                            struct xs_groups *groups)
{
    struct xs_keyed *spare;
    int64_t *starts, found = 0;
    XS_TABLE_TAKE(call, spare, count);
    XS_TABLE_TAKE(call, starts, count + 1);
    const struct xs_keyed *sorted = xs_sort_keyed(items, spare, count);
    for (int64_t i = 0; i < count; i++) {
        starts[found] = i;
        found += i == 0 || sorted[i].key != sorted[i - 1].key;
    }
    starts[found] = count;
    *groups = (struct xs_groups){sorted, starts, found};
    return XISHU_OK;
}

xishu_status xs_table_group_indices(struct xs_table_call *call, const xishu_dense *indices,
                                    struct xs_groups *groups)
{
    struct xs_keyed *items;
    XS_TABLE_TAKE(call, items, indices->rows);
    for (int64_t q = 0; q < indices->rows; q++) {
        items[q].item = q;
        if (!flatten(&call->t, indices, q, 1, &items[q].key))
            return xs_table_name_first_outside(&call->t, indices);
    }
    return xs_table_group(call, items, indices->rows, groups);
}

static void append_id(void *next, int64_t id, int64_t slot)
{
    (void)slot;
    *(*(int64_t **)next)++ = id;
}

xishu_status xs_table_stored_ids(struct xs_table_call *call, int64_t **ids)
{
    const int64_t count = xs_stored_row_count(&call->t);
    XS_TRY(xs_table_check_index(&call->t));
    XS_TABLE_TAKE(call, *ids, count);
    xs_table_visit_rows(&call->t, append_id, &(int64_t *){*ids});
    if (call->t.entries == 0)
        return XISHU_OK;

    struct xs_keyed *items = xs_alloc(2 * count, sizeof *items); /* A builder would hold it long. */
    if (!items)
        return XISHU_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++)
        items[i] = (struct xs_keyed){(*ids)[i], 0};
    const struct xs_keyed *sorted = xs_sort_keyed(items, items + count, count);
    for (int64_t i = 0; i < count; i++)
        (*ids)[i] = sorted[i].key;
    xs_free(items);
    return XISHU_OK;
}
