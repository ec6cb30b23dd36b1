/* Plain loops without exits, which the compiler vectorises for each instruction set. */
#include "formats/indices.h"

static bool all_below(struct xs_indices x, int64_t count, int64_t limit)
{
    if (x.wide) {
        uint64_t outside = 0;
        for (int64_t i = 0; i < count; i++)
            outside |= ((const uint64_t *)x.data)[i] - (uint64_t)x.base >= (uint64_t)limit;
        return !outside;
    }
    /* A negative index wraps to beyond any that int32 can hold. */
    const uint32_t bound = (uint32_t)xs_min(limit, (int64_t)INT32_MAX + 1 - x.base);
    uint32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t index = ((const uint32_t *)x.data)[i] - (uint32_t)x.base;
        largest = index > largest ? index : largest;
    }
    return count == 0 || largest < bound;
}

static bool all_rising(struct xs_indices x, int64_t count)
{
    int falls = 0;
    if (x.wide)
        for (int64_t i = 0; i < count; i++)
            falls |= ((const int64_t *)x.data)[i] > ((const int64_t *)x.data)[i + 1];
    else
        for (int64_t i = 0; i < count; i++)
            falls |= ((const int32_t *)x.data)[i] > ((const int32_t *)x.data)[i + 1];
    return !falls;
}

static void narrow(struct xs_indices x, int64_t count, int64_t origin, int32_t *out)
{
    const uint32_t shift = (uint32_t)(origin + x.base);
    if (x.wide)
        for (int64_t i = 0; i < count; i++)
            out[i] = (int32_t)((uint32_t)((const int64_t *)x.data)[i] - shift);
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = (int32_t)(((const uint32_t *)x.data)[i] - shift);
}

INLINE struct xs_steps steps_of(struct xs_indices major, struct xs_indices minor, int64_t count)
{
    struct xs_steps steps = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        const int level = !major.data || xs_stored_index(major, i + 1) == xs_stored_index(major, i);
        const int drops = major.data && xs_stored_index(major, i + 1) < xs_stored_index(major, i);
        steps.falls +=
            drops | (level & (xs_stored_index(minor, i + 1) < xs_stored_index(minor, i)));
        steps.repeats += level & (xs_stored_index(minor, i + 1) == xs_stored_index(minor, i));
    }
    return steps;
}

static struct xs_steps count_steps(struct xs_indices major, struct xs_indices minor, int64_t count)
{
    const struct xs_indices narrow_minor = {minor.data, false, 0};
    if (major.wide || minor.wide)
        return steps_of(major, minor, count);
    if (major.data)
        return steps_of((struct xs_indices){major.data, false, 0}, narrow_minor, count);
    return steps_of((struct xs_indices){NULL, false, 0}, narrow_minor, count);
}

const struct xs_indices_kernels TABLE = {all_below, all_rising, narrow, count_steps};
