#include "cpu/table/row_set.h"

#include "cpu/table/queries.h"
#include "runtime/memory.h"

/* A half type's row takes the room of sums only once something is added to it. */
enum form { UNUSED, BORROWED, VALUES, SUMS };

struct xs_row_entry {
    int64_t id;
    void *data;
    enum form form;
};

/* What one addition allocated and borrowed. */
struct xs_row_chunk {
    struct xs_row_chunk *next;
    void *memory;
    struct xs_span borrowed;
};

/* ---- The table ---- */

/* The entry for `id`, or the unused one that it would take. The table is not empty. */
static struct xs_row_entry *entry_for(const struct xs_row_set *set, int64_t id)
{
    uint64_t hash = (uint64_t)id * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15;
    uint64_t i = hash >> (64 - __builtin_ctzll((uint64_t)set->capacity));
    while (set->table[i].form != UNUSED && set->table[i].id != id)
        i = (i + 1) & (uint64_t)(set->capacity - 1);
    return &set->table[i];
}

static struct xs_row_entry find_entry(const struct xs_row_set *set, int64_t id)
{
    return set->count ? *entry_for(set, id) : (struct xs_row_entry){0};
}

static xishu_status make_room(struct xs_row_set *set, int64_t more)
{
    struct xs_row_set grown = *set;
    while (4 * (set->count + more) > 3 * grown.capacity)
        grown.capacity = xs_max(2 * grown.capacity, 16);
    if (grown.capacity == set->capacity)
        return XISHU_OK;
    grown.table = xs_alloc_zeroed(grown.capacity, sizeof *grown.table);
    if (!grown.table)
        return XISHU_ERROR_MEMORY;
    for (int64_t i = 0; i < set->capacity; i++)
        if (set->table[i].form != UNUSED)
            *entry_for(&grown, set->table[i].id) = set->table[i];
    xs_free(set->table);
    *set = grown;
    return XISHU_OK;
}

static struct xs_table_row base_row(const struct xs_row_set *set, const struct xs_table_call *call,
                                    int64_t id)
{
    struct xs_table_row row = {set, 0};
    if (set->base_ids)
        call->index->locate(&set->base, &id, 1, &row);
    return row;
}

/* ---- Adding ---- */

/* What becomes of the row of one distinct index. */
struct change {
    struct xs_row_entry entry;
    struct xs_table_row earlier; /* Its value so far, unless that is in `entry` already. */
    bool resumes, is_copy;
    int64_t new_bytes; /* -1 if it needs no new room. */
};

struct addition {
    const struct xs_table_call *call;
    struct xs_groups groups;
    struct xs_table_row *given; /* In the order of the groups. */
    struct change *changes;
};

static struct change plan_change(const struct xs_row_set *set, const struct addition *x, int64_t g,
                                 unsigned flags)
{
    const int64_t first = x->groups.starts[g], end = x->groups.starts[g + 1];
    const int64_t id = x->groups.sorted[first].key, width = x->call->t.width;
    const int64_t size = xs_size_of(x->call->type),
                  sum_size = xs_size_of(xs_types[x->call->type].sum);
    const struct xs_row_entry old = find_entry(set, id);
    struct change c = {.entry = {id, old.data, SUMS}, .new_bytes = -1};
    const bool replacing = flags & XISHU_BLOCK_REPLACE;

    if (!replacing && old.form == SUMS) {
        c.resumes = true;
        return c;
    }
    if (!replacing)
        c.earlier = old.form == UNUSED ? base_row(set, x->call, id) : xs_dense_row(old.data);
    c.is_copy = replacing || (c.earlier.count == 0 && end - first == 1);
    const bool has_room = old.form == VALUES || old.form == SUMS;
    if (!c.is_copy) {
        c.new_bytes = width * sum_size;
    } else if (flags & XISHU_BLOCK_BORROW && !has_room) {
        c.entry = (struct xs_row_entry){id, (void *)x->given[end - 1].values, BORROWED};
    } else {
        c.entry.form = size == sum_size ? SUMS : VALUES;
        c.new_bytes = has_room ? -1 : width * size;
    }
    return c;
}

