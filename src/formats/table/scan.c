/* Walks over the whole of a CSR-Block index. */
#include "formats/table/table.h"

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
    if (slots != (uint64_t)t->dense_rows || scattered != (uint64_t)t->scattered_rows)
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

xishu_status xs_table_check_index(const struct xs_table_view *t)
{
    XS_TRY(check_pages(t));
    XS_TRY(check_directory(t));
    return check_scattered(t);
}

/* The number of pages whose keys are below `key`. */
static uint64_t pages_before(const struct xs_table_view *t, uint64_t key)
{
    uint64_t lo = 0, hi = t->pages;
    while (lo < hi) {
        const uint64_t middle = lo + (hi - lo) / 2;
        if (xs_word_at(t->keys, middle) < key)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

struct xs_table_view xs_table_pages_of(const struct xs_table_view *t, int64_t first, int64_t end)
{
    const uint64_t lo = pages_before(t, (uint64_t)first / XS_PAGE_ROWS),
                   hi = pages_before(t, (uint64_t)end / XS_PAGE_ROWS + 1);
    if (lo == hi)
        return (struct xs_table_view){0};
    struct xs_table_view part = *t;
    part.pages = hi - lo;
    part.keys += lo * sizeof(uint64_t);
    part.records += lo * sizeof(struct xs_table_page);
    if (hi < t->pages) {
        part.dense_rows = (int64_t)xs_page_at(t, hi).first_slot;
        part.scattered_rows = (int64_t)xs_page_at(t, hi).first_scattered;
    }
    part.dense_rows -= (int64_t)xs_page_at(t, lo).first_slot;
    part.scattered_rows -= (int64_t)xs_page_at(t, lo).first_scattered;
    return part;
}

void xs_table_stored_ids(const struct xs_table_view *t, int64_t *ids)
{
    for (uint64_t p = 0; p < t->pages; p++) {
        const struct xs_table_page page = xs_page_at(t, p);
        const int64_t first = (int64_t)xs_word_at(t->keys, p) * XS_PAGE_ROWS;
        for (uint64_t rows = page.dense | page.scattered; rows; rows &= rows - 1)
            *ids++ = first + __builtin_ctzll(rows);
    }
}
