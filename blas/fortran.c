/* The Fortran names. The lengths of the one-letter strings are passed too, and not needed. */
#include "products.h"

typedef void gemm(const char *trans_a, const char *trans_b, const int *m, const int *n,
                  const int *k, const void *alpha, const void *a, const int *lda, const void *b,
                  const int *ldb, const void *beta, void *c, const int *ldc);
typedef void gemv(const char *trans, const int *m, const int *n, const void *alpha, const void *a,
                  const int *lda, const void *x, const int *incx, const void *beta, void *y,
                  const int *incy);

XISHU_API gemm sgemm_, dgemm_, cgemm_, zgemm_;
XISHU_API gemv sgemv_, dgemv_, cgemv_, zgemv_;

static CBLAS_TRANSPOSE op(const char *letter)
{
    const int lower = *letter | 0x20;
    return lower == 'n'   ? CblasNoTrans
           : lower == 't' ? CblasTrans
           : lower == 'c' ? CblasConjTrans
           : lower == 'r' ? CblasConjNoTrans /* As in OpenBLAS. */
                          : 0;
}

static void report(const char *routine, int bad)
{
    if (bad)
        blas_report_fortran(routine, bad - 1); /* There is no layout argument. */
}

void sgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
            const void *beta, void *c, const int *ldc)
{
    report("SGEMM ", blas_gemm(ACL_FLOAT, CblasColMajor, op(trans_a), op(trans_b), *m, *n, *k,
                               alpha, a, *lda, b, *ldb, beta, c, *ldc));
}

void dgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
            const void *beta, void *c, const int *ldc)
{
    report("DGEMM ", blas_gemm(ACL_DOUBLE, CblasColMajor, op(trans_a), op(trans_b), *m, *n, *k,
                               alpha, a, *lda, b, *ldb, beta, c, *ldc));
}

void cgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
            const void *beta, void *c, const int *ldc)
{
    report("CGEMM ", blas_gemm(ACL_COMPLEX64, CblasColMajor, op(trans_a), op(trans_b), *m, *n, *k,
                               alpha, a, *lda, b, *ldb, beta, c, *ldc));
}

void zgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
            const void *beta, void *c, const int *ldc)
{
    report("ZGEMM ", blas_gemm(ACL_COMPLEX128, CblasColMajor, op(trans_a), op(trans_b), *m, *n, *k,
                               alpha, a, *lda, b, *ldb, beta, c, *ldc));
}

void sgemv_(const char *trans, const int *m, const int *n, const void *alpha, const void *a,
            const int *lda, const void *x, const int *incx, const void *beta, void *y,
            const int *incy)
{
    report("SGEMV ", blas_gemv(ACL_FLOAT, CblasColMajor, op(trans), *m, *n, alpha, a, *lda, x,
                               *incx, beta, y, *incy));
}

void dgemv_(const char *trans, const int *m, const int *n, const void *alpha, const void *a,
            const int *lda, const void *x, const int *incx, const void *beta, void *y,
            const int *incy)
{
    report("DGEMV ", blas_gemv(ACL_DOUBLE, CblasColMajor, op(trans), *m, *n, alpha, a, *lda, x,
                               *incx, beta, y, *incy));
}

void cgemv_(const char *trans, const int *m, const int *n, const void *alpha, const void *a,
            const int *lda, const void *x, const int *incx, const void *beta, void *y,
            const int *incy)
{
    report("CGEMV ", blas_gemv(ACL_COMPLEX64, CblasColMajor, op(trans), *m, *n, alpha, a, *lda, x,
                               *incx, beta, y, *incy));
}

void zgemv_(const char *trans, const int *m, const int *n, const void *alpha, const void *a,
            const int *lda, const void *x, const int *incx, const void *beta, void *y,
            const int *incy)
{
    report("ZGEMV ", blas_gemv(ACL_COMPLEX128, CblasColMajor, op(trans), *m, *n, alpha, a, *lda, x,
                               *incx, beta, y, *incy));
}
