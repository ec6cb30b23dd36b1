/* Whether a matrix's entries are sorted already. */
#ifndef XS_FORMATS_CONVERT_ORDER_H
#define XS_FORMATS_CONVERT_ORDER_H

#include "formats/sparse.h"

enum xs_order { XS_UNSORTED, XS_SORTED, XS_CANONICAL /* Sorted, and no duplicates. */ };

/* Of a checked, plain matrix: by `outer`, and then by `inner`. */
enum xs_order xs_order_of(const struct xs_sparse *a, int threads);

#endif
