/* How well the rows of A reuse the rows of B. */
#ifndef XS_CPU_COMMON_LOCALITY_H
#define XS_CPU_COMMON_LOCALITY_H

#include "cpu/spmm/strategy.h"

/* How many rows of B each cache holds. */
struct xs_cache_room {
    int64_t l1, l2;
};

struct xs_cache_room xs_room_for_rows(int64_t row_bytes);

/* A large L3 is shared with many other cores, so no more than 32 MB of it counts. */
int64_t xs_usable_l3_bytes(void);

/* Fills in all the traits but the last. */
xishu_status xs_measure(const struct xs_rows *a, struct xs_cache_room room,
                        struct xs_traits *traits);

/* For an unplanned product: the entries, and the misses as a few rows suggest them. */
struct xs_traits xs_guess_traits(const struct xs_rows *a, struct xs_cache_room room);

#endif
