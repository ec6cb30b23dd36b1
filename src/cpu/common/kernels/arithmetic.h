/* Steps that several kernels share, so that they round alike. */
#ifndef XS_CPU_COMMON_KERNELS_ARITHMETIC_H
#define XS_CPU_COMMON_KERNELS_ARITHMETIC_H

#include "cpu/simd/value.h"
#include "runtime/types.h"

struct scaling {
    sum alpha, beta;
};

INLINE struct scaling scaling_of(const struct xs_scaling *scalars)
{
    struct scaling s;
    memcpy(&s.alpha, &scalars->alpha, sizeof s.alpha);
    memcpy(&s.beta, &scalars->beta, sizeof s.beta);
    return s;
}

/* A complex product with 1 would turn an infinite part's neighbour into NaN. */
INLINE vec times(sum factor, vec v)
{
    return IS_COMPLEX && factor == 1 ? v : vec_mul(vec_splat(factor), v);
}

/* alpha * total + beta * c[0:n]: the usual epilogue, for kernels whose sums are in registers. */
INLINE vec scale(vec total, struct scaling s, const result *c, int64_t n)
{
    total = times(s.alpha, total);
    return s.beta == 0 ? total : total + times(s.beta, vec_load_results(c, n));
}

/* *total += x, and *error gains exactly what that addition lost. Unlike Kahan's first form, this
 * holds when x outweighs the total. */
INLINE void add_compensated(vec *total, vec *error, vec x)
{
    const vec rounded = *total + x, x_kept = rounded - *total;
    *error += (*total - (rounded - x_kept)) + (x - x_kept);
    *total = rounded;
}

/* total + error. An infinite total makes the error NaN, which must not spread. */
INLINE vec settle(vec total, vec error)
{
    const vu32 finite = (vu32)(error * 0 == 0);
    return total + (vec)((vu32)error & finite);
}

#endif
