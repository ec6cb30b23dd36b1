/* What a product may apply to its result as it stores it. Include xishu.h. */
#ifndef XISHU_ACTIVATION_H
#define XISHU_ACTIVATION_H

#include "xishu/dense.h"

XISHU_BEGIN_DECLS

typedef enum xishu_activation {
    XISHU_ACTIVATION_NONE = 0,
    XISHU_ACTIVATION_RELU = 1,
    XISHU_ACTIVATION_GELU = 2 /* The exact form, with erf. */
} xishu_activation;

/* The first step back through c = activation(z), where z = product + bias.
 * grad_z = grad_c * activation'(z) is the product's gradient, and grad_bias, which is 1 x n or
 * NULL, takes the sum of its rows. For a bias that is a column, transpose every view.
 *
 * GELU needs z, which is the same product without an activation. Otherwise c will do in its place.
 * All have one real type. grad_z may be the same view as grad_c or z. */
XISHU_API xishu_status xishu_activation_backward(xishu_activation activation, const xishu_dense *z,
                                                 const xishu_dense *grad_c,
                                                 const xishu_dense *grad_z,
                                                 const xishu_dense *grad_bias);

XISHU_END_DECLS

#endif
