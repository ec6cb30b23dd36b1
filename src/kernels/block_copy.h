/* Moves values in and out of a CSR-Block tensor, bit for bit. */
#ifndef XS_KERNELS_BLOCK_COPY_H
#define XS_KERNELS_BLOCK_COPY_H

#include "kernels/block_index.h"
#include "runtime/types.h"

struct xs_block_copy_kernels {
    /* counts[i] = the elements of row i that are neither 0 nor -0. `ld` counts values. */
    void (*count_nonzeros)(const void *values, int64_t ld, int64_t rows, int64_t width,
                           int32_t *counts);

    /* Stores the first `count` non-zeros of a full row as scattered values, from `position` on. */
    void (*scatter)(const struct xs_block_view *t, const void *row, int64_t count,
                    int64_t position);

    /* Writes each of `rows` in full. With `streaming`, it passes the caches by where it can. */
    void (*expand)(const struct xs_block_view *t, const struct xs_block_row *rows, int64_t count,
                   void *out, int64_t ld, bool streaming);

    /* out = the elements of `full` in the columns that a scattered row has. */
    void (*pick)(const struct xs_block_view *t, struct xs_block_row row, const void *full,
                 void *out);
};

extern const struct xs_block_copy_kernels *const xs_block_copy_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
