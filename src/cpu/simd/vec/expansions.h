#ifndef XS_CPU_SIMD_VEC_EXPANSIONS_H
#define XS_CPU_SIMD_VEC_EXPANSIONS_H

#include <stdint.h>

/* For each mask and each of its bits: how many lower bits are set, or -1 if this one is not. */
extern const int8_t xs_expansions[256][8];

#endif