static void apply_changes(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct addition *x = context;
    const struct xs_table_call *call = x->call;
    (void)worker;
    for (int64_t g = lo; g < hi; g++) {
        const struct change *c = &x->changes[g];
        const int64_t first = x->groups.starts[g], end = x->groups.starts[g + 1];
        struct xs_table_sum sum = {
            .run = {&c->earlier, 1, NULL}, .sums = c->entry.data, .resume = c->resumes};
        if (c->entry.form == BORROWED)
            continue;
        if (c->is_copy) {
            memcpy(c->entry.data, x->given[end - 1].values,
                   (size_t)(call->t.width * xs_size_of(call->type)));
            continue;
        }
        if (c->earlier.count) {
            call->sum->add_up(&call->t, &sum);
            sum.resume = true;
        }
        sum.run = (struct xs_table_run){x->given + first, end - first, NULL};
        call->sum->add_up(&call->t, &sum);
    }
}

static xishu_status group_rows(struct xs_table_call *call, const xishu_dense *indices,
                               const xishu_dense *rows, struct addition *x)
{
    XS_TRY(xs_table_group_indices(call, indices, &x->groups));
    XS_TABLE_TAKE(call, x->given, indices->rows);
    for (int64_t i = 0; i < indices->rows; i++)
        x->given[i] = xs_dense_row(xs_row_of(rows, x->groups.sorted[i].item));
    return XISHU_OK;
}

static xishu_status add_chunk(struct xs_row_set *set, int64_t bytes, struct xs_span borrowed)
{
    /* Huge pages are faster to fault in, but rounding a small chunk up to one wastes much of it. */
    const int64_t huge_page = 2 << 20, waste = xs_round_up(bytes, huge_page) - bytes;
    struct xs_row_chunk *chunk = xs_alloc(1, sizeof *chunk);
    if (!chunk)
        return XISHU_ERROR_MEMORY;
    *chunk = (struct xs_row_chunk){
        set->chunks, 32 * waste < bytes ? xs_alloc(bytes, 1) : xs_alloc_small_pages(bytes, 1),
        borrowed};
    if (!chunk->memory) {
        xs_free(chunk);
        return XISHU_ERROR_MEMORY;
    }
    set->chunks = chunk;
    return XISHU_OK;
}

xishu_status xs_row_set_add(struct xs_row_set *set, struct xs_table_call *call,
                            const xishu_dense *indices, const xishu_dense *rows, unsigned flags)
{
    struct addition x = {.call = call};
    xishu_dense contiguous;
    XS_TRY(xs_table_stage(call, XS_READ, rows, &contiguous));
    if (contiguous.data != rows->data)
        flags &= ~(unsigned)XISHU_BLOCK_BORROW;
    XS_TRY(group_rows(call, indices, &contiguous, &x));
    XS_TABLE_TAKE(call, x.changes, x.groups.count);

    int64_t bytes = 0, new_entries = 0;
    for (int64_t g = 0; g < x.groups.count; g++) {
        x.changes[g] = plan_change(set, &x, g, flags);
        /* The cap fails to allocate, and keeps the total from overflowing. */
        bytes = xs_min(bytes + xs_round_up(xs_max(x.changes[g].new_bytes, 0), 8), XS_MAX_COUNT);
        new_entries += find_entry(set, x.changes[g].entry.id).form == UNUSED;
    }
    XS_TRY(make_room(set, new_entries));
    const bool borrowing = flags & XISHU_BLOCK_BORROW;
    char *room = NULL;
    if (bytes > 0 || borrowing) {
        XS_TRY(add_chunk(set, bytes,
                         borrowing ? xs_dense_span(rows, "borrowed rows") : (struct xs_span){0}));
        room = set->chunks->memory;
    }

    for (int64_t g = 0; g < x.groups.count; g++) {
        struct change *c = &x.changes[g];
        if (c->new_bytes > 0) {
            c->entry.data = room;
            room += xs_round_up(c->new_bytes, 8);
        }
        *entry_for(set, c->entry.id) = c->entry;
    }
    set->count += new_entries;
    const double rows_per_group = (double)rows->rows / (double)xs_max(x.groups.count, 1);
    if (call->t.width > 0)
        xs_parallel_ranges(call->threads, x.groups.count,
                           rows_per_group * xs_table_row_cycles(call), apply_changes, &x);
    return XISHU_OK;
}

