/* The hashed part of a version 2 index, and its list of free slots, read and changed in place.
 *
 * A bin is one cache line of ids with their slots, so most lookups take one miss. An id whose home
 * is full goes to the next bin with room. Each bin counts the ids that passed it so: a search ends
 * where none did, and a removal leaves no mark. */
#ifndef XS_FORMATS_TABLE_BINS_H
#define XS_FORMATS_TABLE_BINS_H

#include "formats/table/index.h"

/* Bins are filled to 4 of 5 on average, and no further: 16 bytes an id. */
enum { XS_BIN_ENTRIES = 5, XS_BIN_LOAD = 4 };

/* In place of a slot: the row is absent, whatever the pages say. */
#define XS_REMOVED UINT32_MAX

struct __attribute__((packed, may_alias)) xs_table_bin {
    uint64_t tags[XS_BIN_ENTRIES]; /* id + 1, or 0 for an unused entry. */
    uint32_t slots[XS_BIN_ENTRIES];
    uint32_t passed;
};

INLINE struct xs_table_bin *xs_bin_at(const struct xs_table_view *t, uint64_t i)
{
    return (struct xs_table_bin *)t->bins + i;
}

/* Homes keep their order when the bins grow in number, so a rehash writes from front to back. */
INLINE uint64_t xs_home_bin(const struct xs_table_view *t, int64_t id)
{
    const uint64_t golden = 0x9E3779B97F4A7C15, once = (uint64_t)id * golden;
    return ((once ^ once >> 32) * golden >> 32) * t->bin_count >> 32;
}

INLINE uint64_t xs_next_bin(const struct xs_table_view *t, uint64_t i)
{
    return i + 1 < t->bin_count ? i + 1 : 0;
}

/* The entry with this tag, or -1, without a branch. */
INLINE int xs_entry_in(const struct xs_table_bin *bin, uint64_t tag)
{
    unsigned matches = 1U << XS_BIN_ENTRIES;
    UNROLL
    for (int e = 0; e < XS_BIN_ENTRIES; e++)
        matches |= (unsigned)(bin->tags[e] == tag) << e;
    const int entry = __builtin_ctz(matches);
    return entry | -(entry == XS_BIN_ENTRIES);
}

INLINE int64_t xs_free_slot_at(const struct xs_table_view *t, int64_t i)
{
    uint32_t slot;
    memcpy(&slot, t->free_list + i * 4, 4);
    return slot;
}

INLINE void xs_set_free_slot(const struct xs_table_view *t, int64_t i, uint32_t slot)
{
    memcpy(t->free_list + i * 4, &slot, 4);
}

struct xs_bin_entry {
    struct xs_table_bin *bin; /* NULL for no entry. */
    int index;
};

struct xs_bin_entry xs_bins_find(const struct xs_table_view *t, int64_t id);

/* For an id that has no entry. Nothing is added if every bin is full, which takes damage. */
void xs_bins_add(const struct xs_table_view *t, int64_t id, uint32_t slot);
void xs_bins_erase(const struct xs_table_view *t, int64_t id, struct xs_bin_entry entry);

#endif
