/* complex64. See kernels/value.h. */
#ifndef XS_KERNELS_VALUE_C64_H
#define XS_KERNELS_VALUE_C64_H

#include "vec.h"

typedef float _Complex value, result, sum;
typedef vf32 vec;

INLINE vec vec_factor(const value *p)
{
    uint64_t both;
    memcpy(&both, p, sizeof both);
    return (vec)(both + (vu64){0});
}

/* a * b + c, part by part. */
INLINE vec parts_fma(vec a, vec b, vec c)
{
    return vf32_fma(a, b, c);
}

#include "kernels/value/complex.h"

#endif
