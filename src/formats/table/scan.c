/* Walks over the whole of a CSR-Block index. */
#include "formats/table/bins.h"
#include "formats/table/table.h"
#include "runtime/memory.h"

static xishu_status damage(const char *what, uint64_t number)
{
    return XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged at %s %" PRIu64, what, number);
}

static xishu_status check_pages(const struct xs_table_view *t)
{
    const uint64_t ids = (uint64_t)(t->batch * t->rows);
    uint64_t slots = 0, scattered = 0;
    for (uint64_t p = 0; p < t->pages; p++) {
        const struct xs_table_page page = xs_page_at(t, p);
        const uint64_t key = xs_word_at(t->keys, p), stored = page.dense | page.scattered;
        const bool rises = p == 0 ? key == t->first_key : key > xs_word_at(t->keys, p - 1);
        if (!rises || !stored || page.dense & page.scattered || key > ids / XS_PAGE_ROWS ||
            key * XS_PAGE_ROWS + (uint64_t)(63 - __builtin_clzll(stored)) >= ids ||
            page.first_slot != slots || page.first_scattered != scattered)
            return damage("page", p);
        slots += (uint64_t)__builtin_popcountll(page.dense);
        scattered += (uint64_t)__builtin_popcountll(page.scattered);
    }
    if (slots != (uint64_t)t->paged_slots || scattered != (uint64_t)t->scattered_rows)
        return damage("page", t->pages);
    return XISHU_OK;
}

static xishu_status check_directory(const struct xs_table_view *t)
{
    uint64_t p = 0;
    for (uint64_t bucket = 0; bucket <= t->buckets; bucket++) {
        while (p < t->pages && (xs_word_at(t->keys, p) - t->first_key) >> t->shift < bucket)
            p++;
        if (xs_word_at(t->directory, bucket) != p)
            return damage("bucket", bucket);
    }
    return p == t->pages ? XISHU_OK : damage("bucket", t->buckets);
}

static xishu_status check_scattered(const struct xs_table_view *t)
{
    const uint64_t rows = (uint64_t)t->scattered_rows, values = (uint64_t)t->scattered_values;
    if (xs_word_at(t->offsets, 0) != 0)
        return damage("scattered row", 0);
    for (uint64_t r = 0; r < rows; r++) {
        const uint64_t lo = xs_word_at(t->offsets, r), hi = xs_word_at(t->offsets, r + 1);
        if (lo >= hi || hi > values)
            return damage("scattered row", r);
        int64_t previous = -1;
        for (int64_t p = (int64_t)lo; p < (int64_t)hi; p++) {
            const int64_t column = xs_column_at(t, p);
            if (column <= previous || column >= t->width)
                return damage("scattered row", r);
            previous = column;
        }
    }
    return xs_word_at(t->offsets, rows) == values ? XISHU_OK : damage("scattered row", rows);
}

/* Each entry is the one that a search for its id finds, and the counts of ids that passed add up.
 */
static xishu_status check_bins(const struct xs_table_view *t)
{
    uint64_t passed = 0, entries = 0;
    for (uint64_t i = 0; i < t->bin_count; i++) {
        const struct xs_table_bin *bin = xs_bin_at(t, i);
        passed += bin->passed;
        for (int e = 0; e < XS_BIN_ENTRIES; e++) {
            if (bin->tags[e] == 0)
                continue;
            if (bin->tags[e] > (uint64_t)(t->batch * t->rows))
                return damage("bin", i);
            const int64_t id = (int64_t)(bin->tags[e] - 1);
            const struct xs_bin_entry found = xs_bins_find(t, id);
            const uint64_t home = xs_home_bin(t, id);
            if (found.bin != bin || found.index != e)
                return damage("bin", i);
            passed -= i >= home ? i - home : i + t->bin_count - home;
            entries++;
        }
    }
    return passed == 0 && entries == (uint64_t)t->entries ? XISHU_OK : damage("bin", t->bin_count);
}

struct census {
    const struct xs_table_view *t;
    uint64_t *taken; /* A bit for each slot. */
    int64_t slots, scattered;
    bool clash;
};

static void count_row(void *context, int64_t id, int64_t slot)
{
    struct census *c = context;
    (void)id;
    if (slot < 0) {
        c->scattered++;
    } else if (slot >= c->t->dense_rows || c->taken[slot / 64] >> slot % 64 & 1) {
        c->clash = true;
    } else {
        c->taken[slot / 64] |= (uint64_t)1 << slot % 64;
        c->slots++;
    }
}

/* Each slot holds one row, or is listed once as free. */
static xishu_status check_slots(const struct xs_table_view *t)
{
    struct census c = {.t = t, .taken = xs_alloc_zeroed(xs_ceil_div(t->dense_rows, 64), 8)};
    if (!c.taken)
        return XISHU_ERROR_MEMORY;
    xs_table_visit_rows(t, count_row, &c);
    for (int64_t i = 0; i < t->free_slots; i++)
        count_row(&c, 0, xs_free_slot_at(t, i));
    xs_free(c.taken);
    if (c.clash || c.slots != t->dense_rows ||
        c.scattered != t->scattered_rows - t->hidden_scattered)
        return XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged: its rows and slots do not pair up");
    return XISHU_OK;
}

xishu_status xs_table_check_index(const struct xs_table_view *t)
{
    XS_TRY(check_pages(t));
    XS_TRY(check_directory(t));
    XS_TRY(check_scattered(t));
    if (t->version == 1)
        return XISHU_OK;
    XS_TRY(check_bins(t));
    return check_slots(t);
}

void xs_table_visit_rows(const struct xs_table_view *t, xs_table_visitor *visit, void *context)
{
    for (uint64_t p = 0; p < t->pages; p++) {
        const struct xs_table_page page = xs_page_at(t, p);
        const int64_t first = (int64_t)xs_word_at(t->keys, p) * XS_PAGE_ROWS;
        int64_t next_slot = (int64_t)page.first_slot;
        for (uint64_t rows = page.dense | page.scattered; rows; rows &= rows - 1) {
            const int bit = __builtin_ctzll(rows);
            const int64_t slot = page.dense >> bit & 1 ? next_slot++ : -1;
            if (t->entries == 0 || !xs_bins_find(t, first + bit).bin)
                visit(context, first + bit, slot);
        }
    }
    for (uint64_t i = 0; i < t->bin_count; i++) {
        const struct xs_table_bin *bin = xs_bin_at(t, i);
        for (int e = 0; e < XS_BIN_ENTRIES; e++)
            if (bin->tags[e] != 0 && bin->slots[e] != XS_REMOVED)
                visit(context, (int64_t)(bin->tags[e] - 1), bin->slots[e]);
    }
}
