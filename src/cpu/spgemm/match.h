/* Adds up only those terms of a row that fall on given columns. No other is multiplied. */
#ifndef XS_CPU_SPGEMM_MATCH_H
#define XS_CPU_SPGEMM_MATCH_H

#include "cpu/spgemm/accumulator.h"

struct xs_match {
    struct xs_row a;
    struct xs_row wanted; /* Columns of the product. Slot i is the i-th of them. */

    /* B, and each of a's entries adds a row of it; or B's transpose, and each slot is a dot
     * product. Either way a slot takes its terms by rising inner index. */
    const struct xs_csr *b;
    bool by_dots;

    void *sums;     /* Each slot's, which gain the terms. May be NULL. */
    uint8_t *found; /* Set for each slot that has a term. May be NULL. */
};

void xs_add_matches(struct xs_accumulator *acc, enum xs_method method,
                    const struct xs_match *match);

/* Roughly in cycles. */
int64_t xs_match_cost(const struct xs_match *match);

#endif
