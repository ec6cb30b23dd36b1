/* Views of dense and sparse vectors, over borrowed arrays. */
#ifndef XS_FORMATS_VECTOR_H
#define XS_FORMATS_VECTOR_H

#include "formats/array.h"
#include "formats/indices.h"
#include "runtime/types.h"

struct xs_dense_vector {
    int64_t size;
    void *values;
    aclDataType type;
};

struct xs_sparse_vector {
    int64_t size, nnz;
    struct xs_indices indices;
    void *values;
    aclDataType type;
};

static inline struct xs_span xs_values_span(const void *values, int64_t count, aclDataType type,
                                            const char *name)
{
    return xs_span_of(values, count * xs_size_of(type), name);
}

static inline struct xs_span xs_indices_span(struct xs_indices x, int64_t count, const char *name)
{
    return xs_span_of(x.data, count * xs_index_size(x.wide), name);
}

#endif
