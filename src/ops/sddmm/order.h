/* The order that SDDMM takes a pattern's entries in, chosen from how they reuse the rows of y. */
#ifndef XS_OPS_SDDMM_ORDER_H
#define XS_OPS_SDDMM_ORDER_H

#include "formats/rows.h"

struct xs_sddmm_order {
    int64_t window_rows; /* The quads of this many rows go by column; 0 to leave them by row. */
    int prefetch;        /* Entries ahead; 0 for not at all. */
};

/* For operands whose rows have `row_bytes`. */
xishu_status xs_choose_sddmm_order(const struct xs_rows *a, int64_t row_bytes,
                                   struct xs_sddmm_order *out);

/* From a few rows only, for a product without a plan. It has no windows. */
struct xs_sddmm_order xs_guess_sddmm_order(const struct xs_rows *a, int64_t row_bytes);

#endif
