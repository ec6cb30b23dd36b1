/* Puts rows that share columns together, by propagating labels. Each column starts with its own.
 * Rows and columns then take turns to adopt the commonest label among their entries, and rows with
 * one label make a cluster. A turn reads only the other side's labels, so threads change nothing.
 *
 * A hub's vote only breaks ties, or its label would swallow a graph with uneven degrees. Its row of
 * B stays in the cache under any order. */
#include <stdatomic.h>
#include <string.h>

#include "cpu/common/cutter.h"
#include "cpu/spmm/fill.h"
#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

enum {
    FIRST_ROUNDS = 2, /* After which there must be something to show. */
    ROUNDS = 4,
    MOST_VOTES = 32, /* A longer line is sampled. */
    HUB_LENGTHS = 8, /* A hub is this many times as long as the mean line. */
    BALLOT_BITS = 9,
    VOTES_AHEAD = 24,
    RANGE_WORK = 1 << 15,
    NONE = -1,
};

struct search {
    const struct xs_rows *a;
    struct xs_rows by_column; /* `a` itself, if that is symmetric. */
    int threads;
    int32_t *row_labels, *column_labels; /* A hub's has the sign bit set. */
    int32_t *order;
    int32_t *first, *next; /* Each cluster's rows, as a list. */
    int32_t *pull;         /* How strongly the clusters that are placed draw each other one. */
};

/* ---- Labels ---- */

struct turn {
    const struct xs_rows *lines;
    const int32_t *theirs;
    int32_t *own;
};

/* Decides ties. It is one to one, and owes nothing to the order of the columns. */
static uint32_t rank_of(int32_t label)
{
    const uint32_t mixed = (uint32_t)label * 0x9E3779B1U;
    return (mixed ^ mixed >> 15) * 0x85EBCA6BU;
}

static int32_t label_of(int32_t marked)
{
    return marked & INT32_MAX;
}

static int32_t mark_if_hub(int32_t label, const struct xs_rows *lines, int64_t length)
{
    return length * lines->rows > HUB_LENGTHS * lines->nnz ? label | INT32_MIN : label;
}

INLINE void vote_as(const struct turn *t, int64_t lo, int64_t hi, struct xs_indices indices)
{
    const struct xs_rows lines = *t->lines;
    const int32_t *theirs = t->theirs;
    /* Labels that share a box add up, which is rare and only makes a cluster a little worse. */
    uint8_t boxes[1 << BALLOT_BITS] = {0};
    uint16_t used[MOST_VOTES];
    for (int64_t i = lo; i < hi; i++) {
        const int64_t end = xs_index(lines.offsets, i + 1), length = xs_row_length(&lines, i);
        const int64_t step = length > MOST_VOTES ? xs_ceil_div(length, MOST_VOTES) : 1;
        uint64_t best = 0;
        int32_t winner = 0, votes = 0;
        for (int64_t p = end - length; p < end; p += step) {
            __builtin_prefetch(theirs + xs_index(indices, xs_min(p + VOTES_AHEAD, lines.nnz - 1)));
            const int32_t marked = theirs[xs_index(indices, p)], label = label_of(marked);
            const uint32_t rank = rank_of(label), box = rank % (1 << BALLOT_BITS);
            boxes[box] += marked >= 0;
            const uint64_t score = (uint64_t)boxes[box] << 32 | rank;
            used[votes++] = (uint16_t)box;
            winner = score > best ? label : winner;
            best = score > best ? score : best;
        }
        while (votes > 0)
            boxes[used[--votes]] = 0;
        t->own[i] = mark_if_hub(winner, &lines, length);
    }
}

static void vote(void *context, int64_t index, int worker)
{
    const struct turn *t = context;
    const struct xs_indices indices = t->lines->columns;
    const int64_t lo = xs_range_start(t->lines, index * RANGE_WORK),
                  hi = xs_range_start(t->lines, (index + 1) * RANGE_WORK);
    (void)worker;
    if (!indices.wide && !indices.base)
        vote_as(t, lo, hi, (struct xs_indices){indices.data, false, 0});
    else
        vote_as(t, lo, hi, indices);
}

static xishu_status for_ranges_of(const struct xs_rows *a, int threads, xs_task *task,
                                  void *context)
{
    return xs_cancellable_for(threads, xs_ceil_div(xs_work_of(a->rows, a->nnz), RANGE_WORK), task,
                              context);
}

static xishu_status take_turn(const struct search *s, bool of_rows)
{
    struct turn turn = of_rows ? (struct turn){s->a, s->column_labels, s->row_labels}
                               : (struct turn){&s->by_column, s->row_labels, s->column_labels};
    return for_ranges_of(turn.lines, s->threads, vote, &turn);
}

