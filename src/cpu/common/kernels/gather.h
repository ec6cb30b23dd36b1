/* Gather's inner loop. Scalar loads match or beat the gather instructions, so it is built once. */
#ifndef XS_CPU_COMMON_KERNELS_GATHER_H
#define XS_CPU_COMMON_KERNELS_GATHER_H

#include "formats/indices.h"

struct xs_gather_source {
    const void *values;
    int64_t count;
    int64_t value_size; /* 1, 2, 4, 8 or 16 */
    bool prefetch;      /* Worth it when the values are not in cache. */
};

/* out[i] = from.values[indices[i]] for i in [0, count). Stops, false, at an index out of range. */
bool xs_gather_values(const struct xs_gather_source *from, struct xs_indices indices, int64_t count,
                      void *out);

#endif
