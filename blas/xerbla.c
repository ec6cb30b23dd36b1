/* The handlers that a program's own replace. The reference's would also stop the program. */
#include <stdarg.h>
#include <stdio.h>

#include "products.h"

__attribute__((weak)) void xerbla_(const char *routine, const int *position, size_t length)
{
    fprintf(stderr, "%.*s: argument %d is not valid\n", (int)length, routine, *position);
}

__attribute__((weak)) void cblas_xerbla(int position, const char *routine, const char *format, ...)
{
    va_list details;
    va_start(details, format);
    fprintf(stderr, "%s: argument %d is not valid\n", routine, position);
    vfprintf(stderr, format, details);
    va_end(details);
}
