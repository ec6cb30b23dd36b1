/* Eigen, called from C. */
#ifndef BENCH_EIGEN_PEER_H
#define BENCH_EIGEN_PEER_H

#include "matrices.h"

#ifdef __cplusplus
extern "C" {
#endif

const char *eigen_version(void);

/* c = a * b, row-major, in fp32 or fp64. */
void eigen_spmm(const struct pattern *a, const void *values, const void *b, void *c, int64_t n,
                bool fp64);

#ifdef __cplusplus
}
#endif

#endif
