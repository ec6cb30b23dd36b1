/* What the kernels that walk a matrix row by row are given. */
#ifndef XS_KERNELS_ROW_RANGE_H
#define XS_KERNELS_ROW_RANGE_H

#include "kernels/indices.h"

/* Rows [lo, hi) of a pattern. */
struct xs_row_range {
    int64_t lo, hi;
    struct xs_indices offsets, columns;
    struct xs_indices source; /* Each entry's position among the values. No data: its own. */
};

INLINE int64_t xs_position_of(struct xs_indices source, int64_t entry)
{
    return source.data ? xs_stored_index(source, entry) : entry;
}

/* Row i of head h is contiguous, and starts at data[i * row_stride + h * head_stride]. */
struct xs_features {
    void *data;
    int64_t row_stride, head_stride;
};

INLINE int64_t xs_feature_offset(struct xs_features f, int64_t row, int64_t head)
{
    return row * f.row_stride + head * f.head_stride;
}

#endif
