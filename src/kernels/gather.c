#include "kernels/gather.h"

#include <string.h>

enum { GROUP = 8, PREFETCH_DISTANCE = 64 };

INLINE bool gather_one(const char *values, int64_t limit, struct xs_indices indices, int64_t i,
                       char *out, int64_t size)
{
    const int64_t index = xs_index(indices, i);
    if (UNLIKELY((uint64_t)index >= (uint64_t)limit))
        return false;
    memcpy(out + i * size, values + index * size, (size_t)size);
    return true;
}

INLINE int64_t gather(const struct xs_gather_source *from, struct xs_indices indices, int64_t count,
                      char *out, int64_t size, bool wide)
{
    const char *values = from->values;
    const int64_t limit = from->count;
    int64_t i = 0;

    indices.wide = wide;
    for (const int64_t end = from->prefetch ? count - PREFETCH_DISTANCE : 0; i < end; i++) {
        /* Integer arithmetic, since this index is not checked yet. A prefetch cannot fault. */
        const uint64_t ahead = (uint64_t)xs_index(indices, i + PREFETCH_DISTANCE) * (uint64_t)size;
        __builtin_prefetch((const void *)((uintptr_t)values + ahead));
        if (!gather_one(values, limit, indices, i, out, size))
            return i;
    }
    for (; i + GROUP <= count; i += GROUP) {
        UNROLL
        for (int g = 0; g < GROUP; g++)
            if (!gather_one(values, limit, indices, i + g, out, size))
                return i + g;
    }
    while (i < count && gather_one(values, limit, indices, i, out, size))
        i++;
    return i;
}

int64_t xs_gather_values(const struct xs_gather_source *from, struct xs_indices indices,
                         int64_t count, void *out)
{
    UNROLL
    for (int64_t size = 1; size <= 16; size *= 2)
        if (from->value_size == size)
            return indices.wide ? gather(from, indices, count, out, size, true)
                                : gather(from, indices, count, out, size, false);
    return 0;
}
