#include "cpu/sddmm/lists.h"

#include <string.h>

#include "cpu/common/cutter.h"
#include "cpu/common/locality.h"
#include "runtime/threads/cancel.h"

enum {
    LEAST_WORK = 512,
    MOST_WORK = 8192,
    PASSING_WORK = 2048, /* Of a list that is made on the way. */
    SPARE =
        2 * XS_QUAD, /* A chunk's start moves back to a whole quad, and its singles are padded. */
    BUCKETS = 1024,
};

struct chunk {
    int64_t row_lo, entry_lo;
    int32_t quads, singles;
    int64_t at; /* Its place behind the chunks, in singles. */
};

/* Behind the chunks is room for a single for every entry, and for each chunk's padding. A chunk's
 * singles come first, and its quads follow them. Once all are written, the gaps are closed. */
struct xs_sddmm_lists {
    int64_t count, used;
    int prefetch;
    struct chunk chunks[];
};

struct place {
    int64_t row, entry;
};

struct listing {
    const struct xs_rows *a;
    int64_t window_rows; /* 0 for no windows. */
    int prefetch;
    int64_t work; /* Of a chunk. */
    struct xs_sddmm_lists *lists;
    xs_list_task *task;
    const void *context;
};

int64_t xs_sddmm_lists_bytes(int64_t rows, int64_t nnz)
{
    const int64_t chunks = xs_ceil_div(xs_work_of(rows, nnz), LEAST_WORK);
    return (int64_t)(sizeof(struct xs_sddmm_lists) + chunks * sizeof(struct chunk) +
                     (nnz + chunks * XS_QUAD) * sizeof(struct xs_single));
}

static struct xs_single *singles_at(const struct xs_sddmm_lists *lists, int64_t at)
{
    return (struct xs_single *)&lists->chunks[lists->count] + at;
}

int64_t xs_sddmm_lists_used(const struct xs_sddmm_lists *lists)
{
    return (const char *)singles_at(lists, lists->used) - (const char *)lists;
}

/* ---- Listing a chunk ---- */

static struct place place_at_work(const struct xs_rows *a, int64_t work)
{
    const int64_t row = xs_range_start(a, work), first = xs_index(a->offsets, row);
    if (row == a->rows)
        return (struct place){row, first};
    const int64_t done = (work - xs_work_of(row, first)) / XS_QUAD * XS_QUAD;
    return (struct place){row, first + xs_min(done, xs_row_length(a, row))};
}

INLINE bool are_neighbours(struct xs_indices source, int64_t p)
{
    for (int q = 1; source.data && q < XS_QUAD; q++)
        if (xs_stored_index(source, p + q) != xs_stored_index(source, p) + q)
            return false;
    return true;
}

/* For a pattern that is read in place; `wide` is a constant. Each row writes three singles and
 * keeps those that it has, as a branch on their number could not be foreseen. Returns the place
 * that is left, short of the end so that nothing past it is read. */
INLINE struct place list_quickly(const struct xs_rows *a, bool wide, struct place lo,
                                 int64_t entries, struct chunk *chunk, struct xs_quad *quads,
                                 struct xs_single *singles)
{
    const struct xs_indices offsets = a->offsets;
    const struct xs_indices columns = {xs_indices_from(a->columns, lo.entry).data, wide,
                                       a->columns.base};
    struct xs_quad *quad = quads;
    struct xs_single *single = singles;
    uint32_t row = 0, p = 0;
    for (int64_t end; (end = xs_index(offsets, lo.row + row + 1) - lo.entry) + XS_QUAD <= entries;
         row++) {
        for (; p + XS_QUAD <= end; p += XS_QUAD, quad++) {
            uint32_t col[XS_QUAD];
            for (int64_t q = 0; q < XS_QUAD; q++)
                col[q] = (uint32_t)xs_index(columns, p + q);
            quad->row = row;
            quad->position = p;
            memcpy(quad->col, col, sizeof col);
        }
        UNROLL
        for (uint32_t s = 0; s < XS_QUAD - 1; s++)
            single[s] = (struct xs_single){row, p + s, (uint32_t)xs_index(columns, p + s)};
        single += end - p;
        p = (uint32_t)end;
    }
    chunk->quads = (int32_t)(quad - quads);
    chunk->singles = (int32_t)(single - singles);
    return (struct place){row, p};
}

