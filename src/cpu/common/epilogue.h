/* Sets up a product's epilogue. alpha and beta are of their operands' sum type. */
#ifndef XS_CPU_COMMON_EPILOGUE_H
#define XS_CPU_COMMON_EPILOGUE_H

#include "cpu/common/kernels/epilogue.h"
#include "runtime/settings.h"

bool xs_scalar_equals(const union xs_scalar *x, aclDataType value_type, int number);

/* c = alpha * sums + beta * c, for operands of `value_type`. */
INLINE struct xs_epilogue xs_epilogue_of(const xishu_dense *c, aclDataType value_type,
                                         const struct xs_scaling *scaling)
{
    return (struct xs_epilogue){xs_epilogue_tables[xs_isa()][value_type], xs_operand_of(c),
                                xs_operand_of(c), *scaling, XISHU_ACTIVATION_NONE};
}

/* Whether c is just the sums, so that a kernel may add them up there. */
static inline bool xs_leaves_sums(const struct xs_epilogue *e)
{
    const struct xs_scaling *s = &e->scaling;
    return !e->activation && (e->c.type == ACL_FLOAT ? s->alpha.f32 == 1 && s->beta.f32 == 0
                                                     : e->c.type == ACL_DOUBLE &&
                                                           s->alpha.f64 == 1 && s->beta.f64 == 0);
}

#endif
