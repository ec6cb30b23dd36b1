/* GEMM and GEMV with BLAS's arguments, for either interface. */
#ifndef BLAS_PRODUCTS_H
#define BLAS_PRODUCTS_H

#include <stdbool.h>

#include "xishu.h"
#include "xishu/blas.h"

/* Scalars are of the given type. These return 0, or else do nothing and return the position of the
 * first bad argument in the CBLAS function. */
int blas_gemm(aclDataType type, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a,
              CBLAS_TRANSPOSE trans_b, int m, int n, int k, const void *alpha, const void *a,
              int lda, const void *b, int ldb, const void *beta, void *c, int ldc);
int blas_gemv(aclDataType type, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n,
              const void *alpha, const void *a, int lda, const void *x, int incx, const void *beta,
              void *y, int incy);

/* Reports a bad argument, by its position from 1, as each interface does. */
void blas_report_fortran(const char *routine, int position);
void blas_report_c(const char *routine, int position);

#endif
