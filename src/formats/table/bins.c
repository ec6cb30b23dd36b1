#include "formats/table/bins.h"

_Static_assert(sizeof(struct xs_table_bin) == 64, "the stored format is fixed");

struct xs_bin_entry xs_bins_find(const struct xs_table_view *t, int64_t id)
{
    uint64_t i = xs_home_bin(t, id);
    for (uint64_t tried = 0; tried < t->bin_count; tried++, i = xs_next_bin(t, i)) {
        struct xs_table_bin *bin = xs_bin_at(t, i);
        const int entry = xs_entry_in(bin, (uint64_t)id + 1);
        if (entry >= 0)
            return (struct xs_bin_entry){bin, entry};
        if (bin->passed == 0)
            break;
    }
    return (struct xs_bin_entry){NULL, 0};
}

void xs_bins_add(const struct xs_table_view *t, int64_t id, uint32_t slot)
{
    uint64_t i = xs_home_bin(t, id);
    for (uint64_t tried = 0; tried < t->bin_count; tried++, i = xs_next_bin(t, i)) {
        struct xs_table_bin *bin = xs_bin_at(t, i);
        const int entry = xs_entry_in(bin, 0);
        if (entry >= 0) {
            bin->tags[entry] = (uint64_t)id + 1;
            bin->slots[entry] = slot;
            return;
        }
        bin->passed++;
    }
}

void xs_bins_erase(const struct xs_table_view *t, int64_t id, struct xs_bin_entry entry)
{
    for (uint64_t i = xs_home_bin(t, id); xs_bin_at(t, i) != entry.bin; i = xs_next_bin(t, i))
        xs_bin_at(t, i)->passed--;
    entry.bin->tags[entry.index] = 0;
    entry.bin->slots[entry.index] = 0;
}
