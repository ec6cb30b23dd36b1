/* The inner loops between a sparse vector x and a dense y. They go an entry at a time, in order, so
 * they are built for the portable instruction set alone. Indices are checked. */
#ifndef XS_CPU_VECTOR_KERNELS_SPARSE_VECTOR_H
#define XS_CPU_VECTOR_KERNELS_SPARSE_VECTOR_H

#include "formats/indices.h"
#include "runtime/types.h"

struct xs_vector_run {
    struct xs_indices indices;
    const void *values;
    int64_t count;
};

struct xs_sparse_vector_kernels {
    /* At x's indices: sums = beta * y; sums += alpha * x; and y = sums. */
    void (*widen)(struct xs_vector_run x, const union xs_scalar *beta, const void *y, void *sums);
    void (*add)(struct xs_vector_run x, const union xs_scalar *alpha, void *sums);
    void (*narrow)(struct xs_vector_run x, const void *sums, void *y);

    /* *total = x . y, as a sum. */
    void (*dot)(struct xs_vector_run x, bool conjugate, const void *y, void *total);
};

extern const struct xs_sparse_vector_kernels
    *const xs_sparse_vector_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

/* y[x.indices[i]] = x.values[i], for values of 1, 2, 4, 8 or 16 bytes. */
void xs_scatter_values(struct xs_vector_run x, int64_t value_size, void *y);

#endif
