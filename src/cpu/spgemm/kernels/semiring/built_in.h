/* The built-in semirings, over the arithmetic of real.h or integer.h. `extend` adds two lengths,
 * either of which may be infinite. SEMIRING is a constant, so each switch leaves one line. */
#ifndef XS_CPU_SPGEMM_KERNELS_SEMIRING_BUILT_IN_H
#define XS_CPU_SPGEMM_KERNELS_SEMIRING_BUILT_IN_H

#include "cpu/spgemm/kernels/semiring.h"

INLINE number identity(const struct xs_custom *ring)
{
    (void)ring;
    switch (SEMIRING) {
    case XISHU_MIN_PLUS:
        return GREATEST;
    case XISHU_MAX_PLUS:
    case XISHU_MAX_TIMES:
    case XISHU_MAX_MIN:
        return LEAST;
    default:
        return 0;
    }
}

INLINE number add(const struct xs_custom *ring, number sum, number term)
{
    (void)ring;
    switch (SEMIRING) {
    case XISHU_PLUS_TIMES:
    case XISHU_PLUS_PAIR:
        return plus(sum, term);
    case XISHU_MIN_PLUS:
        return lesser(sum, term);
    default: /* Between 0 and 1, "or" is max. */
        return greater(sum, term);
    }
}

INLINE number multiply(const struct xs_custom *ring, number x, number y)
{
    switch (SEMIRING) {
    case XISHU_MIN_PLUS:
    case XISHU_MAX_PLUS:
        return extend(x, y, identity(ring));
    case XISHU_MAX_MIN:
        return lesser(x, y);
    case XISHU_OR_AND:
        return (number)((x != 0) & (y != 0));
    case XISHU_PLUS_PAIR:
        return 1;
    default:
        return times(x, y);
    }
}

#endif
