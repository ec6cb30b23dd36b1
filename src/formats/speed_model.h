/* The cycles that one core spends on SpMV. Only their ratios matter. */
#ifndef XS_FORMATS_SPEED_MODEL_H
#define XS_FORMATS_SPEED_MODEL_H

#include "formats/builders.h"
#include "kernels/packing.h"

/* The sums of this type that one vector holds. */
int xs_vector_lanes(aclDataType type);

/* Straight from the arrays of a matrix that has A's shape, type and entries. */
double xs_layout_cycles(const struct xs_sparse *a, struct xs_layout layout,
                        struct xs_census census);

/* From `values` packed values, padding included, which with their indices take `bytes`. */
double xs_packing_cycles(const struct xs_sparse *a, enum xs_packing packing, double values,
                         double bytes);

#endif
