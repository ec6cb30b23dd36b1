/* SuiteSparse:GraphBLAS at full strength. Its wheel has no header, so this declares the part of the
 * GraphBLAS C interface that the races use. */
#ifndef BENCH_GRAPHBLAS_PEER_H
#define BENCH_GRAPHBLAS_PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A matrix, vector, type, operator or descriptor. */
typedef struct grb_object *grb;

enum { GRB_BY_ROW = 0, GRB_BY_COLUMN = 1, GRB_MATERIALIZE = 1, GRB_ORIENTATION = 100 };

extern grb GrB_BOOL, GrB_INT32, GrB_FP32, GrB_PLUS_FP32, GrB_PLUS_MONOID_FP64,
    GrB_PLUS_MONOID_INT64, GrB_PLUS_TIMES_SEMIRING_FP32, GrB_MIN_PLUS_SEMIRING_FP32,
    GxB_PLUS_PAIR_INT32, GrB_DESC_S, GrB_DESC_ST1;

int GrB_Matrix_new(grb *out, grb type, uint64_t rows, uint64_t cols);
int GrB_Matrix_build_FP32(grb a, const uint64_t *rows, const uint64_t *cols, const float *values,
                          uint64_t count, grb add_duplicates);
int GrB_Matrix_set_INT32(grb a, int32_t value, int field);
int GrB_Matrix_wait(grb a, int mode);
int GrB_Matrix_nvals(uint64_t *out, grb a);
int GrB_Matrix_extractElement_FP32(float *out, grb a, uint64_t row, uint64_t col);
int GrB_Matrix_reduce_FP64(double *out, grb accumulate, grb monoid, grb a, grb descriptor);
int GrB_Matrix_reduce_INT64(int64_t *out, grb accumulate, grb monoid, grb a, grb descriptor);
int GrB_Matrix_free(grb *a);
int GrB_mxm(grb c, grb mask, grb accumulate, grb semiring, grb a, grb b, grb descriptor);

int GrB_Vector_new(grb *out, grb type, uint64_t length);
int GrB_Vector_build_FP32(grb x, const uint64_t *indices, const float *values, uint64_t count,
                          grb add_duplicates);
int GrB_Vector_wait(grb x, int mode);
int GrB_Vector_extractTuples_FP32(uint64_t *indices, float *values, uint64_t *count, grb x);
int GrB_Vector_free(grb *x);
int GrB_mxv(grb y, grb mask, grb accumulate, grb semiring, grb a, grb x, grb descriptor);

/* Gives it Xishu's threads and huge pages, and records its version. */
void start_graphblas(void);
void require_grb(int info);

/* malloc, calloc and realloc that put large blocks on huge pages, as Xishu does. */
void *huge_malloc(size_t bytes);
void *huge_calloc(size_t count, size_t size);
void *huge_realloc(void *block, size_t bytes);

#endif
