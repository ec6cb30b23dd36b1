/* x.values[i] = y[x.indices[i]] */
#ifndef XS_CPU_VECTOR_GATHER_H
#define XS_CPU_VECTOR_GATHER_H

#include "formats/vector.h"

struct xs_gather_job {
    struct xs_dense_vector y;
    struct xs_sparse_vector x;
    int threads;
};

xishu_status xs_gather(const struct xs_gather_job *job);

#endif
