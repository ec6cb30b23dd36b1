/* A set of address ranges, which may overlap. Each call takes logarithmic time, plus that of the
 * ranges that a search turns down. It neither allocates nor locks. */
#ifndef XS_CORE_STRICT_INTERVALS_H
#define XS_CORE_STRICT_INTERVALS_H

#include "runtime/compiler.h"

/* The first member of whatever is kept. Its owner sets [lo, hi). An empty set's root is NULL. */
struct xs_interval {
    uintptr_t lo, hi;
    uintptr_t highest; /* Of this one's `hi`, and of those below it in the tree. */
    struct xs_interval *left, *right;
};

void xs_add_interval(struct xs_interval **root, struct xs_interval *node);
void xs_remove_interval(struct xs_interval **root, const struct xs_interval *node);

/* The first that overlaps [lo, hi) and that `wanted`, if given, accepts; or NULL. */
typedef bool xs_interval_test(const void *node, const void *context);
void *xs_find_interval(struct xs_interval *root, uintptr_t lo, uintptr_t hi,
                       xs_interval_test *wanted, const void *context);

static inline void *xs_interval_at(struct xs_interval *root, const void *address)
{
    return xs_find_interval(root, (uintptr_t)address, (uintptr_t)address + 1, NULL, NULL);
}

#endif
