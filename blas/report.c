/* Hands a bad argument to the handler of the program, or of its BLAS or LAPACK. We define none:
 * once preloaded, ours would replace theirs for every routine in the process. */
#include <stdio.h>
#include <string.h>

#include "products.h"

/* Fortran passes a string's length after the other arguments. */
XISHU_API void xerbla_(const char *routine, const int *position, size_t length);
#pragma weak xerbla_
#pragma weak cblas_xerbla

static void print(const char *routine, int position)
{
    fprintf(stderr, "%s: argument %d is not valid\n", routine, position);
}

void blas_report_fortran(const char *routine, int position)
{
    if (xerbla_)
        xerbla_(routine, &position, strlen(routine));
    else
        print(routine, position);
}

void blas_report_c(const char *routine, int position)
{
    if (cblas_xerbla)
        cblas_xerbla(position, routine, "");
    else
        print(routine, position);
}
