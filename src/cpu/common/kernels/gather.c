#include "cpu/common/kernels/gather.h"

#include <string.h>

enum { GROUP = 8, PREFETCH_DISTANCE = 64 };

/* All of a group's loads come before its stores. The compiler may not move them there itself,
 * as `out` could overlap anything. */
INLINE bool gather_group(const struct xs_gather_source *from, struct xs_indices indices, int64_t i,
                         int count, char *out, int64_t size)
{
    uint64_t group[GROUP][2] = {{0}};
    UNROLL
    for (int g = 0; g < count; g++) {
        const int64_t index = xs_index(indices, i + g);
        if (UNLIKELY((uint64_t)index >= (uint64_t)from->count))
            return false;
        memcpy(group[g], (const char *)from->values + index * size, (size_t)size);
    }
    UNROLL
    for (int g = 0; g < count; g++)
        memcpy(out + (i + g) * size, group[g], (size_t)size);
    return true;
}

INLINE void prefetch_group(const void *values, struct xs_indices indices, int64_t i, int64_t size)
{
    /* Integer arithmetic, since these indices are not checked yet. A prefetch cannot fault. */
    UNROLL
    for (int g = 0; g < GROUP; g++)
        __builtin_prefetch((const void *)((uintptr_t)values +
                                          (uint64_t)xs_index(indices, i + g) * (uint64_t)size));
}

INLINE bool gather(struct xs_gather_source from, struct xs_indices indices, int64_t count,
                   char *out, int64_t size, bool wide)
{
    const int64_t prefetch_end = from.prefetch ? count - PREFETCH_DISTANCE - GROUP : 0;
    int64_t i = 0;

    indices.wide = wide;
    for (; i + GROUP <= count; i += GROUP) {
        if (i < prefetch_end)
            prefetch_group(from.values, indices, i + PREFETCH_DISTANCE, size);
        if (!gather_group(&from, indices, i, GROUP, out, size))
            return false;
    }
    while (i < count && gather_group(&from, indices, i, 1, out, size))
        i++;
    return i == count;
}

INLINE bool gather_sized(const struct xs_gather_source *from, struct xs_indices indices,
                         int64_t count, void *out, int64_t size)
{
    return indices.wide ? gather(*from, indices, count, out, size, true)
                        : gather(*from, indices, count, out, size, false);
}

bool xs_gather_values(const struct xs_gather_source *from, struct xs_indices indices, int64_t count,
                      void *out)
{
    switch (from->value_size) {
    case 1:
        return gather_sized(from, indices, count, out, 1);
    case 2:
        return gather_sized(from, indices, count, out, 2);
    case 4:
        return gather_sized(from, indices, count, out, 4);
    case 8:
        return gather_sized(from, indices, count, out, 8);
    default:
        return gather_sized(from, indices, count, out, 16);
    }
}
