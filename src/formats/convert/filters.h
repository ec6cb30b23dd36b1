/* Removing entries in place, from a plain matrix that owns its arrays. */
#ifndef XS_FORMATS_CONVERT_FILTERS_H
#define XS_FORMATS_CONVERT_FILTERS_H

#include "formats/sparse.h"

/* Each run of entries at one place becomes their sum. Frees A on failure. */
xishu_status xs_sum_neighbours(struct xs_sparse *a);

void xs_drop_zeros(struct xs_sparse *a);

#endif
