/* Scatter, Axpby and SpVV. Each checks x's indices before it writes anything. */
#ifndef XS_CPU_VECTOR_SPARSE_VECTOR_H
#define XS_CPU_VECTOR_SPARSE_VECTOR_H

#include "formats/vector.h"
#include "cpu/common/kernels/panel.h"

struct xs_vector_pair {
    struct xs_sparse_vector x;
    struct xs_dense_vector y;
    int threads;
};

/* y[x.indices[i]] = x.values[i] */
xishu_status xs_scatter(const struct xs_vector_pair *pair);

/* y = alpha * x + beta * y */
xishu_status xs_axpby(const struct xs_vector_pair *pair, const struct xs_scaling *scaling);

/* *result = x . y, in the sum type. */
xishu_status xs_spvv(const struct xs_vector_pair *pair, bool conjugate_x, void *result);

#endif
