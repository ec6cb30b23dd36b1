/* One layer of an MLP on a few rows that are in the cache. Unlike the dense engine, it needs no
 * packing for each tile of rows, and finishes in registers. */
#ifndef XS_CPU_TABLE_KERNELS_LAYER_H
#define XS_CPU_TABLE_KERNELS_LAYER_H

#include "runtime/cpu.h"
#include "runtime/types.h"
#include "xishu/block_ops.h"

enum { XS_LAYER_TILE_ROWS = 6 };

/* In the sum type. `ld` counts values. */
struct xs_tile_layer {
    int64_t inputs, outputs, ld;
    const void *weights, *bias;
    xishu_activation activation;
};

struct xs_table_layer_kernels {
    /* y = activation(x * weights + bias). `rows` is a multiple of XS_LAYER_TILE_ROWS, and the rows
     * of both x and y are `ld` values apart. */
    void (*apply)(const struct xs_tile_layer *layer, const void *x, void *y, int64_t rows,
                  int64_t ld);
};

extern const struct xs_table_layer_kernels
    *const xs_table_layer_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
