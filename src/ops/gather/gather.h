/* x.values[i] = y[x.indices[i]] */
#ifndef XS_OPS_GATHER_GATHER_H
#define XS_OPS_GATHER_GATHER_H

#include "formats/vector.h"

struct xs_gather_job {
    struct xs_dense_vector y;
    struct xs_sparse_vector x;
    int threads;
};

xishu_status xs_gather(const struct xs_gather_job *job);

#endif
