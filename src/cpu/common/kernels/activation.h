/* Activations of real sums. */
#ifndef XS_CPU_COMMON_KERNELS_ACTIVATION_H
#define XS_CPU_COMMON_KERNELS_ACTIVATION_H

#include <math.h>

#include "cpu/simd/value.h"
#include "xishu/block_ops.h"

/* Phi(x). In fp32 it is within 1e-6, by formula 7.1.28 of Abramowitz and Stegun. */
INLINE vec vec_normal_cdf(vec x)
{
    if (sizeof(component) == sizeof(double)) {
        for (int i = 0; i < LANES64; i++)
            x[i] = (component)(erfc(x[i] * -M_SQRT1_2) / 2);
        return x;
    }
    const vf32 z = (vf32)((vu32)x & 0x7FFFFFFF) * (float)M_SQRT1_2;
    const float terms[] = {0.0000430638F, 0.0002765672F, 0.0001520143F,
                           0.0092705272F, 0.0422820123F, 0.0705230784F};
    vf32 power = z * terms[0];
    UNROLL
    for (size_t i = 1; i < COUNT_OF(terms); i++)
        power = (power + terms[i]) * z;
    /* (1 + power)^16 - 1, without rounding the small term away. */
    UNROLL
    for (int i = 0; i < 4; i++)
        power *= power + 2;
    const vf32 tail = 0.5F / (power + 1);
    const vu32 negative = (vu32)((vi32)x >> 31);
    return (vec)(((vu32)tail & negative) | ((vu32)(1 - tail) & ~negative));
}

INLINE vec vec_activate(vec x, xishu_activation activation)
{
    if (activation == XISHU_ACTIVATION_RELU)
        return (vec)((vu32)x & ~(vu32)(x < 0));
    return activation == XISHU_ACTIVATION_GELU ? x * vec_normal_cdf(x) : x;
}

#endif
