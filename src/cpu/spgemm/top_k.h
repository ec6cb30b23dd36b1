/* Keeps the largest entries of one row. */
#ifndef XS_CPU_SPGEMM_TOP_K_H
#define XS_CPU_SPGEMM_TOP_K_H

#include "cpu/spgemm/accumulator.h"

/* `row` has more than k entries, with sums for values. The result keeps their order, and lies in
 * acc->spare_columns and acc->values, which may be the row's own. */
struct xs_row xs_keep_top(struct xs_accumulator *acc, struct xs_row row, int64_t k, bool smallest);

#endif