/* ---- The columns ---- */

struct checksum {
    const struct xs_rows *a;
    _Atomic uint64_t total; /* Over the entries, of terms that their mirror images cancel. */
};

static void add_to_checksum(void *context, int64_t index, int worker)
{
    struct checksum *c = context;
    const struct xs_rows a = *c->a;
    const int64_t hi = xs_range_start(&a, (index + 1) * RANGE_WORK);
    uint64_t total = 0;
    (void)worker;
    for (int64_t i = xs_range_start(&a, index * RANGE_WORK); i < hi; i++) {
        uint64_t columns = 0, ranks = 0;
        for (int64_t p = xs_index(a.offsets, i), end = xs_index(a.offsets, i + 1); p < end; p++) {
            columns += (uint64_t)xs_index(a.columns, p);
            ranks += rank_of((int32_t)xs_index(a.columns, p));
        }
        total += columns * rank_of((int32_t)i) - ranks * (uint64_t)i;
    }
    c->total += total;
}

/* Transposing costs as much as all the turns, and an undirected graph does without. To take another
 * for one would only give a worse order. */
static xishu_status find_columns(struct search *s)
{
    const struct xs_rows *a = s->a;
    struct checksum asymmetry = {a, a->rows != a->cols};
    if (a->rows == a->cols)
        XS_TRY(for_ranges_of(a, s->threads, add_to_checksum, &asymmetry));
    if (asymmetry.total == 0) {
        s->by_column = (struct xs_rows){.rows = a->rows,
                                        .cols = a->cols,
                                        .nnz = a->nnz,
                                        .offsets = a->offsets,
                                        .columns = a->columns};
        return XISHU_OK;
    }
    const struct xs_sparse transposed = {.format = XISHU_FORMAT_CSC,
                                         .rows = a->cols,
                                         .cols = a->rows,
                                         .nnz = a->nnz,
                                         .outer = a->offsets,
                                         .inner = a->columns};
    return xs_rows_on_threads(&transposed, s->threads, &s->by_column);
}

/* ---- Clusters ---- */

/* Places a cluster's rows, and returns the waiting cluster that they draw most, if any. */
static int32_t place_cluster(const struct search *s, int32_t label, int32_t *placed)
{
    const struct xs_rows *a = s->a;
    const int32_t lo = *placed;
    int32_t best = NONE;
    for (int32_t row = s->first[label]; row != NONE; row = s->next[row])
        s->order[(*placed)++] = row;
    s->first[label] = NONE;

    for (int64_t i = xs_max(lo, *placed - 2 * MOST_VOTES); i < *placed; i++) {
        const int64_t start = xs_index(a->offsets, s->order[i]);
        for (int64_t p = start; p < start + xs_min(xs_row_length(a, s->order[i]), MOST_VOTES);
             p++) {
            const int32_t other = s->column_labels[xs_index(a->columns, p)];
            if (other < 0 || other == label || s->first[other] == NONE)
                continue;
            s->pull[other]++;
            best = best == NONE || s->pull[other] > s->pull[best] ? other : best;
        }
    }
    return best;
}

/* Lists the rows cluster by cluster, going on to a neighbouring one where it can. It stops once it
 * has `wanted` rows, and returns how many. */
static int32_t order_rows(const struct search *s, int64_t wanted)
{
    const struct xs_rows *a = s->a;
    int32_t placed = 0;
    memset(s->first, NONE, (size_t)a->cols * sizeof *s->first);
    memset(s->pull, 0, (size_t)a->cols * sizeof *s->pull);
    for (int32_t row = (int32_t)a->rows - 1; row >= 0; row--) {
        s->next[row] = s->first[label_of(s->row_labels[row])];
        s->first[label_of(s->row_labels[row])] = row;
    }
    for (int32_t row = 0; row < a->rows && placed < wanted; row++)
        for (int32_t label = label_of(s->row_labels[row]);
             label != NONE && s->first[label] != NONE && placed < wanted;)
            label = place_cluster(s, label, &placed);
    return placed;
}

/* ---- The rows in their new order ---- */

struct copy {
    const struct xs_rows *from;
    const int32_t *order;
    struct xs_rows to;
};

