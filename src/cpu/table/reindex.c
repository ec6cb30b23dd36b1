/* Another index for the same rows in the same slots: with room for edits, or as small as can be. */
#include "cpu/table/layout.h"
#include "cpu/table/table.h"
#include "formats/table/bins.h"
#include "runtime/memory.h"

struct reindexing {
    struct xs_table_header header; /* The new one. */
    enum { KEEP_PAGES, HASH_ALL, PAGE_ALL } way;
    struct xs_table_layout layout; /* For PAGE_ALL. */
};

static void note_id(void *ids, int64_t id, int64_t slot)
{
    ((int64_t *)ids)[slot] = id;
}

/* Pages alone can describe rows whose slots rise with their ids. */
static xishu_status try_pages(struct xs_table_call *call, struct reindexing *x)
{
    int64_t *ids;
    XS_TABLE_TAKE(call, ids, call->t.dense_rows);
    xs_table_visit_rows(&call->t, note_id, ids);
    int64_t pages = call->t.dense_rows > 0;
    for (int64_t slot = 1; slot < call->t.dense_rows; slot++) {
        if (ids[slot] < ids[slot - 1])
            return XISHU_OK;
        pages += ids[slot] / XS_PAGE_ROWS != ids[slot - 1] / XS_PAGE_ROWS;
    }
    if (xs_table_is_thin(call->t.dense_rows, pages))
        return XISHU_OK;
    x->layout.header = x->header;
    xs_layout_clear(&x->layout);
    for (int64_t slot = 0; slot < call->t.dense_rows; slot++)
        XS_TRY(xs_layout_append(&x->layout, ids[slot], XS_DENSE_ROW));
    XS_TRY(xs_layout_close(&x->layout));
    x->header = x->layout.header;
    x->way = PAGE_ALL;
    return XISHU_OK;
}

static int64_t rows_in_bins(const struct xs_table_view *t)
{
    int64_t count = 0;
    for (uint64_t i = 0; i < t->bin_count; i++)
        for (int e = 0; e < XS_BIN_ENTRIES; e++)
            count += xs_bin_at(t, i)->tags[e] != 0 && xs_bin_at(t, i)->slots[e] != XS_REMOVED;
    return count;
}

static xishu_status plan(struct xs_table_call *call, int64_t room, struct reindexing *x)
{
    const struct xs_table_view *t = &call->t;
    const bool all_dense = t->scattered_values == 0;
    XS_TRY(xs_table_check_index(t));
    if (room == 0 && all_dense && t->free_slots == 0)
        XS_TRY(try_pages(call, x));
    if (x->way == PAGE_ALL || (room == 0 && t->version == 1 && !all_dense))
        return XISHU_OK;
    if (xs_max(t->dense_rows, room) > XS_MAX_HASHED_SLOTS)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the tensor has %" PRId64 " slots and room is %" PRId64
                       "; each must be below 2^32 - 1",
                       t->dense_rows, room);

    /* Pages stay unless they are thin, or most of their rows have gone. */
    const int64_t stored = t->dense_rows - t->free_slots, paged = stored - rows_in_bins(t);
    if (all_dense &&
        (xs_table_is_thin(t->paged_slots, (int64_t)t->pages) || 2 * paged < t->paged_slots)) {
        x->way = HASH_ALL;
        xs_table_drop_pages(&x->header);
    }
    xs_table_size_bins(&x->header, x->way == HASH_ALL ? stored : t->entries, room);
    return XISHU_OK;
}

static void hash_row(void *view, int64_t id, int64_t slot)
{
    xs_bins_add(view, id, (uint32_t)slot);
}

static void write_index(struct xs_table_call *call, const struct reindexing *x, void *meta,
                        int64_t bytes)
{
    const struct xs_table_view old = call->t, *t = &call->t;
    xs_table_view_index(&x->header, meta, &call->t);
    if (x->way == PAGE_ALL) {
        xs_layout_write(&x->layout, &x->header, call, (struct xs_row_source){0}, meta);
        return;
    }
    memset(meta, 0, (size_t)bytes);
    xs_table_write_header(&x->header, meta);
    memcpy(t->free_list, old.free_list, 4 * (size_t)old.free_slots);
    if (x->way == HASH_ALL) {
        xs_table_visit_rows(&old, hash_row, &call->t);
        return;
    }
    memcpy(t->directory, old.directory, (size_t)(old.free_list - old.directory));
    for (uint64_t i = 0; i < old.bin_count; i++) {
        const struct xs_table_bin *bin = xs_bin_at(&old, i);
        for (int e = 0; e < XS_BIN_ENTRIES; e++)
            if (bin->tags[e] != 0)
                xs_bins_add(t, (int64_t)(bin->tags[e] - 1), bin->slots[e]);
    }
}

static xishu_status reindex(struct xs_table_call *call, const struct xs_table_job *job,
                            struct reindexing *x)
{
    XS_TRY(xs_table_read_header(job->tensor->meta, job->tensor->meta_bytes, &x->header));
    XS_TRY(plan(call, job->edit.room, x));
    const int64_t bytes = xs_table_info_of(&x->header).meta_bytes;
    if (!job->out)
        *job->edit.meta_bytes = bytes;
    else if (job->out->rows == bytes)
        write_index(call, x, job->out->data, bytes);
    else
        return XS_FAIL(XISHU_ERROR_VALUE, "meta_bytes is %" PRId64 "; it must be %" PRId64,
                       job->out->rows, bytes);
    return XISHU_OK;
}

xishu_status xs_table_reindex(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct reindexing x = {.way = KEEP_PAGES};
    const xishu_status status = reindex(call, job, &x);
    xs_free(x.layout.pages);
    return status;
}
