/* One call of aclsparseSpMM, with everything that it needs and an independent answer. */
#ifndef TESTS_SPMM_CASE_H
#define TESTS_SPMM_CASE_H

#include "patterns.h"

enum { SPMM_TYPES = 5 };
extern const aclDataType spmm_types[SPMM_TYPES];

/* Zeros mean fp32, CSR, 32-bit indices from 0, row-major, alpha 1, beta 0, and Preprocess. */
struct spmm_options {
    aclDataType type;
    aclsparseFormat_t format;
    bool wide_offsets, wide_columns;
    int base;
    bool transpose_a, transpose_b, b_by_column, c_by_column;
    int64_t padding; /* Added to each leading dimension. */
    bool scaled;     /* alpha 2, beta -3. */
    bool unplanned, constant;
    aclsparseSpMMAlg_t alg;
};

/* Values start as small integers, so that results are exact. Change any field before a call. */
struct spmm_case {
    struct spmm_options options;
    struct pattern a;
    void *offsets, *columns, *values, *plan;
    xishu_dense b, c; /* b is op(B). */
    size_t plan_bytes;
    double alpha, beta;

    aclsparseHandle_t handle;
    aclsparseOperation_t op_a, op_b;
    aclsparseSpMatDescr_t mat_a;
    aclsparseDnMatDescr_t mat_b, mat_c;
    aclDataType compute_type;
};

struct spmm_case open_spmm(struct pattern a, int64_t n, struct spmm_options options);
void close_spmm(struct spmm_case *t);

aclsparseStatus_t query_spmm(const struct spmm_case *t, size_t *bytes);
aclsparseStatus_t preprocess_spmm(const struct spmm_case *t);
aclsparseStatus_t call_spmm(const struct spmm_case *t);

/* Calls, and compares every element, and C's padding, with what a plain loop gives. */
void verify_spmm(const struct spmm_case *t);

/* Opens, preprocesses unless told not to, verifies and closes. */
void check_spmm(struct pattern a, int64_t n, struct spmm_options options);

void fill_dense(const xishu_dense *d, double x);

/* The bytes from the first element to the last. */
size_t dense_bytes(const xishu_dense *d);

#endif