static void copy_rows(void *context, int64_t index, int worker)
{
    enum { ROWS_AHEAD = 8 };
    const struct copy *c = context;
    const struct xs_rows from = *c->from;
    const int64_t hi = xs_range_start(&c->to, (index + 1) * RANGE_WORK);
    const int32_t *offsets = c->to.offsets.data;
    int32_t *columns = (int32_t *)c->to.columns.data, *source = (int32_t *)c->to.source.data;
    (void)worker;
    for (int64_t i = xs_range_start(&c->to, index * RANGE_WORK); i < hi; i++) {
        const int64_t later = xs_index(from.offsets, c->order[xs_min(i + ROWS_AHEAD, hi - 1)]);
        const int64_t shift = xs_index(from.offsets, c->order[i]) - offsets[i];
        __builtin_prefetch(xs_indices_from(from.columns, later).data);
        for (int64_t p = offsets[i]; p < offsets[i + 1]; p++) {
            columns[p] = (int32_t)xs_index(from.columns, p + shift);
            source[p] = (int32_t)xs_source_of(&from, p + shift);
        }
    }
}

/* The first `rows` in the order, which is copied too. */
static xishu_status copy_in_order(const struct search *s, int64_t rows, struct xs_ordered_rows *out)
{
    int64_t nnz = 0;
    for (int64_t i = 0; i < rows; i++)
        nnz += xs_row_length(s->a, s->order[i]);
    int32_t *order = xs_alloc(2 * (rows + nnz) + 1, sizeof *order);
    if (!order)
        return XISHU_ERROR_MEMORY;

    int32_t *offsets = order + rows, *columns = offsets + rows + 1;
    offsets[0] = 0;
    for (int64_t i = 0; i < rows; i++) {
        order[i] = s->order[i];
        offsets[i + 1] = offsets[i] + (int32_t)xs_row_length(s->a, order[i]);
    }
    *out = (struct xs_ordered_rows){{.rows = rows,
                                     .cols = s->a->cols,
                                     .nnz = nnz,
                                     .offsets = {offsets, false, 0},
                                     .columns = {columns, false, 0},
                                     .source = {columns + nnz, false, 0},
                                     .storage = order},
                                    .original = order};
    return for_ranges_of(&out->rows, s->threads, copy_rows, &(struct copy){s->a, order, out->rows});
}

/* ---- The search ---- */

/* Leaves at least `wanted` rows in `out`, in the order that the labels now give. */
static xishu_status try_order(const struct search *s, int64_t wanted, struct xs_cache_room room,
                              double *misses, struct xs_ordered_rows *out)
{
    struct xs_traits traits;
    xs_rows_free(&out->rows);
    XS_TRY(copy_in_order(s, order_rows(s, wanted), out));
    XS_TRY(xs_measure(&out->rows, room, &traits));
    *misses = traits.l2_misses;
    return XISHU_OK;
}

static xishu_status seek_order(struct search *s, const struct xs_reordering_goal *goal,
                               double *misses, struct xs_ordered_rows *out)
{
    const struct xs_rows *a = s->a;
    XS_TRY(find_columns(s));
    for (int32_t j = 0; j < a->cols; j++)
        s->column_labels[j] = mark_if_hub(j, &s->by_column, xs_row_length(&s->by_column, j));
    XS_TRY(take_turn(s, true));

    for (int round = 1; round <= ROUNDS; round++) {
        XS_TRY(take_turn(s, false));
        XS_TRY(take_turn(s, true));
        if (round != FIRST_ROUNDS)
            continue;
        XS_TRY(try_order(s, xs_max(a->rows / 16, 4 * goal->room.l2), goal->room, misses, out));
        if (*misses >= goal->to_go_on)
            return XISHU_OK;
    }
    xs_rows_free(&s->by_column);
    return try_order(s, a->rows, goal->room, misses, out);
}

xishu_status xs_reorder(const struct xs_rows *a, const struct xs_reordering_goal *goal, int threads,
                        double *misses, struct xs_ordered_rows *out)
{
    struct search s = {.a = a, .threads = xs_threads_for(threads, (double)a->nnz)};
    int32_t *words = xs_alloc(3 * (a->rows + a->cols), sizeof *words);
    *out = (struct xs_ordered_rows){0};
    if (!words)
        return XISHU_ERROR_MEMORY;
    s.row_labels = words;
    s.order = s.row_labels + a->rows;
    s.next = s.order + a->rows;
    s.column_labels = s.next + a->rows;
    s.first = s.column_labels + a->cols;
    s.pull = s.first + a->cols;

    const xishu_status status = seek_order(&s, goal, misses, out);
    if (status != XISHU_OK || *misses >= goal->to_beat) {
        xs_rows_free(&out->rows);
        out->original = NULL;
    }
    xs_rows_free(&s.by_column);
    xs_free(words);
    return status;
}
