/* What the kernels that walk a matrix row by row are given. */
#ifndef XS_CPU_COMMON_KERNELS_ROW_RANGE_H
#define XS_CPU_COMMON_KERNELS_ROW_RANGE_H

#include "formats/indices.h"
#include "xishu/stack.h"

/* Rows [lo, hi) of a pattern. */
struct xs_row_range {
    int64_t lo, hi;
    struct xs_indices offsets, columns;
    struct xs_indices source; /* Each entry's position among the values. No data: its own. */
    int prefetch;             /* How many entries ahead to ask for rows; 0 for not at all. */
};

INLINE int64_t xs_position_of(struct xs_indices source, int64_t entry)
{
    return source.data ? xs_stored_index(source, entry) : entry;
}

/* Where a row of a head starts. Staging has made it contiguous. */
INLINE int64_t xs_row_offset(xishu_stack s, int64_t row, int64_t head)
{
    return row * s.first.row_stride + head * s.stride;
}

/* The entries before this one have another to prefetch for, within the range. */
INLINE int64_t xs_prefetch_end(const struct xs_row_range *a)
{
    return a->prefetch ? xs_index(a->offsets, a->hi) - a->prefetch : 0;
}

INLINE void xs_prefetch_bytes(const void *start, int64_t bytes)
{
    const int64_t line = XS_CACHE_LINE;
    int64_t done = 0;
    for (; bytes - done >= 4 * line; done += 4 * line) {
        UNROLL
        for (int64_t l = 0; l < 4; l++)
            __builtin_prefetch((const char *)start + done + l * line);
    }
    for (; done < bytes; done += line)
        __builtin_prefetch((const char *)start + done);
}

#endif
