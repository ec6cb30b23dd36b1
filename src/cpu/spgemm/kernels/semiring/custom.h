/* A user's semiring, over values that are PARTS of NUMBER: only their size and alignment matter. */
#ifndef XS_CPU_SPGEMM_KERNELS_SEMIRING_CUSTOM_H
#define XS_CPU_SPGEMM_KERNELS_SEMIRING_CUSTOM_H

#include <string.h>

#include "cpu/spgemm/kernels/semiring.h"

typedef struct __attribute__((may_alias)) {
    NUMBER parts[PARTS];
} number;

INLINE number identity(const struct xs_custom *ring)
{
    number x;
    memcpy(&x, &ring->identity, sizeof x);
    return x;
}

INLINE number add(const struct xs_custom *ring, number sum, number term)
{
    number out;
    ring->add(&out, &sum, &term);
    return out;
}

INLINE number multiply(const struct xs_custom *ring, number x, number y)
{
    number out;
    ring->multiply(&out, ring->swapped ? &y : &x, ring->swapped ? &x : &y);
    return out;
}

#endif
