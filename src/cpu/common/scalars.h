/* alpha and beta, which are of their operands' sum type. */
#ifndef XS_CPU_COMMON_SCALARS_H
#define XS_CPU_COMMON_SCALARS_H

#include "formats/dense.h"
#include "cpu/common/kernels/panel.h"

bool xs_scalar_equals(const union xs_scalar *x, aclDataType value_type, int number);

/* alpha 1 and beta 0. */
struct xs_scaling xs_no_scaling(aclDataType value_type);

/* c = beta * c, for the result of operands of `value_type`. beta == 0 never reads c. */
void xs_scale_dense(const xishu_dense *c, aclDataType value_type, const union xs_scalar *beta);

#endif
