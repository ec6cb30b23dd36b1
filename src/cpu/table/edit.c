/* Finds, adds and removes rows in place. Whatever can fail comes before the first write. */
#include "cpu/table/queries.h"
#include "cpu/table/table.h"
#include "formats/table/bins.h"
#include "xishu/block_edit.h"

static int64_t place_of(const struct xs_table_view *t, struct xs_table_row row)
{
    if (row.count == XS_DENSE_ROW)
        return xs_slot_of(t, row);
    return row.count > 0 ? XISHU_BLOCK_SCATTERED : XISHU_BLOCK_NO_SLOT;
}

static void report(const xishu_dense *slots, int64_t q, int64_t slot)
{
    if (slots)
        ((int64_t *)slots->data)[q * slots->row_stride] = slot;
}

xishu_status xs_table_find(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_table_row *rows;
    XS_TRY(xs_table_locate(call, job->indices, &rows));
    for (int64_t q = 0; q < job->indices->rows; q++)
        report(job->edit.slots, q, place_of(&call->t, rows[q]));
    return XISHU_OK;
}

/* It has a group of queries for each distinct id. */
struct edit {
    const struct xs_table_call *call;
    const struct xs_table_job *job;
    struct xs_table_header header;
    struct xs_groups groups;
    int64_t *ids;
    struct xs_table_row *before; /* Each id's row. */

    /* For an insertion. */
    int64_t *slots;             /* Where each id's row goes. Negative to leave it alone. */
    struct xs_table_row *given; /* In the order of the groups. NULL for zeros. */
    struct xs_worker_rows sums;
};

static xishu_status open_edit(struct xs_table_call *call, struct edit *x)
{
    XS_TRY(xs_table_read_header(x->job->tensor->meta, x->job->tensor->meta_bytes, &x->header));
    XS_TRY(xs_table_group_indices(call, x->job->indices, &x->groups));
    XS_TABLE_TAKE(call, x->ids, x->groups.count);
    XS_TABLE_TAKE(call, x->before, x->groups.count);
    for (int64_t g = 0; g < x->groups.count; g++)
        x->ids[g] = x->groups.sorted[x->groups.starts[g]].key;
    return call->index->locate(&call->t, x->ids, x->groups.count, x->before) ? XISHU_OK
                                                                             : xs_table_damaged();
}

static xishu_status check_room(const struct edit *x, int64_t changes)
{
    const int64_t room = xs_table_info_of(&x->header).room;
    if (changes <= room)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "meta has room for %" PRId64 " edits, and %" PRId64
                   " are needed; xishu_block_reindex makes more",
                   room, changes);
}

static void report_group(const struct edit *x, int64_t g, int64_t slot)
{
    for (int64_t i = x->groups.starts[g]; i < x->groups.starts[g + 1]; i++)
        report(x->job->edit.slots, x->groups.sorted[i].item,
               i == x->groups.starts[g] ? slot : XISHU_BLOCK_NO_SLOT);
}

static void set_entry(struct edit *x, int64_t g, uint32_t slot)
{
    const struct xs_table_view *t = &x->call->t;
    const struct xs_bin_entry entry = xs_bins_find(t, x->ids[g]);
    if (entry.bin) {
        entry.bin->slots[entry.index] = slot;
    } else {
        xs_bins_add(t, x->ids[g], slot);
        x->header.entries++;
    }
    if (x->before[g].count > 0) {
        memset((void *)x->before[g].values, 0, (size_t)(x->before[g].count * t->value_size));
        x->header.hidden_scattered++;
    }
}

static void commit(struct edit *x, int64_t changes)
{
    x->header.blocks = -1;
    if (changes > 0)
        xs_table_write_header(&x->header, x->job->tensor->meta);
}

/* ---- Adding ---- */

static bool takes_a_slot(const struct edit *x, int64_t g)
{
    return x->job->step == XS_ENSURE ? x->before[g].count == 0 : x->before[g].count != XS_DENSE_ROW;
}

/* Changes only the copy of the header. */
static xishu_status choose_slots(struct edit *x, int64_t *changes)
{
    const struct xs_table_view *t = &x->call->t;
    struct xs_table_header *h = &x->header;
    for (int64_t g = 0; g < x->groups.count; g++)
        *changes += takes_a_slot(x, g);
    XS_TRY(check_room(x, *changes));
    for (int64_t g = 0; g < x->groups.count; g++) {
        if (!takes_a_slot(x, g)) {
            x->slots[g] = x->job->step == XS_ENSURE ? -1 : xs_slot_of(t, x->before[g]);
        } else if (h->free_slots > 0) {
            x->slots[g] = xs_free_slot_at(t, --h->free_slots);
            if (x->slots[g] >= t->dense_rows)
                return xs_table_damaged();
        } else {
            x->slots[g] = h->dense_rows++;
            h->hashed_slots++;
        }
    }
    if (h->dense_rows > x->job->edit.storage->rows)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "capacity is %" PRId64 ", and %" PRId64 " rows are needed",
                       x->job->edit.storage->rows, h->dense_rows);
    if (*changes > 0 && h->dense_rows > XS_MAX_HASHED_SLOTS)
        return XS_FAIL(XISHU_ERROR_VALUE, "the tensor would have 2^32 - 1 slots or more");
    return XISHU_OK;
}

