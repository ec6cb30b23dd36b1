#include "ops/sddmm/lists.h"

#include <string.h>

#include "ops/rowwise/cuts.h"
#include "runtime/parallel.h"

enum {
    LEAST_WORK = 512,
    MOST_WORK = 8192,
    PASSING_WORK = 1024,                /* Of a list that is made on the way. */
    MOST_ENTRIES = MOST_WORK + XS_QUAD, /* An end moves back to a whole quad. */
    BUCKETS = 1024,
};

struct block {
    int64_t row_lo, entry_lo;
    int32_t quads, singles;
};

/* Behind the blocks is room for a single for every entry. A block's quads start at the place of its
 * first entry, and its singles follow them. */
struct xs_sddmm_lists {
    int64_t count;
    struct block blocks[];
};

struct place {
    int64_t row, entry;
};

struct listing {
    const struct xs_rows *a;
    struct xs_sddmm_lists *lists;
    int64_t window_rows; /* 0 for no windows. */
    xs_list_task *task;
    const void *context;
};

static int64_t block_work(int64_t rows, int64_t nnz)
{
    return xs_clamp(xs_work_of(rows, nnz) / 16, LEAST_WORK, MOST_WORK);
}

int64_t xs_sddmm_lists_bytes(int64_t rows, int64_t nnz)
{
    /* Padding may make `nnz` too many, and smaller matrices have smaller blocks. */
    const int64_t blocks = xs_ceil_div(xs_work_of(rows, nnz), LEAST_WORK);
    return (int64_t)(sizeof(struct xs_sddmm_lists) + blocks * sizeof(struct block) +
                     nnz * sizeof(struct xs_single));
}

static struct place place_at_work(const struct xs_rows *a, int64_t work)
{
    const int64_t row = xs_row_at_work(a, work), first = xs_index(a->offsets, row);
    if (row == a->rows)
        return (struct place){row, first};
    const int64_t done = (work - xs_work_of(row, first)) / XS_QUAD * XS_QUAD;
    return (struct place){row, first + xs_min(done, xs_row_length(a, row))};
}

/* Lists the entries of the index-th part of `work`. */
static struct block list_block(const struct xs_rows *a, int64_t index, int64_t work,
                               struct xs_quad *quads, struct xs_single *singles)
{
    const struct place lo = place_at_work(a, index * work),
                       hi = place_at_work(a, (index + 1) * work);
    const struct xs_indices offsets = a->offsets, columns = xs_indices_from(a->columns, lo.entry);
    const int64_t entries = hi.entry - lo.entry;
    struct block block = {lo.row, lo.entry, 0, 0};

    for (int64_t row = 0, p = 0; p < entries; row++) {
        const int64_t end = xs_min(xs_index(offsets, lo.row + row + 1) - lo.entry, entries);
        for (; p + XS_QUAD <= end; p += XS_QUAD) {
            struct xs_quad *quad = &quads[block.quads++];
            quad->row = (uint16_t)row;
            quad->entry = (uint16_t)p;
            for (int q = 0; q < XS_QUAD; q++)
                quad->col[q] = (uint32_t)xs_index(columns, p + q);
        }
        for (; p < end; p++)
            singles[block.singles++] =
                (struct xs_single){(uint16_t)row, (uint16_t)p, (uint32_t)xs_index(columns, p)};
    }
    return block;
}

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

/* A window of rows keeps its part of X in L1 while it sweeps once through Y. */
static void order_in_windows(const struct xs_quad *from, int64_t count, int64_t window_rows,
                             struct xs_quad *to)
{
    for (int64_t lo = 0, hi = 0; lo < count; lo = hi) {
        while (hi < count && from[hi].row - from[lo].row < window_rows)
            hi++;
        order_by_column(from + lo, hi - lo, to + lo);
    }
}

static struct xs_quad *quads_of(const struct xs_sddmm_lists *lists, const struct block *block)
{
    return xs_at(&lists->blocks[lists->count], block->entry_lo * (int64_t)sizeof(struct xs_single));
}

static void write_block(void *context, int64_t index, int worker)
{
    const struct listing *l = context;
    struct xs_quad quads[MOST_ENTRIES / XS_QUAD];
    struct xs_single singles[MOST_ENTRIES];
    const struct block block =
        list_block(l->a, index, block_work(l->a->rows, l->a->nnz), quads, singles);
    struct xs_quad *to = quads_of(l->lists, &block);
    (void)worker;

    l->lists->blocks[index] = block;
    if (l->window_rows)
        order_in_windows(quads, block.quads, l->window_rows, to);
    else
        memcpy(to, quads, (size_t)block.quads * sizeof *quads);
    memcpy(to + block.quads, singles, (size_t)block.singles * sizeof *singles);
}

void xs_sddmm_write_lists(const struct xs_rows *a, int64_t row_bytes, int threads,
                          struct xs_sddmm_lists *lists)
{
    struct listing l = {
        .a = a, .lists = lists, .window_rows = xs_cpu()->l1_bytes / 2 / xs_max(row_bytes, 1)};
    const int64_t work = xs_work_of(a->rows, a->nnz);
    lists->count = xs_ceil_div(work, block_work(a->rows, a->nnz));
    xs_parallel_for(xs_threads_for(threads, 3 * (double)work), lists->count, write_block, &l);
}

static void run_block(const struct listing *l, struct block block, const struct xs_quad *quads,
                      const struct xs_single *singles)
{
    l->task(l->context, &(struct xs_sddmm_list){block.row_lo, block.entry_lo, block.quads,
                                                block.singles, quads, singles, l->a->source});
}

static void run_planned(void *context, int64_t index, int worker)
{
    const struct listing *l = context;
    const struct block *block = &l->lists->blocks[index];
    const struct xs_quad *quads = quads_of(l->lists, block);
    (void)worker;
    run_block(l, *block, quads, (const struct xs_single *)(quads + block->quads));
}

static void run_unplanned(void *context, int64_t index, int worker)
{
    const struct listing *l = context;
    struct xs_quad quads[PASSING_WORK / XS_QUAD + 1];
    struct xs_single singles[PASSING_WORK + XS_QUAD];
    (void)worker;
    run_block(l, list_block(l->a, index, PASSING_WORK, quads, singles), quads, singles);
}

void xs_for_each_list(const struct xs_rows *a, const struct xs_sddmm_lists *lists, int threads,
                      xs_list_task *task, const void *context)
{
    struct listing l = {a, (struct xs_sddmm_lists *)lists, 0, task, context};
    if (lists)
        xs_parallel_for(threads, lists->count, run_planned, &l);
    else
        xs_parallel_for(threads, xs_ceil_div(xs_work_of(a->rows, a->nnz), PASSING_WORK),
                        run_unplanned, &l);
}
