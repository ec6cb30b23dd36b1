/* One matrix, as each library holds it. */
#ifndef BENCH_OPERANDS_H
#define BENCH_OPERANDS_H

#include "../harness/matrices.h"
#include "graphblas_peer.h"
#include "xishu.h"

/* CSR, with sorted rows. The arrays belong to `ours`. */
struct operand {
    xishu_matrix *ours;
    grb graphblas;
    int32_t rows, cols, nnz;
    int32_t *offsets, *columns;
    float *values;
};

/* With values in [1, 2), so that no sum cancels. */
struct operand random_operand(const struct pattern *a);
struct operand transposed_operand(const struct operand *a);

/* The edges of a square pattern's undirected graph, each once, below the diagonal, with value 1. */
struct operand lower_triangle(const struct pattern *a);

grb graphblas_copy(const struct operand *a, grb type, int orientation);
void free_operand(struct operand a);

#endif
