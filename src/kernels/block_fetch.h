/* Prefetches the dense rows of a list, a fixed distance ahead of the kernel that uses them.
 *
 * It takes a group of rows at a time, and goes across them line by line, so that their page walks
 * and memory banks overlap. For 2 KB rows from memory on Zen 3, that made retrieval 1.4 times as
 * fast as prefetching row by row. */
#ifndef XS_KERNELS_BLOCK_FETCH_H
#define XS_KERNELS_BLOCK_FETCH_H

#include "kernels/block_index.h"

enum { XS_MAX_FETCH_GROUP = 32, XS_FETCH_STEP = 4 };

struct xs_fetcher {
    const struct xs_block_row *rows;
    int64_t next, count;
    int64_t row_bytes, lines, group_size;
    int64_t member, line; /* Where the next step starts. */
    int64_t owed;         /* The bytes used and not yet made up for, times `lines`. */
    uintptr_t group[XS_MAX_FETCH_GROUP];
};

INLINE void xs_fetch_next_group(struct xs_fetcher *f)
{
    int64_t found = 0, next = f->next;
    for (; found < f->group_size && next < f->count; next++) {
        __builtin_prefetch(f->rows[next].values); /* All that a scattered row gets. */
        f->group[found] = (uintptr_t)f->rows[next].values;
        found += f->rows[next].count == XS_DENSE_ROW;
    }
    f->next = next;
    f->line = 0;
    if (found == 0)
        f->lines = f->owed = 0;
    for (; found > 0 && found < f->group_size; found++)
        f->group[found] = f->group[0];
}

/* The kernel has used `bytes` more of the dense rows. `f` may be NULL. */
INLINE void xs_fetch(struct xs_fetcher *f, int64_t bytes)
{
    if (!f)
        return;
    for (f->owed += bytes * f->lines; f->owed > 0;) {
        const int64_t offset = xs_min(f->line * XS_CACHE_LINE, f->row_bytes - 1);
        UNROLL
        for (int i = 0; i < XS_FETCH_STEP; i++)
            __builtin_prefetch((void *)(f->group[f->member + i] + (uintptr_t)offset));
        f->owed -= XS_FETCH_STEP * f->row_bytes;
        f->member += XS_FETCH_STEP;
        if (f->member == f->group_size) {
            f->member = 0;
            if (UNLIKELY(++f->line == f->lines))
                xs_fetch_next_group(f);
        }
    }
}

/* Starts on rows of t->width values, and returns `f`. Longer rows than it is made for get NULL:
 * they are streams that the processor follows by itself. */
static inline struct xs_fetcher *xs_start_fetcher(struct xs_fetcher *f,
                                                  const struct xs_block_view *t,
                                                  const struct xs_block_row *rows, int64_t count)
{
    enum { GROUP_BYTES = 16384 };
    const int64_t bytes = t->width * t->value_size;
    if (bytes == 0 || bytes > 2 * (int64_t)GROUP_BYTES)
        return NULL;
    const bool aligned = ((int64_t)(uintptr_t)t->dense | t->row_pitch) % XS_CACHE_LINE == 0;
    *f = (struct xs_fetcher){.rows = rows,
                             .count = count,
                             .row_bytes = bytes,
                             .lines = xs_ceil_div(bytes, XS_CACHE_LINE) + !aligned,
                             .group_size =
                                 xs_min(xs_round_up(xs_ceil_div(GROUP_BYTES, bytes), XS_FETCH_STEP),
                                        XS_MAX_FETCH_GROUP)};
    xs_fetch_next_group(f);
    xs_fetch(f, f->group_size * bytes * 5 / 4);
    return f;
}

#endif
