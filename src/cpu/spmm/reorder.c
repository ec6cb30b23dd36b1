/* Greedy: the next row is the one with the largest part of its columns in a modelled cache. */
#include "cpu/spmm/fill.h"

#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

/* The rows that wait their turn, in lists by how much of each is in the modelled cache. */
enum { LEVELS = 16, NONE = -1 };

struct search {
    const struct xs_rows *a;
    struct xs_rows by_column;
    struct node {
        int32_t
            cached; /* Its level, times 2^16, from fetches after `since`; -1 once it is placed. */
        int32_t since;
        int32_t level_step; /* What one entry adds to `cached`. */
    } * nodes;
    int32_t *fetched, *stacks;
    int32_t tops[LEVELS + 1], depths[LEVELS + 1];
    int32_t clock, room, highest;
    int64_t popular; /* A column in more rows than this says little about any, and costs much. */
};

/* A list forgets its oldest rows, whose columns have left the cache. */
enum { STACK_DEPTH = 1024 };

static void push(struct search *s, int32_t level, int32_t row)
{
    s->stacks[level * STACK_DEPTH + (s->tops[level]++ & (STACK_DEPTH - 1))] = row;
    s->depths[level] += s->depths[level] < STACK_DEPTH;
    s->highest = (int32_t)xs_max(s->highest, level);
}

static int32_t pop_best(struct search *s)
{
    for (; s->highest >= 0; s->highest--)
        while (s->depths[s->highest] > 0) {
            s->depths[s->highest]--;
            const int32_t row =
                s->stacks[s->highest * STACK_DEPTH + (--s->tops[s->highest] & (STACK_DEPTH - 1))];
            if (s->nodes[row].cached >= 0)
                return row;
        }
    return NONE;
}

static void place(struct search *s, int32_t row)
{
    const int32_t *offsets = s->by_column.offsets.data, *rows = s->by_column.columns.data;
    s->nodes[row].cached = NONE;
    for (int64_t p = xs_index(s->a->offsets, row), end = xs_index(s->a->offsets, row + 1); p < end;
         p++) {
        const int64_t col = xs_index(s->a->columns, p);
        const bool miss = s->clock - s->fetched[col] >= s->room;
        if (!miss)
            continue;
        s->fetched[col] = ++s->clock;
        if (offsets[col + 1] - offsets[col] > s->popular)
            continue;
        for (int32_t q = offsets[col]; q < offsets[col + 1]; q++) {
            struct node *node = &s->nodes[rows[q]];
            if (node->cached < 0)
                continue;
            if (s->clock - node->since >= s->room)
                *node = (struct node){0, s->clock, node->level_step};
            node->cached += node->level_step;
            push(s, (int32_t)xs_min(node->cached >> 16, LEVELS), rows[q]);
        }
    }
}

/* Returns the part of the reads that missed. The best rows go first, so if a fair share of them
 * do not beat the mark, the rest are not placed. */
static double place_all(struct search *s, double to_beat, int32_t *order)
{
    const struct xs_rows *a = s->a;
    int64_t reads = 0;
    for (int64_t i = 0; i < a->rows; i++)
        s->nodes[i] =
            (struct node){0, 0, (int32_t)((LEVELS << 16) / xs_max(xs_row_length(a, i), 1))};
    for (int32_t placed = 0, unplaced = 0; placed < a->rows; placed++) {
        int32_t row = pop_best(s);
        for (; row == NONE; unplaced++)
            row = s->nodes[unplaced].cached >= 0 ? unplaced : NONE;
        place(s, order[placed] = row);
        reads += xs_row_length(a, row);
        if (placed % 256 == 0 && xs_cancelled())
            break;
        if (4 * reads > a->nnz && s->clock - s->room > (to_beat + 0.1) * (double)reads)
            break;
    }
    return (double)(s->clock - s->room) / (double)xs_max(reads, 1);
}

static xishu_status find_order(const struct xs_rows *a, int64_t l2_rows, double to_beat,
                               double *misses, int32_t *order)
{
    const struct xs_sparse transposed = {.format = XISHU_FORMAT_CSC,
                                         .rows = a->cols,
                                         .cols = a->rows,
                                         .nnz = a->nnz,
                                         .outer = a->offsets,
                                         .inner = a->columns};
    struct search s = {.a = a,
                       .clock = (int32_t)l2_rows,
                       .room = (int32_t)l2_rows,
                       .popular = 8 + 3 * a->nnz / xs_max(2 * a->cols, 1)};
    xishu_status status = xs_rows_of(&transposed, &s.by_column);
    s.nodes = xs_alloc(a->rows, sizeof *s.nodes);
    s.fetched = xs_alloc_zeroed(a->cols, sizeof *s.fetched);
    s.stacks = xs_alloc(LEVELS + 1, STACK_DEPTH * sizeof *s.stacks);
    if (!s.nodes || !s.fetched || !s.stacks)
        status = XISHU_ERROR_MEMORY;

    if (status == XISHU_OK) {
        *misses = place_all(&s, to_beat, order);
        status = xs_cancellation();
    }
    xs_rows_free(&s.by_column);
    xs_free(s.nodes);
    xs_free(s.fetched);
    xs_free(s.stacks);
    return status;
}

xishu_status xs_reorder(const struct xs_rows *a, int64_t l2_rows, double to_beat, double *misses,
                        struct xs_ordered_rows *out)
{
    int32_t *order = xs_alloc(2 * (a->rows + a->nnz) + 1, sizeof *order);
    const xishu_status status =
        order ? find_order(a, l2_rows, to_beat, misses, order) : XISHU_ERROR_MEMORY;
    *out = (struct xs_ordered_rows){0};
    if (status != XISHU_OK || *misses >= to_beat) {
        xs_free(order);
        return status;
    }

    int32_t *offsets = order + a->rows, *columns = offsets + a->rows + 1,
            *source = columns + a->nnz, next = 0;
    for (int64_t i = 0; i < a->rows; i++) {
        offsets[i] = next;
        for (int64_t p = xs_index(a->offsets, order[i]), end = xs_index(a->offsets, order[i] + 1);
             p < end; p++, next++) {
            columns[next] = (int32_t)xs_index(a->columns, p);
            source[next] = (int32_t)xs_source_of(a, p);
        }
    }
    offsets[a->rows] = next;
    *out = (struct xs_ordered_rows){{.rows = a->rows,
                                     .cols = a->cols,
                                     .nnz = a->nnz,
                                     .offsets = {offsets, false, 0},
                                     .columns = {columns, false, 0},
                                     .source = {source, false, 0},
                                     .storage = order},
                                    order};
    return XISHU_OK;
}
