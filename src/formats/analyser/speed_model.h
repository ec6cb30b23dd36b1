/* The cycles that one core spends on SpMV. Only their ratios matter. */
#ifndef XS_FORMATS_ANALYSER_SPEED_MODEL_H
#define XS_FORMATS_ANALYSER_SPEED_MODEL_H

#include "formats/analyser/packing.h"
#include "formats/convert/builders.h"

/* The sums of this type that one vector holds. */
int xs_vector_lanes(aclDataType type);

/* Straight from the arrays of a matrix that has A's shape, type and entries. */
double xs_layout_cycles(const struct xs_sparse *a, struct xs_layout layout,
                        struct xs_census census);

struct xs_cost {
    double bytes, cycles;
};

/* Row by row. `gathered` values are not in that order. */
struct xs_cost xs_rows_cost(const struct xs_sparse *a, bool gathered);

/* Whether there are kernels, and indices wide enough, for slices. */
bool xs_can_pack(const struct xs_sparse *a, bool constant);

/* Typical values for each entry in slices of sorted rows. */
#define XS_SORTED_PADDING 1.05

/* From slices of `height` rows that hold `values`, padding included. */
struct xs_cost xs_packing_cost(const struct xs_sparse *a, enum xs_packing packing, int height,
                               double values, bool constant);

#endif
