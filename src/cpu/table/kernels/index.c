/* A lookup is a chain of dependent loads: directory, keys, record, offsets. A batch of queries
 * takes each step together and prefetches for the next, so that their cache misses overlap. Pages
 * with no gaps between them need no search, and the bins settle most of their ids in one step. */
#include "cpu/table/kernels/index.h"

#include "formats/table/bins.h"
#include "vec.h"

enum { IN_FLIGHT = 256, BINS_AHEAD = 16 };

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

/* The slot's row, or else an absent one. There is no branch, as misses come at random. */
INLINE struct xs_table_row row_if(bool stored, const struct xs_table_view *t, uint64_t slot)
{
    const uintptr_t kept = -(uintptr_t)stored,
                    address = (uintptr_t)t->dense + slot * (uint64_t)t->row_pitch;
    return (struct xs_table_row){(void *)((address & kept) | ((uintptr_t)t->directory & ~kept)),
                                 -(int64_t)stored};
}

/* ---- Bins ---- */

/* xs_entry_in, by vectors if they are long enough to pay. */
INLINE int entry_in(const struct xs_table_bin *bin, uint64_t tag)
{
    if (VEC_BYTES < 32)
        return xs_entry_in(bin, tag);
    uint64_t matches = (uint64_t)1 << sizeof bin->tags;
    UNROLL
    for (size_t at = 0; at < sizeof bin->tags; at += VEC_BYTES)
        matches |= raw_nonzero_bytes((vu32)((vu64)raw_load((const char *)bin + at) == tag)) << at;
    const int entry = __builtin_ctzll(matches) / 8;
    return entry | -(entry == XS_BIN_ENTRIES);
}

struct probing {
    int open, unlisted; /* Queries to try in their next bin; those that have no entry. */
    int queries[IN_FLIGHT];
    uint64_t bins[IN_FLIGHT];
};

INLINE void probe(const struct xs_table_view *t, const int64_t *ids, int q, uint64_t place,
                  struct probing *p, struct search *s, struct xs_table_row *rows)
{
    const struct xs_table_bin *bin = xs_bin_at(t, place);
    const int entry = entry_in(bin, (uint64_t)ids[q] + 1);
    if (entry >= 0) {
        const uint32_t slot = bin->slots[entry];
        s->damaged |= (slot >= (uint64_t)t->dense_rows) & (slot != XS_REMOVED);
        rows[q] = row_if(slot < (uint64_t)t->dense_rows, t, slot);
    } else if (bin->passed != 0) {
        p->queries[p->open] = q;
        __builtin_prefetch(xs_bin_at(t, p->bins[p->open++] = xs_next_bin(t, place)));
    } else {
        rows[q] = row_if(false, t, 0);
        s->query[p->unlisted++] = q;
    }
}

/* Leaves the queries that have no entry. */
INLINE void search_bins(const struct xs_table_view *t, const int64_t *ids, struct search *s,
                        struct xs_table_row *rows)
{
    struct probing p;
    const int count = s->count;
    p.open = p.unlisted = 0;
    for (int q = -BINS_AHEAD; q < count; q++) {
        if (q + BINS_AHEAD < count)
            __builtin_prefetch(
                xs_bin_at(t, s->lo[q + BINS_AHEAD] = xs_home_bin(t, ids[q + BINS_AHEAD])));
        if (q >= 0)
            probe(t, ids, q, s->lo[q], &p, s, rows);
    }
    for (uint64_t tried = 1; p.open > 0 && tried < t->bin_count; tried++) {
        const int open = p.open;
        p.open = 0;
        for (int i = 0; i < open; i++)
            probe(t, ids, p.queries[i], p.bins[i], &p, s, rows);
    }
    for (int i = 0; i < p.open; i++) {
        rows[p.queries[i]] = row_if(false, t, 0);
        s->query[p.unlisted++] = p.queries[i];
    }
    s->count = t->buckets ? p.unlisted : 0;
}

/* ---- Pages ---- */

/* Whether every key from the first to the last has a page, which is then its bucket. */
INLINE bool has_every_key(const struct xs_table_view *t)
{
    return t->shift == 0 && t->buckets == t->pages && t->pages > 0;
}

/* Whether the ids are one run of dense rows, as a vocabulary's are. It starts at *first. */
INLINE bool is_one_run(const struct xs_table_view *t, uint64_t *first)
{
    if (!has_every_key(t) || t->entries > 0 || t->scattered_rows > 0)
        return false;
    const uint64_t head = xs_page_at(t, 0).dense, tail = xs_page_at(t, t->pages - 1).dense;
    if (!head || !tail)
        return false;
    *first = t->first_key * XS_PAGE_ROWS + (uint64_t)__builtin_ctzll(head);
    return t->pages * XS_PAGE_ROWS - (uint64_t)(__builtin_ctzll(head) + __builtin_clzll(tail)) ==
           (uint64_t)t->paged_slots;
}

INLINE void find_pages(const struct xs_table_view *t, const int64_t *ids, struct search *s)
{
    int next = 0;
    for (int i = 0; i < s->count; i++) {
        const uint64_t page = (uint64_t)ids[s->query[i]] / XS_PAGE_ROWS - t->first_key;
        __builtin_prefetch((void *)((uintptr_t)t->records + page * sizeof(struct xs_table_page)));
        keep_if(page < t->pages, s, &next, s->query[i], page);
    }
    s->count = next;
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
    uint64_t first_id;
    if (is_one_run(&t, &first_id)) {
        for (int64_t q = 0; q < count; q++) {
            const uint64_t slot = (uint64_t)ids[q] - first_id;
            rows[q] = row_if(slot < (uint64_t)t.paged_slots, &t, slot);
        }
        return true;
    }
    s.damaged = false;
    for (int64_t first = 0; first < count; first += IN_FLIGHT) {
        s.count = (int)xs_min(count - first, IN_FLIGHT);
        if (t.bin_count)
            search_bins(&t, ids + first, &s, rows + first);
        else
            for (int q = 0; q < s.count; q++) {
                s.query[q] = q;
                rows[first + q] = row_if(false, &t, 0);
            }
        if (has_every_key(&t)) {
            find_pages(&t, ids + first, &s);
        } else {
            find_buckets(&t, ids + first, &s);
            read_directory(&t, &s);
            search_keys(&t, ids + first, &s);
        }
        read_records(&t, ids + first, &s, rows + first);
        read_offsets(&t, &s, rows + first);
    }
    return !s.damaged;
}

const struct xs_table_index_kernels TABLE = {.locate = locate};
