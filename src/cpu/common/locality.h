/* How well the rows of A reuse the rows of B. */
#ifndef XS_CPU_COMMON_LOCALITY_H
#define XS_CPU_COMMON_LOCALITY_H

#include "formats/rows.h"

/* Rows share columns only within a window of this many. */
enum { XS_SHARING_ROWS = 3 };

/* What the planner measured. */
struct xs_traits {
    int64_t entries, longest_row;
    bool sorted;   /* No row's columns ever fall, among those looked at. */
    double shared; /* The part of the entries whose column an earlier row of their window holds. */
    /* The parts of all reads of B that would miss this processor's L1 and L2, row by row. */
    double l1_misses, l2_misses;
    double
        reordered_l2_misses; /* The same, with related rows together. -1 if that was not tried. */
};

/* How many rows of B each cache holds. */
struct xs_cache_room {
    int64_t l1, l2;
};

struct xs_cache_room xs_room_for_rows(int64_t row_bytes);

/* A large L3 is shared with many other cores, so no more than 32 MB of it counts. */
int64_t xs_usable_l3_bytes(void);

/* Fills in all the traits but the last. A large matrix is judged by a few stretches of its rows. */
xishu_status xs_measure(const struct xs_rows *a, struct xs_cache_room room,
                        struct xs_traits *traits);

/* For an unplanned product: the entries, and the misses as a few rows suggest them. */
struct xs_traits xs_guess_traits(const struct xs_rows *a, struct xs_cache_room room);

/* How many entries ahead: at least 4, or 0 for not at all. */
int xs_prefetch_for(const struct xs_rows *a, int64_t row_bytes, const struct xs_traits *traits);

/* The same from a few rows only, for a call without a plan. */
int xs_guess_prefetch(const struct xs_rows *a, int64_t row_bytes);

#endif
