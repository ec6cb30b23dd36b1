/* alpha and beta, which are of their operands' sum type. */
#ifndef XS_CPU_COMMON_SCALARS_H
#define XS_CPU_COMMON_SCALARS_H

#include "cpu/common/kernels/panel.h"
#include "formats/dense.h"

bool xs_scalar_equals(const union xs_scalar *x, aclDataType value_type, int number);

/* Whether alpha * sums + beta * C is just the sums, for a C of this type. */
static inline bool xs_leaves_sums(const struct xs_scaling *s, aclDataType type)
{
    return type == ACL_FLOAT ? s->alpha.f32 == 1 && s->beta.f32 == 0
                             : type == ACL_DOUBLE && s->alpha.f64 == 1 && s->beta.f64 == 0;
}

/* c = beta * c, for the result of operands of `value_type`. beta == 0 never reads c. */
void xs_scale_dense(const xishu_dense *c, aclDataType value_type, const union xs_scalar *beta);

#endif
