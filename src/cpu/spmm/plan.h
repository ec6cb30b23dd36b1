/* SpMM's plan: a summary, and then arrays at places that follow from A's shape. */
#ifndef XS_CPU_SPMM_PLAN_H
#define XS_CPU_SPMM_PLAN_H

#include "cpu/common/cutter.h"
#include "cpu/spmm/kernels/spmm.h"
#include "cpu/spmm/strategy.h"

/* Bounds a chunk's tile of sums, and how far binning moves a row. */
enum { XS_CHUNK_MAX_ROWS = 512 };

/* A row whose pieces fill these slots. */
struct xs_split_row {
    int64_t row, slot_lo, slots;
};

struct xs_cut_counts {
    int64_t chunks, split_rows, slots;
    int64_t most_rows, most_entries; /* In any one chunk. */
};

/* Upper bounds, for any matrix of this size. */
struct xs_cut_counts xs_cut_bounds(int64_t rows, int64_t nnz);

/* The usual size of a chunk: small enough to balance many threads, large enough to hide the cost
 * of taking it. */
int64_t xs_chunk_work(int64_t rows, int64_t nnz);

/* With a `work` that is the usual or more, so that the bounds hold. */
struct xs_cut_counts xs_cut(const struct xs_rows *a, int64_t work, struct xs_chunk *chunks,
                            struct xs_split_row *split_rows);

/* The part that is stored as it is. */
struct xs_spmm_summary {
    struct xs_cut_counts counts;
    struct xs_traits traits;
    struct xs_estimates cycles;
    struct xs_strategy strategy;
    int64_t stripes;
    int64_t windowed_entries, binned_entries;
    bool values_in_place; /* A row's values, or a stripe of them, lie together among A's. */
    bool has_room;        /* For the tables of windows or stripes. */
};

/* How one chunk is stored. */
struct xs_chunk_form {
    int32_t windows; /* 0 if it is stored as rows. */
    bool binned;
};

/* Where a plan's arrays are. A chunk's entries start at its entry_lo, in the order that its kernel
 * reads them. */
struct xs_spmm_plan {
    struct xs_spmm_summary summary;
    struct xs_chunk *chunks;
    struct xs_split_row *split_rows;
    struct xs_chunk_form *forms;
    int32_t *tables;
    struct xs_indices columns;
    struct xs_indices source; /* Where each entry's value is among A's. */
    const void *packed;       /* The values in this order, if they are constant; else NULL. */
};

/* A chunk's tables for one stripe, as struct xs_spmm_rows takes them. Values and targets count
 * from the chunk's first, or in a reordered plan from the matrix's. */
struct xs_row_tables {
    int32_t *start, *val_start, *target;
};

/* Words that a chunk's tables may take: three for each row and stripe, and without stripes one
 * more for each entry. Its number makes room for the pieces of a row, which share their row_lo. */
static inline int32_t *xs_plan_tables(const struct xs_spmm_plan *plan, int64_t index)
{
    const struct xs_chunk *chunk = &plan->chunks[index];
    const int64_t stripes = plan->summary.stripes;
    const int64_t spare = plan->summary.strategy.windows ? chunk->entry_lo : 0;
    return plan->tables + stripes * (3 * chunk->row_lo + 4 * index) + spare;
}

static inline struct xs_row_tables xs_plan_row_tables(const struct xs_spmm_plan *plan,
                                                      int64_t index, int64_t stripe)
{
    const int64_t rows = plan->chunks[index].rows;
    int32_t *start = xs_plan_tables(plan, index) + stripe * (3 * rows + 1);
    return (struct xs_row_tables){start, start + rows + 1, start + 2 * rows + 1};
}

/* The most stripes whose tables fit. */
int64_t xs_plan_most_stripes(const struct xs_sparse *a);

int64_t xs_spmm_plan_bytes(const struct xs_sparse *a);

/* Where the arrays of a plan are, or are to go. The summary of a new one is stored last. */
void xs_open_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored,
                       struct xs_spmm_plan *plan);
struct xs_spmm_plan xs_begin_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored);

#endif