/* Lists the entries from `lo` to `hi`. */
static struct chunk list_chunk(const struct xs_rows *a, struct place lo, struct place hi,
                               struct xs_quad *quads, struct xs_single *singles)
{
    const struct xs_indices columns = xs_indices_from(a->columns, lo.entry);
    const struct xs_indices source = xs_indices_from(a->source, a->source.data ? lo.entry : 0);
    const int64_t entries = hi.entry - lo.entry;
    struct chunk chunk = {lo.row, lo.entry, 0, 0, 0};
    struct place done = {0, 0};
    if (entries > 0 && !source.data)
        done = columns.wide ? list_quickly(a, true, lo, entries, &chunk, quads, singles)
                            : list_quickly(a, false, lo, entries, &chunk, quads, singles);

    for (int64_t p = done.entry; p < entries; done.row++) {
        const int64_t end = xs_min(xs_index(a->offsets, lo.row + done.row + 1) - lo.entry, entries);
        while (p < end) {
            const uint32_t row = (uint32_t)done.row, position = (uint32_t)xs_position_of(source, p);
            if (p + XS_QUAD <= end && are_neighbours(source, p)) {
                struct xs_quad *quad = &quads[chunk.quads++];
                quad->row = row;
                quad->position = position;
                UNROLL
                for (int q = 0; q < XS_QUAD; q++)
                    quad->col[q] = (uint32_t)xs_index(columns, p++);
            } else {
                singles[chunk.singles++] =
                    (struct xs_single){row, position, (uint32_t)xs_index(columns, p++)};
            }
        }
    }
    for (; chunk.singles % XS_QUAD; chunk.singles++)
        singles[chunk.singles] = singles[chunk.singles - 1];
    return chunk;
}

/* ---- Windows ---- */

/* One pass of a counting sort, which is near enough. */
static void order_by_column(const struct xs_quad *from, int64_t count, struct xs_quad *to)
{
    uint32_t least = UINT32_MAX, most = 0;
    uint16_t next[BUCKETS + 1] = {0};
    int shift = 0;
    for (int64_t i = 0; i < count; i++) {
        least = from[i].col[1] < least ? from[i].col[1] : least;
        most = from[i].col[1] > most ? from[i].col[1] : most;
    }
    while ((most - least) >> shift >= BUCKETS)
        shift++;
    for (int64_t i = 0; i < count; i++)
        next[((from[i].col[1] - least) >> shift) + 1]++;
    for (uint32_t bucket = 1; bucket <= (most - least) >> shift; bucket++)
        next[bucket] += next[bucket - 1];
    for (int64_t i = 0; i < count; i++)
        to[next[(from[i].col[1] - least) >> shift]++] = from[i];
}

/* A window of rows keeps its part of x close by while it sweeps once through y. */
static void order_in_windows(const struct xs_quad *from, int64_t count, int64_t window_rows,
                             struct xs_quad *to)
{
    for (int64_t lo = 0, hi = 0; lo < count; lo = hi) {
        while (hi < count && from[hi].row - from[lo].row < window_rows)
            hi++;
        order_by_column(from + lo, hi - lo, to + lo);
    }
}

/* ---- Planning ---- */

static xishu_status choose_order(struct listing *l, int64_t row_bytes)
{
    const struct xs_rows *a = l->a;
    struct xs_traits traits;
    XS_TRY(xs_measure(a, xs_room_for_rows(row_bytes), &traits));

    /* In a matrix this full, a window meets most rows of y more than once. */
    const bool full = (double)a->nnz >= XS_FULL_DENSITY * (double)a->rows * (double)a->cols;
    l->prefetch = full ? 0 : xs_prefetch_for(a, row_bytes, &traits);

    /* A band that L1 already holds is better left in order, which the processor can foresee. */
    if (!l->prefetch && traits.l1_misses >= 0.5)
        l->window_rows = xs_max(XS_QUAD, xs_cpu()->l1_bytes / xs_max(1, row_bytes));
    return XISHU_OK;
}

