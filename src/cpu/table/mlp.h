/* Bags, and then several layers, a tile of bags at a time. What lies between the layers is only
 * ever in two small buffers of each worker's. */
#ifndef XS_CPU_TABLE_MLP_H
#define XS_CPU_TABLE_MLP_H

#include "cpu/table/kernels/layer.h"
#include "cpu/table/pool.h"

struct xs_mlp {
    const struct xs_pooling *pooling;
    xishu_dense out;      /* With contiguous rows. */
    bool only_dense_rows; /* Each bag is one row, and the results of the others are not stored. */

    /* Set by xs_prepare_mlp. */
    const struct xs_table_layer_kernels *kernels;
    struct xs_tile_layer *layers;
    int64_t layer_count, tile_rows, ld;
    struct xs_worker_rows tiles;
};

/* All that can fail. */
xishu_status xs_prepare_mlp(struct xs_table_call *call, const xishu_block_layer *layers,
                            int64_t count, struct xs_mlp *mlp);
void xs_run_mlp(struct xs_mlp *mlp);

#endif
