/* MKL at full strength. */
#ifndef BENCH_MKL_PEER_H
#define BENCH_MKL_PEER_H

#include <mkl.h>

/* Gives MKL Xishu's threads, records its version, and stops if it has loaded its generic code. */
void start_mkl(void);
void require_mkl(sparse_status_t status);

static const struct matrix_descr mkl_general = {.type = SPARSE_MATRIX_TYPE_GENERAL};

#endif
