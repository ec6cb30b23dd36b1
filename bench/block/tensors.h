/* The generated fp32 tensors of the CSR-Block suite. */
#ifndef BENCH_BLOCK_TENSORS_H
#define BENCH_BLOCK_TENSORS_H

#include "xishu.h"

/* The ids, batch * rows + row, of 1% of the rows: clusters of 1 to 1000, of which a size s has a
 * probability in proportion to about 1 / s^2. They come in a random order. */
struct clusters {
    xishu_block_shape shape;
    int64_t *ids, count;
    uint8_t *is_set; /* For each id. */
};

struct clusters draw_clusters(xishu_block_shape shape);
void free_clusters(struct clusters c);

/* Never 0. */
float value_at(int64_t id, int64_t column);

/* Adds the rows in chunks, so that no array holds them all. */
xishu_block_tensor build_from_rows(const struct clusters *c);
xishu_block_tensor compress_dense(xishu_block_shape shape, const float *dense);
void free_tensor(xishu_block_tensor t);

/* `count` (batch, row) pairs, each of which is a set row with a probability of one half. */
int64_t *draw_queries(const struct clusters *c, int64_t count);

#endif
