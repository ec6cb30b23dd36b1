/* Prefetches the dense rows of a list, a fixed distance ahead of the kernel that uses them.
 *
 * It takes a group of rows at a time, and goes across them line by line, so that their page walks
 * and memory banks overlap. For 2 KB rows from memory on Zen 3, that made retrieval 1.4 times as
 * fast as prefetching row by row. */
#ifndef XS_CPU_TABLE_KERNELS_FETCH_H
#define XS_CPU_TABLE_KERNELS_FETCH_H

#include "formats/table/index.h"

enum { XS_MAX_FETCH_GROUP = 32, XS_FETCH_STEP = 4 };

struct xs_fetcher {
    const struct xs_table_row *rows;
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

/* How many rows to take at a time, or 0 for long rows: the processor follows those by itself. */
static inline int64_t xs_fetch_group_size(int64_t row_bytes)
{
    enum { GROUP_BYTES = 16384 };
    if (row_bytes == 0 || row_bytes > 2 * (int64_t)GROUP_BYTES)
        return 0;
    return xs_min(xs_round_up(xs_ceil_div(GROUP_BYTES, row_bytes), XS_FETCH_STEP),
                  XS_MAX_FETCH_GROUP);
}

/* Starts on rows of t->width values. Returns `f`, or NULL if they need no prefetching. */
static inline struct xs_fetcher *xs_start_fetcher(struct xs_fetcher *f,
                                                  const struct xs_table_view *t,
                                                  const struct xs_table_row *rows, int64_t count)
{
    const int64_t bytes = xs_dense_row_bytes(t), group_size = xs_fetch_group_size(bytes);
    if (group_size == 0)
        return NULL;
    const bool aligned = ((int64_t)(uintptr_t)t->dense | t->row_pitch) % XS_CACHE_LINE == 0;
    *f = (struct xs_fetcher){.rows = rows,
                             .count = count,
                             .row_bytes = bytes,
                             .lines = xs_ceil_div(bytes, XS_CACHE_LINE) + !aligned,
                             .group_size = group_size};
    xs_fetch_next_group(f);
    xs_fetch(f, f->group_size * bytes * 5 / 4);
    return f;
}

/* For a kernel that itself goes across a group of rows, and so needs no pacing: as it reads each
 * row, it prefetches the same part of a later one. Bags are 1.2 times as fast so on Zen 3. */
struct xs_lookahead {
    const struct xs_table_row *next, *end;
    int64_t group_size;
};

/* The next dense row to prefetch, or `otherwise` once there is none. */
INLINE const void *xs_look_ahead(struct xs_lookahead *ahead, const void *otherwise)
{
    while (ahead->next < ahead->end) {
        const struct xs_table_row row = *ahead->next++;
        if (row.count == XS_DENSE_ROW)
            return row.values;
        __builtin_prefetch(row.values);
    }
    return otherwise;
}

/* Returns `ahead`, or NULL if the rows need no prefetching. */
static inline struct xs_lookahead *xs_start_lookahead(struct xs_lookahead *ahead,
                                                      const struct xs_table_view *t,
                                                      const struct xs_table_row *rows,
                                                      int64_t count)
{
    enum { MOST_AHEAD = 16 }; /* 32 is a tenth slower in bench/python_table.py, on Ice Lake. */
    *ahead = (struct xs_lookahead){rows, rows + count,
                                   xs_min(xs_fetch_group_size(xs_dense_row_bytes(t)), MOST_AHEAD)};
    for (int64_t i = 0; i < ahead->group_size; i++)
        __builtin_prefetch(xs_look_ahead(ahead, rows));
    return ahead->group_size ? ahead : NULL;
}

#endif
