/* Scans of index arrays, fast enough to run before every unplanned product. */
#ifndef XS_FORMATS_INDICES_H
#define XS_FORMATS_INDICES_H

#include "runtime/cpu.h"

/* int32 or int64 indices that count from `base`. */
struct xs_indices {
    const void *data;
    bool wide;
    int base;
};

static inline int64_t xs_index_size(bool wide)
{
    return wide ? 8 : 4;
}

/* The i-th as it is stored. */
INLINE int64_t xs_stored_index(struct xs_indices x, int64_t i)
{
    ASSUME(x.data); /* Only an empty array is NULL. */
    return x.wide ? ((const int64_t *)x.data)[i] : ((const int32_t *)x.data)[i];
}

/* The i-th, counted from 0. An unchecked one wraps, and so stays out of range. */
INLINE int64_t xs_index(struct xs_indices x, int64_t i)
{
    return (int64_t)((uint64_t)xs_stored_index(x, i) - (uint64_t)x.base);
}

INLINE void xs_set_index(void *data, bool wide, int64_t i, int64_t index)
{
    if (wide)
        ((int64_t *)data)[i] = index;
    else
        ((int32_t *)data)[i] = (int32_t)index;
}

static inline struct xs_indices xs_indices_from(struct xs_indices x, int64_t first)
{
    x.data = xs_at(x.data, first * xs_index_size(x.wide));
    return x;
}

/* Which of the `lines` that the offsets mark out holds entry p. */
static inline int64_t xs_line_of(struct xs_indices offsets, int64_t lines, int64_t p)
{
    int64_t lo = 0;
    for (int64_t hi = lines; hi - lo > 1;) {
        const int64_t middle = lo + (hi - lo) / 2;
        *(xs_index(offsets, middle) <= p ? &lo : &hi) = middle;
    }
    return lo;
}

/* How often a key is less than the one before it, and how often the same. */
struct xs_steps {
    int32_t falls, repeats;
};

struct xs_indices_kernels {
    /* Whether each of the first `count` is in [0, limit). */
    bool (*all_below)(struct xs_indices x, int64_t count, int64_t limit);

    /* Whether x[i] <= x[i + 1] for each i below `count`. */
    bool (*all_rising)(struct xs_indices x, int64_t count);

    /* out[i] = x[i] - origin, which fits. */
    void (*narrow)(struct xs_indices x, int64_t count, int64_t origin, int32_t *out);

    /* Over the count + 1 keys (major[i], minor[i]). `major` may have no data. */
    struct xs_steps (*count_steps)(struct xs_indices major, struct xs_indices minor, int64_t count);
};

extern const struct xs_indices_kernels *const xs_indices_tables[XS_ISA_COUNT];

#endif
