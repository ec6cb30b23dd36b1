#include "products.h"

/* Netlib's CBLAS reports a row-major call's arguments as those of its transpose, and a handler
 * written for it changes them back while this flag is set. Most programs have no such flag. */
extern int RowMajorStrg __attribute__((weak, visibility("default")));

static int swapped(int position, int one, int other)
{
    if (!&RowMajorStrg || !RowMajorStrg)
        return position;
    return position == one ? other : position == other ? one : position;
}

static void report_gemm(const char *routine, int bad)
{
    if (bad)
        blas_report_c(routine, swapped(swapped(bad, 4, 5), 9, 11));
}

static void report_gemv(const char *routine, int bad)
{
    if (bad)
        blas_report_c(routine, swapped(bad, 3, 4));
}

void cblas_sgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, float alpha, const float *a, int lda, const float *b, int ldb,
                 float beta, float *c, int ldc)
{
    report_gemm(__func__, blas_gemm(ACL_FLOAT, layout, trans_a, trans_b, m, n, k, &alpha, a, lda, b,
                                    ldb, &beta, c, ldc));
}

void cblas_dgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, double alpha, const double *a, int lda, const double *b, int ldb,
                 double beta, double *c, int ldc)
{
    report_gemm(__func__, blas_gemm(ACL_DOUBLE, layout, trans_a, trans_b, m, n, k, &alpha, a, lda,
                                    b, ldb, &beta, c, ldc));
}

void cblas_cgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, const void *alpha, const void *a, int lda, const void *b, int ldb,
                 const void *beta, void *c, int ldc)
{
    report_gemm(__func__, blas_gemm(ACL_COMPLEX64, layout, trans_a, trans_b, m, n, k, alpha, a, lda,
                                    b, ldb, beta, c, ldc));
}

void cblas_zgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, const void *alpha, const void *a, int lda, const void *b, int ldb,
                 const void *beta, void *c, int ldc)
{
    report_gemm(__func__, blas_gemm(ACL_COMPLEX128, layout, trans_a, trans_b, m, n, k, alpha, a,
                                    lda, b, ldb, beta, c, ldc));
}

void cblas_sgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, float alpha,
                 const float *a, int lda, const float *x, int incx, float beta, float *y, int incy)
{
    report_gemv(__func__,
                blas_gemv(ACL_FLOAT, layout, trans, m, n, &alpha, a, lda, x, incx, &beta, y, incy));
}

void cblas_dgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, double alpha,
                 const double *a, int lda, const double *x, int incx, double beta, double *y,
                 int incy)
{
    report_gemv(__func__, blas_gemv(ACL_DOUBLE, layout, trans, m, n, &alpha, a, lda, x, incx, &beta,
                                    y, incy));
}

void cblas_cgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, const void *alpha,
                 const void *a, int lda, const void *x, int incx, const void *beta, void *y,
                 int incy)
{
    report_gemv(__func__, blas_gemv(ACL_COMPLEX64, layout, trans, m, n, alpha, a, lda, x, incx,
                                    beta, y, incy));
}

void cblas_zgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, const void *alpha,
                 const void *a, int lda, const void *x, int incx, const void *beta, void *y,
                 int incy)
{
    report_gemv(__func__, blas_gemv(ACL_COMPLEX128, layout, trans, m, n, alpha, a, lda, x, incx,
                                    beta, y, incy));
}
