/* The SpMM set: the matrices of a folder, or generated stand-ins if none is named, and then two
 * generated ones that leave the caches. */
#ifndef BENCH_MATRICES_H
#define BENCH_MATRICES_H

#include <stdbool.h>
#include <stdint.h>

/* CSR, with sorted rows and no duplicates. */
struct pattern {
    const char *name;
    int32_t rows, cols, nnz;
    int32_t *offsets, *columns;
};

void for_each_matrix(void (*visit)(const struct pattern *a));

/* A graph of a million shuffled vertices, whose locality has to be found. */
void visit_communities(void (*visit)(const struct pattern *a));

/* Whether it looks like a pruned layer: at least 2% full. */
bool is_pruned_weights(const struct pattern *a);

#endif
