/* Sparse patterns to test on. Their arrays are buffers. */
#ifndef TESTS_PATTERNS_H
#define TESTS_PATTERNS_H

#include "support.h"

/* CSR. Rows may be unsorted, and hold duplicates. */
struct pattern {
    int64_t rows, cols, nnz;
    int64_t *offsets, *columns;
};

/* Rows of 0 to `longest` entries. */
struct pattern random_pattern(int64_t rows, int64_t cols, int64_t longest);

/* The same, but the middle row has `giant`. */
struct pattern lopsided_pattern(int64_t rows, int64_t cols, int64_t longest, int64_t giant);

/* Sorted rows without duplicates, each element present with this probability. */
struct pattern pruned_pattern(int64_t rows, int64_t cols, double density);

/* Sorted rows within `reach` of the diagonal, so that neighbours share most columns. */
struct pattern banded_pattern(int64_t rows, int64_t reach);

/* A copy in another index width and base. */
void *index_array(const int64_t *from, int64_t count, bool wide, int base);

/* Each entry's row. */
int64_t *row_indices(const struct pattern *a);

#endif
