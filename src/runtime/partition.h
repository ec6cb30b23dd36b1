/* How workers share a dense product: the CPU's threads, or a device's work-groups.
 *
 * The output is a grid of tiles, and each tile takes `steps` iterations along k. Numbering all the
 * iterations, tile after tile, makes every schedule a list of ranges, called shares. A share that
 * holds only part of a tile leaves its sums in a slot, and slots are added up in the order of k.
 * Each back end chooses the grid and the schedule by its own costs. */
#ifndef XS_RUNTIME_PARTITION_H
#define XS_RUNTIME_PARTITION_H

#include "runtime/compiler.h"
#include "xishu/gemm.h"

struct xs_tile {
    int64_t i, j, rows, cols;
};

struct xs_partition {
    int64_t m, n, k;
    int64_t row_unit, col_unit; /* Tiles are cut as evenly as whole units allow. */
    int64_t step, steps;        /* Values of k in an iteration, and a tile's iterations. */
    bool even;                  /* All iterations cost the same, however ragged their tiles. */
    int64_t grid_rows, grid_cols;

    xishu_schedule kind; /* Never automatic. */
    int64_t splits;      /* For split-K, the shares of one tile. */
    int64_t shares;
    int64_t wave; /* Shares that run together, and hold whole tiles between them. */
    int64_t slots_per_share;
};

static inline int64_t xs_tiles_of(const struct xs_partition *p)
{
    return p->grid_rows * p->grid_cols;
}

/* Each of these sets `kind` and what follows it. */
void xs_share_sliced_k(struct xs_partition *p);
void xs_share_split_k(struct xs_partition *p, int64_t workers);
void xs_share_stream_k(struct xs_partition *p, int64_t workers);

struct xs_tile xs_tile_of(const struct xs_partition *p, int64_t tile);

/* The first iteration of a share, which is also where the one before it ends. */
int64_t xs_share_start(const struct xs_partition *p, int64_t share);

/* All the arithmetic is 1. This is the sum over the waves of the busiest worker's, if each takes an
 * equal run of a wave's shares. */
double xs_longest_path(const struct xs_partition *p, int64_t workers);

#endif
