/* The forms that SpMV's planner repacks constant values into.
 *
 * A slice is a vector's worth of rows, which advance together in steps. Each step has one value
 * for each row, and the forms differ in how it finds their elements of x. */
#ifndef XS_FORMATS_ANALYSER_MERGE_H
#define XS_FORMATS_ANALYSER_MERGE_H

#include "formats/analyser/packing.h"
#include "formats/rows.h"

/* Merges neighbouring rows into the steps of XS_PACK_DIAGONALS or XS_PACK_COLUMNS. Each row keeps
 * its order, so unsorted rows and duplicates only cost more steps. */
struct xs_merge {
    const struct xs_rows *a;
    int height, slope;
    int64_t cursor[XS_MAX_SLICE_ROWS], end[XS_MAX_SLICE_ROWS], key[XS_MAX_SLICE_ROWS];
};

/* Row i's next entry would be in a step that starts at this column. */
static inline void xs_merge_look(struct xs_merge *m, int i)
{
    m->key[i] = m->cursor[i] < m->end[i]
                    ? xs_index(m->a->columns, m->cursor[i]) - m->slope * (int64_t)i
                    : INT64_MAX;
}

static inline void xs_merge_start(struct xs_merge *m, const struct xs_rows *a,
                                  enum xs_packing packing, int64_t first_row, int height)
{
    m->a = a;
    m->height = height;
    m->slope = packing == XS_PACK_DIAGONALS;
    for (int i = 0; i < height; i++) {
        m->cursor[i] = xs_index(a->offsets, first_row + i);
        m->end[i] = xs_index(a->offsets, first_row + i + 1);
        xs_merge_look(m, i);
    }
}

/* Returns a bit for each row that takes part in the next step, with its entry at cursor - 1; or 0
 * at the end. `column` receives the first row's. */
static inline unsigned xs_merge_step(struct xs_merge *m, int64_t *column)
{
    int64_t least = INT64_MAX;
    unsigned rows = 0;
    for (int i = 0; i < m->height; i++)
        least = xs_min(least, m->key[i]);
    if (least == INT64_MAX)
        return 0;
    for (int i = 0; i < m->height; i++)
        rows |= (unsigned)(m->key[i] == least) << i;
    for (unsigned left = rows; left; left &= left - 1) {
        m->cursor[__builtin_ctz(left)]++;
        xs_merge_look(m, __builtin_ctz(left));
    }
    *column = least;
    return rows;
}

/* The room that a plan has for values. */
static inline int64_t xs_most_packed_values(int64_t nnz)
{
    return 5 * nnz / 2 + 1024;
}

#endif
