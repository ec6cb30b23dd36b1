/* How a plan arranges A, and the model that chooses. It times nothing, so a plan repeats. */
#ifndef XS_CPU_SPMM_STRATEGY_H
#define XS_CPU_SPMM_STRATEGY_H

#include "cpu/common/locality.h"
#include "cpu/spmm/spmm.h"

/* The model's cycles for the whole product, in each arrangement. Infinite if it is impossible. */
struct xs_estimates {
    double rows, windows, stripes;
};

/* Which chunks get a treatment. */
enum xs_extent { XS_NOWHERE, XS_WHERE_CHEAPER, XS_EVERYWHERE };

/* Windows, stripes and reordering exclude one another. */
struct xs_strategy {
    enum xs_extent bins; /* Sort a chunk's rows by length. */
    enum xs_extent windows;
    bool reorder;           /* Put rows that share columns together, across chunks. */
    int64_t stripe_columns; /* Take A this many columns at a time, so that B stays in L1; or 0. */
};

/* A stripe is this many vectors wide, and each packed copy serves about this many rows of A. */
enum { XS_STRIPE_VECTORS = 8, XS_STRIPE_ROWS = 512 };

/* How one call runs. None of this changes a bit of the result. */
struct xs_tactics {
    int64_t pass_width; /* Columns of B at a time. */
    bool pack_b;
    bool stream_c;
    int prefetch;
};

/* For tests, which must reach what the model would not choose. NULL gives the choice back. */
void xs_force_spmm(const struct xs_strategy *strategy, const struct xs_tactics *tactics);

#endif
