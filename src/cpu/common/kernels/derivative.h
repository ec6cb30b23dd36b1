/* The derivatives of the activations, for real types. */
#ifndef XS_CPU_COMMON_KERNELS_DERIVATIVE_H
#define XS_CPU_COMMON_KERNELS_DERIVATIVE_H

#include "cpu/common/kernels/activation.h"
#include "cpu/simd/exp.h"

/* gradient * activation'(x) */
INLINE vec vec_pass_back(vec x, vec gradient, xishu_activation activation)
{
    if (activation != XISHU_ACTIVATION_GELU)
        return activation == XISHU_ACTIVATION_RELU ? vec_keep(~(x <= 0), gradient) : gradient;
    const vec density = vec_exp(x * x * (sum)-0.5) * (sum)(M_2_SQRTPI * M_SQRT1_2 / 2);
    return gradient * (vec_normal_cdf(x) + x * density);
}

#endif
