/* A list of entries that grows as they come, so that no size is taken on trust. */
#ifndef XS_FORMATS_ENTRIES_H
#define XS_FORMATS_ENTRIES_H

#include "formats/number.h"
#include "formats/sparse.h"

struct xs_entries {
    struct xs_sparse coo; /* Its arrays are from xs_alloc. */
    int64_t capacity, most;
};

/* For a list that will be given `most` entries or fewer. */
struct xs_entries xs_entries_start(int64_t rows, int64_t cols, int64_t most, aclDataType type);

/* The next size for a full array that is said to need `most` items. Once it has a million the
 * claim is believed, so that what memory cannot hold is refused then, and not when it runs out. */
int64_t xs_grown_capacity(int64_t capacity, int64_t most);

/* Fails if the type cannot hold `x`. */
xishu_status xs_entries_add(struct xs_entries *list, int64_t row, int64_t col, struct xs_number x);
void xs_entries_free(struct xs_entries *list);

struct xs_coordinate {
    int64_t row, col, position;
};

/* A's xs_count_entries entries, from xs_alloc, in the order that qsort gives with `compare`. */
xishu_status xs_sorted_coordinates(const struct xs_sparse *a,
                                   int (*compare)(const void *, const void *),
                                   struct xs_coordinate **out);

/* The same, with each one's mirror image next to it: ordered by the larger
 * index, the smaller, the lower triangle first, and the position. */
xishu_status xs_pair_mirrors(const struct xs_sparse *a, struct xs_coordinate **out);

static inline bool xs_is_mirror(const struct xs_coordinate *a, const struct xs_coordinate *b)
{
    return a->row == b->col && a->col == b->row;
}

/* Sorts the list and drops its repeats. Returns how many are left. */
int64_t xs_keep_distinct(int64_t *list, int64_t count);

/* Where such a list has `index`, or -1. */
int64_t xs_find_distinct(const int64_t *list, int64_t count, int64_t index);

#endif
