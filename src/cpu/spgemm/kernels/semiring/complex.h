/* plus_times and plus_pair for complex numbers, whose parts are of type NUMBER. */
#ifndef XS_CPU_SPGEMM_KERNELS_SEMIRING_COMPLEX_H
#define XS_CPU_SPGEMM_KERNELS_SEMIRING_COMPLEX_H

#include "cpu/spgemm/kernels/semiring.h"

typedef struct {
    NUMBER re, im;
} number;

INLINE number identity(const struct xs_custom *ring)
{
    (void)ring;
    return (number){0, 0};
}

INLINE number add(const struct xs_custom *ring, number sum, number term)
{
    (void)ring;
    return (number){sum.re + term.re, sum.im + term.im};
}

INLINE number multiply(const struct xs_custom *ring, number x, number y)
{
    (void)ring;
    if (SEMIRING == XISHU_PLUS_PAIR)
        return (number){1, 0};
    return (number){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

#endif