static void write_chunk(void *context, int64_t index, int worker)
{
    const struct listing *l = context;
    const struct place lo = place_at_work(l->a, index * l->work);
    struct xs_single *singles = singles_at(l->lists, lo.entry + index * XS_QUAD);
    struct xs_quad quads[(MOST_WORK + SPARE) / XS_QUAD];
    const struct chunk chunk =
        list_chunk(l->a, lo, place_at_work(l->a, (index + 1) * l->work), quads, singles);
    struct xs_quad *to = (struct xs_quad *)(singles + chunk.singles);
    (void)worker;

    l->lists->chunks[index] = chunk;
    if (l->window_rows)
        order_in_windows(quads, chunk.quads, l->window_rows, to);
    else
        memcpy(to, quads, (size_t)chunk.quads * sizeof *quads);
}

static void close_gaps(struct xs_sddmm_lists *lists)
{
    _Static_assert(sizeof(struct xs_quad) == 2 * sizeof(struct xs_single), "places count both");
    lists->used = 0;
    for (int64_t index = 0; index < lists->count; index++) {
        struct chunk *chunk = &lists->chunks[index];
        const int64_t length = chunk->singles + 2 * (int64_t)chunk->quads;
        chunk->at = lists->used;
        memmove(singles_at(lists, chunk->at), singles_at(lists, chunk->entry_lo + index * XS_QUAD),
                (size_t)length * sizeof(struct xs_single));
        lists->used += length;
    }
}

xishu_status xs_sddmm_write_lists(const struct xs_rows *a, int64_t row_bytes, int threads,
                                  struct xs_sddmm_lists *lists)
{
    const int64_t work = xs_work_of(a->rows, a->nnz);
    struct listing l = {.a = a, .lists = lists};
    XS_TRY(choose_order(&l, row_bytes));
    /* The singles read x again after the quads, and should find it still close by. */
    l.work = xs_clamp(work / 16, LEAST_WORK, l.prefetch ? MOST_WORK / 3 : MOST_WORK);
    lists->count = xs_ceil_div(work, l.work);
    lists->prefetch = l.prefetch;
    XS_TRY(xs_cancellable_for(xs_threads_for(threads, 3 * (double)work), lists->count, write_chunk,
                              &l));
    close_gaps(lists);
    return XISHU_OK;
}

/* ---- Running ---- */

static void run_chunk(const struct listing *l, struct chunk chunk, const struct xs_quad *quads,
                      const struct xs_single *singles)
{
    const struct xs_sddmm_list list = {
        .row_lo = chunk.row_lo,
        .position_lo = l->a->source.data ? 0 : chunk.entry_lo,
        .quad_count = chunk.quads,
        .single_count = chunk.singles,
        .quads = quads,
        .singles = singles,
        .prefetch = l->prefetch,
    };
    if (chunk.quads || chunk.singles)
        l->task(l->context, &list);
}

static void run_planned(void *context, int64_t index, int worker)
{
    const struct listing *l = context;
    const struct chunk chunk = l->lists->chunks[index];
    const struct xs_single *singles = singles_at(l->lists, chunk.at);
    (void)worker;
    run_chunk(l, chunk, (const struct xs_quad *)(singles + chunk.singles), singles);
}

static void run_unplanned(void *context, int64_t index, int worker)
{
    const struct listing *l = context;
    struct xs_quad quads[(PASSING_WORK + SPARE) / XS_QUAD];
    struct xs_single singles[PASSING_WORK + SPARE];
    const struct place lo = place_at_work(l->a, index * PASSING_WORK),
                       hi = place_at_work(l->a, (index + 1) * PASSING_WORK);
    (void)worker;
    run_chunk(l, list_chunk(l->a, lo, hi, quads, singles), quads, singles);
}

void xs_for_each_list(const struct xs_rows *a, const struct xs_sddmm_lists *lists,
                      int64_t row_bytes, int threads, xs_list_task *task, const void *context)
{
    struct listing l = {
        .a = a, .lists = (struct xs_sddmm_lists *)lists, .task = task, .context = context};
    if (lists) {
        l.prefetch = lists->prefetch;
        xs_cancellable_for(threads, lists->count, run_planned, &l);
    } else {
        l.prefetch = xs_guess_prefetch(a, row_bytes);
        xs_cancellable_for(threads, xs_ceil_div(xs_work_of(a->rows, a->nnz), PASSING_WORK),
                           run_unplanned, &l);
    }
}