/* ---- Writing ---- */

static bool is_selected(const struct xs_row_set *set, int64_t id)
{
    return id >= set->first_id && id < set->end_id;
}

/* How many of the base's ids are below `id`. */
static int64_t base_rows_before(const struct xs_row_set *set, int64_t id)
{
    int64_t lo = 0, hi = xs_stored_row_count(&set->base);
    while (lo < hi) {
        const int64_t middle = lo + (hi - lo) / 2;
        if (set->base_ids[middle] < id)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

xishu_status xs_row_set_lay_out(const struct xs_row_set *set, struct xs_table_call *call,
                                struct xs_table_layout *layout)
{
    const int64_t end = base_rows_before(set, set->end_id);
    struct xs_keyed *items, *spare;
    int64_t count = 0, next = 0;
    XS_TABLE_TAKE(call, items, set->count);
    XS_TABLE_TAKE(call, spare, set->count);
    for (int64_t i = 0; i < set->capacity; i++)
        if (set->table[i].form != UNUSED && is_selected(set, set->table[i].id))
            items[count++] = (struct xs_keyed){set->table[i].id, 0};
    const struct xs_keyed *added = xs_sort_keyed(items, spare, count);

    xs_layout_clear(layout);
    for (int64_t i = base_rows_before(set, set->first_id); i <= end; i++) {
        const int64_t id = i < end ? set->base_ids[i] : INT64_MAX;
        for (; next < count && added[next].key <= id; next++)
            XS_TRY(xs_layout_append(layout, added[next].key, XS_DENSE_ROW));
        if (i == end || (next > 0 && added[next - 1].key == id))
            continue;
        XS_TRY(xs_layout_append(
            layout, id, set->base.scattered_rows ? base_row(set, call, id).count : XS_DENSE_ROW));
    }
    return xs_layout_close(layout);
}

static void write_dense(const void *self, const struct xs_table_call *call, int64_t id, void *to)
{
    const struct xs_row_entry entry = find_entry(self, id);
    if (entry.form == SUMS && call->type != xs_types[call->type].sum)
        call->sum->add_up(&call->t,
                          &(struct xs_table_sum){.sums = entry.data, .resume = true, .out = to});
    else
        memcpy(to, entry.form == UNUSED ? base_row(self, call, id).values : entry.data,
               (size_t)xs_dense_row_bytes(&call->t));
}

static int64_t write_scattered(const void *self, const struct xs_table_call *call, int64_t id,
                               int64_t position)
{
    const struct xs_row_set *set = self;
    const struct xs_table_view *t = &call->t;
    const struct xs_table_row row = base_row(set, call, id);
    const int64_t column_size = xs_column_size(t->width);
    memcpy(t->scattered + position * t->value_size, row.values,
           (size_t)(row.count * t->value_size));
    memcpy(t->columns + position * column_size,
           set->base.columns + xs_scattered_start(&set->base, row) * column_size,
           (size_t)(row.count * column_size));
    return row.count;
}

struct xs_row_source xs_row_set_source(const struct xs_row_set *set)
{
    return (struct xs_row_source){write_dense, write_scattered, set};
}

xishu_status xs_row_set_check_apart(const struct xs_row_set *set, struct xs_span output)
{
    for (const struct xs_row_chunk *chunk = set->chunks; chunk; chunk = chunk->next)
        XS_TRY(xs_check_apart(output, chunk->borrowed));
    return XISHU_OK;
}

void xs_row_set_free(struct xs_row_set *set)
{
    while (set->chunks) {
        struct xs_row_chunk *chunk = set->chunks;
        set->chunks = chunk->next;
        xs_free(chunk->memory);
        xs_free(chunk);
    }
    xs_free(set->table);
}
