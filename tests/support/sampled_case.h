/* One call of aclsparseSDDMM, or of aclsparseSpMM with complex types or batches. Both pose one
 * problem: a sparse m x n matrix between a dense m x k and a dense n x k. */
#ifndef TESTS_SAMPLED_CASE_H
#define TESTS_SAMPLED_CASE_H

#include "stacks.h"

#define AS_IS ACL_SPARSE_OP_NON_TRANSPOSE
#define CONJUGATE ACL_SPARSE_OP_CONJUGATE_TRANSPOSE

enum product { SDDMM, SPMM };

/* Zeros mean fp32 CSR with 32-bit indices from 0, row-major, alpha 1, beta 0, and no batch. */
struct options {
    enum product product;
    aclDataType type;
    aclsparseFormat_t format;
    bool wide, scaled, one_sparse, one_y;
    int base, members;
    aclsparseOperation_t op_first, op_y; /* The first operand is SDDMM's X, or SpMM's sparse one. */
    bool x_by_column, y_by_column;
};

struct problem {
    struct options o;
    int64_t k, nnz, stride; /* Between members' entries. */
    int64_t *row, *col;     /* Of op(sparse), for each member. */
    void *inner, *plan;
    xishu_stack values, x, y; /* SpMM's output is x. */
    xishu_stack scalars;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t sparse;
    aclsparseDnMatDescr_t mat_x, mat_y;
};

enum phase { QUERY, PREPROCESS, RUN };

struct problem open_problem(struct pattern p, int64_t k, struct options o);
void close_problem(const struct problem *t);
aclsparseStatus_t call_phase(const struct problem *t, enum phase phase, size_t *bytes);

const xishu_stack *output_of(const struct problem *t);

/* What the output holds, times `factor`. For a factor of 0 it is then filled with NaN. */
double complex *scale_output(const struct problem *t, double complex factor);
double complex *expected_output(const struct problem *t);

/* Runs, and compares with a plain loop. */
void verify_problem(const struct problem *t);

#endif
