#include "cpu/table/layout.h"

#include "formats/table/bins.h"
#include "runtime/memory.h"

void xs_layout_clear(struct xs_table_layout *layout)
{
    const xishu_block_info info = xs_table_info_of(&layout->header);
    layout->header = xs_table_empty_header(info.shape, info.type, info.block_size);
    layout->block_end = 0;
}

static xishu_status start_page(struct xs_table_layout *layout, int64_t key)
{
    struct xs_table_header *h = &layout->header;
    if (h->pages == layout->capacity) {
        const int64_t capacity = xs_max(2 * layout->capacity, 256);
        void *pages = layout->pages;
        if (!xs_grow(&pages, h->pages, capacity, sizeof *layout->pages))
            return XISHU_ERROR_MEMORY;
        layout->pages = pages;
        layout->capacity = capacity;
    }
    layout->pages[h->pages++] = (struct xs_planned_page){
        key, h->scattered_values, {0, 0, (uint64_t)h->dense_rows, (uint64_t)h->scattered_rows}};
    return XISHU_OK;
}

xishu_status xs_layout_append(struct xs_table_layout *layout, int64_t id, int64_t count)
{
    struct xs_table_header *h = &layout->header;
    if (h->pages == 0 || layout->pages[h->pages - 1].key != id / XS_PAGE_ROWS)
        XS_TRY(start_page(layout, id / XS_PAGE_ROWS));
    if (id >= layout->block_end) {
        const int64_t row = id % h->rows;
        layout->block_end = id + xs_min(h->block_size - row % h->block_size, h->rows - row);
        h->blocks++;
    }
    struct xs_table_page *page = &layout->pages[h->pages - 1].record;
    const uint64_t bit = (uint64_t)1 << id % XS_PAGE_ROWS;
    if (count == XS_DENSE_ROW) {
        page->dense |= bit;
        h->dense_rows++;
    } else {
        page->scattered |= bit;
        h->scattered_rows++;
        h->scattered_values += count;
    }
    return XISHU_OK;
}

xishu_status xs_layout_close(struct xs_table_layout *layout)
{
    struct xs_table_header *h = &layout->header;
    if (h->pages == 0)
        return XISHU_OK;
    if (h->dense_rows > XS_MAX_COUNT / xs_max(h->width, 1) || h->scattered_values > XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_VALUE, "the tensor would store more than 2^48 values");
    /* As many buckets as there can be without outnumbering the pages. */
    h->first_key = layout->pages[0].key;
    const int64_t range = layout->pages[h->pages - 1].key - h->first_key;
    while (range >> h->shift >= h->pages)
        h->shift++;
    h->buckets = (range >> h->shift) + 1;
    return XISHU_OK;
}

xishu_status xs_layout_header(const struct xs_table_layout *layout, int version,
                              struct xs_table_header *h)
{
    *h = layout->header;
    const bool can_hash = h->scattered_rows == 0, fits = h->dense_rows <= XS_MAX_HASHED_SLOTS;
    if (version == 1 ||
        (version == 0 && !(can_hash && fits && xs_table_is_thin(h->dense_rows, h->pages))))
        return XISHU_OK;
    if (!fits)
        return XS_FAIL(XISHU_ERROR_VALUE, "version 2 cannot number %" PRId64 " dense rows",
                       h->dense_rows);
    if (can_hash)
        xs_table_drop_pages(h);
    xs_table_size_bins(h, h->hashed_slots, 0);
    return XISHU_OK;
}

struct writing {
    const struct xs_table_layout *layout;
    const struct xs_table_call *call;
    struct xs_row_source source;
};

static void write_page(const struct writing *w, int64_t p)
{
    const struct xs_table_view *t = &w->call->t;
    const struct xs_planned_page *page = &w->layout->pages[p];
    const int64_t first_id = page->key * XS_PAGE_ROWS;
    int64_t slot = (int64_t)page->record.first_slot, position = page->first_position;
    uint64_t number = page->record.first_scattered;

    if (t->pages > 0) {
        xs_set_word(t->keys, (uint64_t)p, (uint64_t)page->key);
        memcpy(t->records + p * (int64_t)sizeof page->record, &page->record, sizeof page->record);
    }
    const bool has_values = w->source.write_dense && xs_dense_row_bytes(t) > 0;
    for (uint64_t rows = page->record.dense; rows && has_values; rows &= rows - 1)
        w->source.write_dense(w->source.self, w->call, first_id + __builtin_ctzll(rows),
                              t->dense + slot++ * t->row_pitch);
    for (uint64_t rows = page->record.scattered; rows; rows &= rows - 1) {
        xs_set_word(t->offsets, number++, (uint64_t)position);
        position += w->source.write_scattered(w->source.self, w->call,
                                              first_id + __builtin_ctzll(rows), position);
    }
}

static void write_pages(void *context, int64_t lo, int64_t hi, int worker)
{
    (void)worker;
    for (int64_t p = lo; p < hi; p++)
        write_page(context, p);
}

static void write_bins(const struct xs_table_layout *layout, const struct xs_table_view *t)
{
    uint32_t slot = 0;
    memset(t->bins, 0, t->bin_count * sizeof(struct xs_table_bin));
    for (int64_t p = 0; p < layout->header.pages; p++)
        for (uint64_t rows = layout->pages[p].record.dense; rows; rows &= rows - 1)
            xs_bins_add(t, layout->pages[p].key * XS_PAGE_ROWS + __builtin_ctzll(rows), slot++);
}

static void write_directory(const struct xs_table_layout *layout, const struct xs_table_header *h,
                            const struct xs_table_view *t)
{
    int64_t p = 0;
    for (int64_t bucket = 0; bucket <= h->buckets; bucket++) {
        while (p < h->pages && (layout->pages[p].key - h->first_key) >> h->shift < bucket)
            p++;
        xs_set_word(t->directory, (uint64_t)bucket, (uint64_t)p);
    }
}

void xs_layout_write(const struct xs_table_layout *layout, const struct xs_table_header *h,
                     const struct xs_table_call *call, struct xs_row_source source, void *meta)
{
    const int64_t pages = layout->header.pages;
    const struct xs_table_view *t = &call->t;
    const int64_t column_bytes = h->scattered_values * xs_column_size(h->width);
    const double rows_per_page =
        (double)(h->dense_rows + h->scattered_rows) / (double)xs_max(pages, 1);
    struct writing w = {layout, call, source};

    xs_table_write_header(h, meta);
    if (h->bins > 0)
        write_bins(layout, t);
    write_directory(layout, h, t);
    xs_parallel_ranges(call->threads, pages, rows_per_page * xs_table_row_cycles(call), write_pages,
                       &w);
    xs_set_word(t->offsets, (uint64_t)h->scattered_rows, (uint64_t)h->scattered_values);
    memset(t->columns + column_bytes, 0, (size_t)(xs_round_up(column_bytes, 8) - column_bytes));
}
