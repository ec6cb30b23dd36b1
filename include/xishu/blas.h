/* The CBLAS functions of libxishu_blas, for programs that have no cblas.h. Any cblas.h with 32-bit
 * integers serves as well; include one or the other. The library also has the Fortran names. */
#ifndef XISHU_BLAS_H
#define XISHU_BLAS_H

#include "xishu/export.h"

XISHU_BEGIN_DECLS

typedef enum CBLAS_LAYOUT { CblasRowMajor = 101, CblasColMajor = 102 } CBLAS_LAYOUT;
typedef enum CBLAS_TRANSPOSE {
    CblasNoTrans = 111,
    CblasTrans = 112,
    CblasConjTrans = 113,
    CblasConjNoTrans = 114 /* The conjugate alone, as in OpenBLAS. */
} CBLAS_TRANSPOSE;

/* c = alpha * op(a) * op(b) + beta * c */
XISHU_API void cblas_sgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                           int m, int n, int k, float alpha, const float *a, int lda,
                           const float *b, int ldb, float beta, float *c, int ldc);
XISHU_API void cblas_dgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                           int m, int n, int k, double alpha, const double *a, int lda,
                           const double *b, int ldb, double beta, double *c, int ldc);
XISHU_API void cblas_cgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                           int m, int n, int k, const void *alpha, const void *a, int lda,
                           const void *b, int ldb, const void *beta, void *c, int ldc);
XISHU_API void cblas_zgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                           int m, int n, int k, const void *alpha, const void *a, int lda,
                           const void *b, int ldb, const void *beta, void *c, int ldc);

/* y = alpha * op(a) * x + beta * y, where a is m x n. */
XISHU_API void cblas_sgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, float alpha,
                           const float *a, int lda, const float *x, int incx, float beta, float *y,
                           int incy);
XISHU_API void cblas_dgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, double alpha,
                           const double *a, int lda, const double *x, int incx, double beta,
                           double *y, int incy);
XISHU_API void cblas_cgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n,
                           const void *alpha, const void *a, int lda, const void *x, int incx,
                           const void *beta, void *y, int incy);
XISHU_API void cblas_zgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n,
                           const void *alpha, const void *a, int lda, const void *x, int incx,
                           const void *beta, void *y, int incy);

/* Called with the position, from 1, of a bad argument; the routine then returns. The library does
 * not define it: the program or its full BLAS may. If neither does, a line goes to stderr. */
__attribute__((visibility("default"))) void cblas_xerbla(int position, const char *routine,
                                                         const char *format, ...);

XISHU_END_DECLS

#endif
