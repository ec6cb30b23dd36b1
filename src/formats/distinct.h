/* Sorted lists of distinct indices, for ranges that are too large to keep a flag for each. */
#ifndef XS_FORMATS_DISTINCT_H
#define XS_FORMATS_DISTINCT_H

#include <stdint.h>

/* Sorts the list and drops its repeats. Returns how many are left. */
int64_t xs_keep_distinct(int64_t *list, int64_t count);

/* Where such a list has `index`, or -1. */
int64_t xs_find_distinct(const int64_t *list, int64_t count, int64_t index);

#endif
