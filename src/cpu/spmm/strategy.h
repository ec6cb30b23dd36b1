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
    bool slices; /* Sort a chunk's rows by length, and interleave them in fours. */
    enum xs_extent windows;
    bool reorder;           /* Put rows that share columns together, across chunks. */
    int64_t stripe_columns; /* Take A this many columns at a time, so that B stays in L1; or 0. */
};

/* Each packed copy of a stripe serves about this many rows of A. */
enum { XS_STRIPE_ROWS = 512 };

/* How one call runs. None of this changes a bit of the result. */
struct xs_tactics {
    int64_t pass_width; /* Columns of B at a time. */
    bool pack_b;
    bool stream_c;
    int prefetch;    /* How many entries ahead to ask for B. */
    bool prefetch_c; /* Unless it is streamed. */
};

/* For tests, which must reach what the model would not choose. NULL gives the choice back. */
void xs_force_spmm(const struct xs_strategy *strategy, const struct xs_tactics *tactics);

#endif
