/* Activations, and their derivatives, over rows of a sum type. */
#ifndef XS_KERNELS_BLOCK_ACTIVATION_H
#define XS_KERNELS_BLOCK_ACTIVATION_H

#include "kernels/gemm_operand.h"
#include "runtime/cpu.h"

struct xs_block_activation_kernels {
    /* z = activation(z) */
    void (*activate)(void *z, int64_t count, enum xs_activation activation);

    /* gradient *= activation'(z), for ReLU or GELU. */
    void (*pass_back)(const void *z, void *gradient, int64_t count, enum xs_activation activation);
};

extern const struct xs_block_activation_kernels
    *const xs_block_activation_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