static void write_row(const struct edit *x, int64_t g, int worker)
{
    const struct xs_table_view *t = &x->call->t;
    const int64_t first = x->groups.starts[g], count = x->groups.starts[g + 1] - first;
    const size_t bytes = (size_t)xs_dense_row_bytes(t);
    void *row = t->dense + x->slots[g] * t->row_pitch;
    if (!x->given) {
        memset(row, 0, bytes);
    } else if (x->job->edit.flags & XISHU_BLOCK_REPLACE) {
        memcpy(row, x->given[first + count - 1].values, bytes);
    } else if (x->job->step == XS_ENSURE || (x->before[g].count == 0 && count == 1)) {
        memcpy(row, x->given[first].values, bytes);
    } else {
        struct xs_table_sum sum = {.run = {x->before + g, 1, NULL},
                                   .sums = xs_worker_row(x->sums, worker)};
        x->call->sum->add_up(t, &sum);
        sum.run = (struct xs_table_run){x->given + first, count, NULL};
        sum.resume = true;
        sum.out = row;
        x->call->sum->add_up(t, &sum);
    }
}

static void write_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct edit *x = context;
    for (int64_t g = lo; g < hi; g++)
        if (x->slots[g] >= 0)
            write_row(x, g, worker);
}

static xishu_status list_given(struct xs_table_call *call, struct edit *x)
{
    xishu_dense rows;
    XS_TRY(xs_table_stage(call, XS_READ, x->job->rows, &rows));
    XS_TABLE_TAKE(call, x->given, rows.rows);
    for (int64_t i = 0; i < rows.rows; i++)
        x->given[i] = xs_dense_row(xs_row_of(&rows, x->groups.sorted[i].item));
    return xs_table_worker_rows(call, call->t.width, &x->sums);
}

xishu_status xs_table_insert(struct xs_table_call *call, const struct xs_table_job *job)
{
    const xishu_dense *storage = job->edit.storage;
    struct edit x = {.call = call, .job = job};
    int64_t changes = 0;
    if (storage->rows > call->t.dense_rows && storage->cols > 0) {
        call->t.dense = storage->data;
        call->t.row_pitch =
            (storage->rows > 1 ? storage->row_stride : storage->cols) * call->t.value_size;
    }
    XS_TRY(open_edit(call, &x));
    if (job->rows)
        XS_TRY(list_given(call, &x));
    XS_TABLE_TAKE(call, x.slots, x.groups.count);
    XS_TRY(choose_slots(&x, &changes));

    if (call->t.width > 0)
        xs_parallel_ranges(call->threads, x.groups.count, xs_table_row_cycles(call), write_rows,
                           &x);
    for (int64_t g = 0; g < x.groups.count; g++) {
        if (takes_a_slot(&x, g))
            set_entry(&x, g, (uint32_t)x.slots[g]);
        report_group(&x, g, takes_a_slot(&x, g) ? x.slots[g] : XISHU_BLOCK_NO_SLOT);
    }
    commit(&x, changes);
    return XISHU_OK;
}

/* ---- Removing ---- */

static bool is_in_pages(const struct xs_table_call *call, int64_t id)
{
    struct xs_table_view pages = call->t;
    struct xs_table_row row;
    pages.bin_count = 0;
    return !call->index->locate(&pages, &id, 1, &row) || row.count != 0;
}

static void remove_row(struct edit *x, int64_t g)
{
    const struct xs_table_view *t = &x->call->t;
    const struct xs_bin_entry entry = xs_bins_find(t, x->ids[g]);
    if (x->before[g].count == XS_DENSE_ROW) {
        memset((void *)x->before[g].values, 0, (size_t)xs_dense_row_bytes(t));
        xs_set_free_slot(t, x->header.free_slots++, (uint32_t)xs_slot_of(t, x->before[g]));
    }
    if (!entry.bin || is_in_pages(x->call, x->ids[g])) {
        set_entry(x, g, XS_REMOVED);
    } else {
        xs_bins_erase(t, x->ids[g], entry);
        x->header.entries--;
    }
}

xishu_status xs_table_remove(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct edit x = {.call = call, .job = job};
    int64_t changes = 0;
    XS_TRY(open_edit(call, &x));
    for (int64_t g = 0; g < x.groups.count; g++)
        changes += x.before[g].count != 0;
    XS_TRY(check_room(&x, changes));

    for (int64_t g = 0; g < x.groups.count; g++) {
        if (x.before[g].count != 0)
            remove_row(&x, g);
        report_group(&x, g, place_of(&call->t, x.before[g]));
    }
    commit(&x, changes);
    return XISHU_OK;
}
