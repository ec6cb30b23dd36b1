/* The exponential function, for real types. */
#ifndef XS_CPU_SIMD_EXP_H
#define XS_CPU_SIMD_EXP_H

#include <math.h>

#include "cpu/simd/lanes.h"

/* e^x for x <= 0, to about one unit in the last place. A result too small to be normal is 0. */
INLINE vec vec_exp(vec x)
{
    enum { WIDE = sizeof(component) == 8, DEGREE = WIDE ? 13 : 7 };
    static const double inverse_factorials[] = {1,
                                                1,
                                                1. / 2,
                                                1. / 6,
                                                1. / 24,
                                                1. / 120,
                                                1. / 720,
                                                1. / 5040,
                                                1. / 40320,
                                                1. / 362880,
                                                1. / 3628800,
                                                1. / 39916800,
                                                1. / 479001600,
                                                1. / 6227020800};
    /* ln 2 in two parts, the first so short that its product with k is exact. */
    const component ln2_high = (component)(WIDE ? 0x1.62e42fefp-1 : 0x1.62e4p-1);
    const component ln2_low = (component)(WIDE ? 0x1.473de6af278edp-34 : 0x1.7f7d1cp-20);
    /* Adding this rounds to a whole number, and leaves it in the last bits as a biased exponent. */
    const component rounder = (component)(WIDE ? 0x1.8p52 + 1023 : 0x1.8p23 + 127);
    const component least = (component)(WIDE ? -708.39 : -87.33);

    /* x = k ln 2 + r, with |r| <= ln 2 / 2. */
    const vec biased = vec_fma(x, vec_splat((component)M_LOG2E), vec_splat(rounder));
    const vec k = biased - rounder;
    const vec r = vec_fma(k, vec_splat(-ln2_low), vec_fma(k, vec_splat(-ln2_high), x));
    vec series = vec_splat((component)inverse_factorials[DEGREE]);
    UNROLL
    for (int power = DEGREE - 1; power >= 0; power--)
        series = vec_fma(series, r, vec_splat((component)inverse_factorials[power]));
    const vec two_to_k = WIDE ? (vec)((vu64)biased << 52) : (vec)((vu32)biased << 23);
    return vec_keep(~(x < least), series * two_to_k);
}

#endif
