/* A lookup is a chain of dependent loads: directory, keys, record, offsets. A batch of queries
 * takes each step together and prefetches for the next, so that their cache misses overlap. The
 * bins come first, and settle most of their ids in one step. */
#include "cpu/table/kernels/index.h"

#include "formats/table/bins.h"

enum { IN_FLIGHT = 64 };

/* The queries of a batch that may still hit, and the part [lo, lo + span) of a section for each. */
struct search {
    int count;
    int query[IN_FLIGHT];
    uint64_t lo[IN_FLIGHT], span[IN_FLIGHT];
    bool damaged;
};

INLINE void keep_if(bool kept, struct search *s, int *next, int query, uint64_t lo)
{
    s->query[*next] = query;
    s->lo[*next] = lo;
    *next += kept;
}

/* Leaves the queries that have no entry. */
INLINE void search_bins(const struct xs_table_view *t, const int64_t *ids, struct search *s,
                        struct xs_table_row *rows)
{
    int open[IN_FLIGHT], open_count = s->count, left = 0;
    for (int q = 0; q < s->count; q++) {
        open[q] = q;
        s->lo[q] = xs_home_bin(t, ids[q]);
        __builtin_prefetch(xs_bin_at(t, s->lo[q]));
    }
    for (uint64_t tried = 1; open_count > 0; tried++) {
        int still_open = 0;
        for (int o = 0; o < open_count; o++) {
            const int q = open[o];
            const struct xs_table_bin *bin = xs_bin_at(t, s->lo[q]);
            const int entry = xs_entry_in(bin, (uint64_t)ids[q] + 1);
            const uint32_t slot = bin->slots[entry & ~(entry >> 31)] | (uint32_t)(entry >> 31);
            const bool stored = slot < (uint64_t)t->dense_rows;
            const bool goes_on = (entry < 0) & (bin->passed != 0) & (tried < t->bin_count);
            const uintptr_t kept = -(uintptr_t)stored,
                            address = (uintptr_t)t->dense + slot * (uint64_t)t->row_pitch;
            s->damaged |= !stored & (slot != XS_REMOVED);
            rows[q] = (struct xs_table_row){
                (void *)((address & kept) | ((uintptr_t)t->directory & ~kept)), -(int64_t)stored};
            s->query[left] = open[still_open] = q;
            left += (entry < 0) & !goes_on;
            still_open += goes_on;
        }
        open_count = still_open;
        for (int o = 0; o < open_count; o++) {
            s->lo[open[o]] = xs_next_bin(t, s->lo[open[o]]);
            __builtin_prefetch(xs_bin_at(t, s->lo[open[o]]));
        }
    }
    s->count = t->buckets ? left : 0;
}

INLINE void find_buckets(const struct xs_table_view *t, const int64_t *ids, struct search *s)
{
    int next = 0;
    for (int i = 0; i < s->count; i++) {
        const int q = s->query[i];
        const uint64_t key = (uint64_t)ids[q] / XS_PAGE_ROWS;
        const uint64_t bucket = (key - t->first_key) >> t->shift;
        __builtin_prefetch((void *)((uintptr_t)t->directory + bucket * 8));
        keep_if((key >= t->first_key) & (bucket < t->buckets), s, &next, q, bucket);
    }
    s->count = next;
}

INLINE void read_directory(const struct xs_table_view *t, struct search *s)
{
    int next = 0;
    for (int i = 0; i < s->count; i++) {
        const uint64_t lo = xs_word_at(t->directory, s->lo[i]),
                       hi = xs_word_at(t->directory, s->lo[i] + 1);
        s->damaged |= (lo > hi) | (hi > t->pages);
        __builtin_prefetch((void *)((uintptr_t)t->keys + lo * 8));
        s->span[next] = hi - lo;
        keep_if((lo < hi) & (hi <= t->pages), s, &next, s->query[i], lo);
    }
    s->count = next;
}

