/* Activations, and their derivatives, over rows of a sum type. */
#ifndef XS_CPU_TABLE_KERNELS_ACTIVATION_H
#define XS_CPU_TABLE_KERNELS_ACTIVATION_H

#include "cpu/gemm/kernels/operand.h"
#include "runtime/cpu.h"

struct xs_table_activation_kernels {
    /* z = activation(z) */
    void (*activate)(void *z, int64_t count, enum xs_activation activation);

    /* gradient *= activation'(z), for ReLU or GELU. */
    void (*pass_back)(const void *z, void *gradient, int64_t count, enum xs_activation activation);
};

extern const struct xs_table_activation_kernels
    *const xs_table_activation_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
