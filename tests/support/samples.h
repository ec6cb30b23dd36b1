/* Matrices of small integers in every format, and what dense arithmetic says of them. */
#ifndef TESTS_SAMPLES_H
#define TESTS_SAMPLES_H

#include <complex.h>

#include "patterns.h"

/* COO, in buffers. */
struct sample {
    int64_t rows, cols, nnz;
    int64_t *row, *col;
    void *values;
    aclDataType type;
};

struct storage {
    xishu_format format;
    int64_t block_rows, block_cols;
    bool wide, col_major_blocks;
    bool transposed; /* The arrays hold the transpose. */
};

extern const aclDataType float_types[6];
extern const struct storage storages[19];

void *small_numbers(int64_t count, aclDataType type);

/* x as the type would store it. */
double complex rounded_number(double complex x, aclDataType type);

struct sample sample_of(struct pattern a, aclDataType type);
struct sample shuffled(struct sample a);
struct sample transposed_sample(struct sample a);
xishu_matrix *coo_of(const struct sample *a);

/* Arrays in buffers, with NaN for the padding of floating-point values. */
xishu_arrays arrays_of(const struct sample *a, struct storage storage);
xishu_matrix *matrix_of(const struct sample *a, struct storage storage, unsigned flags);

xishu_matrix *in_format(const xishu_matrix *m, xishu_format format, int64_t block_rows,
                        int64_t block_cols);
xishu_arrays arrays_in(const xishu_matrix *m);

/* [[1, 2, 0], [0, 0, 0], [4, 0, 5]], as fp32 CSR. */
xishu_matrix *three_by_three(void);

/* A descriptor over CSR, CSC, COO, ELL, or BSR without edge blocks; else NULL. With `base` 1 the
 * indices are copies. It is of the matrix as stored, whatever `transposed` says. */
aclsparseSpMatDescr_t descriptor_of(const xishu_arrays *a, int base);

/* Row-major. */
double complex *dense_of(const struct sample *a);
void assert_holds(const xishu_matrix *m, const struct sample *a);

#endif
