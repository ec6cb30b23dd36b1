/* What a matrix would take in each format, and when that is too much. */
#ifndef XS_FORMATS_CONVERT_SIZES_H
#define XS_FORMATS_CONVERT_SIZES_H

#include "formats/convert/builders.h"

/* Of a matrix with A's shape and type. */
double xs_layout_bytes(const struct xs_sparse *a, struct xs_layout layout, struct xs_census census);

/* What can be told before the pattern is looked at: no more than the truth, if A has entries. */
struct xs_census xs_least_census(const struct xs_sparse *a, struct xs_layout layout);

/* The most that a conversion of A makes unless it is told otherwise. */
double xs_default_byte_limit(const struct xs_sparse *a);

/* Fills in the parameters that are 0, but leaves BSR's to the analyser if both are. */
struct xs_layout xs_default_layout(const struct xs_sparse *a, struct xs_layout wanted);

#endif