/* All the searches halve in step, without a branch that depends on one query. */
INLINE void search_keys(const struct xs_table_view *t, const int64_t *ids, struct search *s)
{
    int open[IN_FLIGHT], open_count = 0, next = 0;
    for (int i = 0; i < s->count; i++) {
        open[open_count] = i;
        open_count += s->span[i] > 1;
    }
    while (open_count > 0) {
        int still_open = 0;
        for (int o = 0; o < open_count; o++) {
            const int i = open[o];
            const uint64_t half = s->span[i] / 2, key = (uint64_t)ids[s->query[i]] / XS_PAGE_ROWS;
            s->lo[i] += half & -(uint64_t)(xs_word_at(t->keys, s->lo[i] + half) <= key);
            s->span[i] -= half;
            open[still_open] = i;
            still_open += s->span[i] > 1;
        }
        open_count = still_open;
    }
    for (int i = 0; i < s->count; i++) {
        const uint64_t page = s->lo[i], key = (uint64_t)ids[s->query[i]] / XS_PAGE_ROWS;
        keep_if(xs_word_at(t->keys, page) == key, s, &next, s->query[i], page);
    }
    s->count = next;
    for (int i = 0; i < next; i++)
        __builtin_prefetch(t->records + s->lo[i] * sizeof(struct xs_table_page));
}

/* Settles the dense rows, and keeps the scattered ones. */
INLINE void read_records(const struct xs_table_view *t, const int64_t *ids, struct search *s,
                         struct xs_table_row *rows)
{
    int next = 0;
    for (int i = 0; i < s->count; i++) {
        const int q = s->query[i];
        const struct xs_table_page page = xs_page_at(t, s->lo[i]);
        const uint64_t bit = (uint64_t)1 << (uint64_t)ids[q] % XS_PAGE_ROWS;
        if (page.dense & bit) {
            const uint64_t slot =
                page.first_slot + (uint64_t)__builtin_popcountll(page.dense & (bit - 1));
            s->damaged |= slot >= (uint64_t)t->dense_rows;
            rows[q] = xs_dense_row((void *)((uintptr_t)t->dense + slot * (uint64_t)t->row_pitch));
        } else if (page.scattered & bit) {
            const uint64_t number =
                page.first_scattered + (uint64_t)__builtin_popcountll(page.scattered & (bit - 1));
            const bool exists = number < (uint64_t)t->scattered_rows;
            s->damaged |= !exists;
            __builtin_prefetch((void *)((uintptr_t)t->offsets + number * 8));
            keep_if(exists, s, &next, q, number);
        }
    }
    s->count = next;
}

INLINE void read_offsets(const struct xs_table_view *t, struct search *s, struct xs_table_row *rows)
{
    for (int i = 0; i < s->count; i++) {
        const uint64_t lo = xs_word_at(t->offsets, s->lo[i]),
                       hi = xs_word_at(t->offsets, s->lo[i] + 1);
        if (lo < hi && hi <= (uint64_t)t->scattered_values && hi - lo <= (uint64_t)t->width) {
            rows[s->query[i]] = (struct xs_table_row){t->scattered + (int64_t)lo * t->value_size,
                                                      (int64_t)(hi - lo)};
            __builtin_prefetch(t->columns + (int64_t)lo * xs_column_size(t->width), 0, 2);
        } else {
            s->damaged = true;
        }
    }
}

static bool locate(const struct xs_table_view *view, const int64_t *ids, int64_t count,
                   struct xs_table_row *rows)
{
    const struct xs_table_view t = *view; /* A copy cannot alias the stores. */
    struct search s;
    s.damaged = false;
    for (int64_t first = 0; first < count; first += IN_FLIGHT) {
        s.count = (int)xs_min(count - first, IN_FLIGHT);
        if (t.bin_count)
            search_bins(&t, ids + first, &s, rows + first);
        else
            for (int q = 0; q < s.count; q++) {
                s.query[q] = q;
                rows[first + q] = (struct xs_table_row){t.directory, 0};
            }
        find_buckets(&t, ids + first, &s);
        read_directory(&t, &s);
        search_keys(&t, ids + first, &s);
        read_records(&t, ids + first, &s, rows + first);
        read_offsets(&t, &s, rows + first);
    }
    return !s.damaged;
}

const struct xs_table_index_kernels TABLE = {.locate = locate};
