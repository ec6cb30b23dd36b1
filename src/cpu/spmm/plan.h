/* SpMM's plan: a summary, and then arrays at the places that it gives. */
#ifndef XS_CPU_SPMM_PLAN_H
#define XS_CPU_SPMM_PLAN_H

#include "cpu/common/cutter.h"
#include "cpu/spmm/kernels/slices.h"
#include "cpu/spmm/strategy.h"

/* Bounds a chunk's tile of sums, and how far slicing moves a row. */
enum { XS_CHUNK_MAX_ROWS = 512 };

/* A chunk's entries are counted in int32. */
enum { XS_MOST_CHUNK_WORK = 1 << 29 };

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

/* Cuts the `rows` of A, with a `work` that is the usual or more, so that the bounds hold. Whatever
 * that is, the same rows are split at the same places. */
struct xs_cut_counts xs_cut(const struct xs_sparse *a, const struct xs_rows *rows, int64_t work,
                            struct xs_chunk *chunks, struct xs_split_row *split_rows);

/* The direct kernels split no row, so neither may a plan that takes over from them. */
static inline int64_t xs_longest_unsplit(const struct xs_sparse *a)
{
    return xs_spmm_direct_takes(a) ? XS_MOST_CHUNK_WORK : xs_chunk_work(a->rows, a->nnz);
}

/* Offsets from the summary; 0 for an array that the plan does without. */
struct xs_plan_places {
    int64_t chunks, split_rows, forms, tables, columns, source, packed, end;
};

/* The part that is stored as it is. */
struct xs_spmm_summary {
    struct xs_cut_counts counts;
    struct xs_traits traits;
    struct xs_estimates cycles;
    struct xs_strategy strategy;
    struct xs_plan_places places;
    int64_t stripes;
    int64_t row_bytes; /* Of the B that it was made for. */
    int64_t windowed_entries, sliced_entries;
    bool values_in_place; /* A row's values, or a stripe of them, lie together among A's. */
    bool one_value;       /* A row's values are all equal, and it is packed once. */
    bool has_val_start;   /* In its row tables. */
    bool keeps_order;     /* Of each row's entries, even in windows. */
};

/* How one chunk is stored. */
struct xs_chunk_form {
    int32_t window_columns; /* 0 if it is stored as rows. The runs follow them. */
    bool sliced;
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
    struct xs_indices source; /* Where each entry's value is among A's, if that is needed. */
    const void *packed;       /* The values in this order, if they are constant; else NULL. */
};

/* A chunk's tables for one stripe, as struct xs_spmm_rows takes them. Values and targets count
 * from the chunk's first, or in a reordered plan from the matrix's. */
struct xs_row_tables {
    int32_t *start, *val_start, *target;
};

/* A chunk's number makes room for the pieces of a row, which share their row_lo. */
static inline struct xs_row_tables xs_plan_row_tables(const struct xs_spmm_plan *plan,
                                                      int64_t index, int64_t stripe)
{
    const struct xs_chunk *chunk = &plan->chunks[index];
    const int64_t words = 2 + plan->summary.has_val_start, rows = chunk->rows;
    int32_t *start = plan->tables +
                     plan->summary.stripes * (words * chunk->row_lo + (words + 1) * index) +
                     stripe * (words * rows + 1);
    return (struct xs_row_tables){start, plan->summary.has_val_start ? start + 2 * rows + 1 : NULL,
                                  start + rows + 1};
}

/* Where a chunk's values start among the packed ones. */
static inline int64_t xs_packed_at(const struct xs_spmm_plan *plan, int64_t index)
{
    const struct xs_chunk *chunk = &plan->chunks[index];
    return plan->summary.one_value ? chunk->row_lo + index : chunk->entry_lo;
}

/* The most stripes whose tables fit. */
int64_t xs_plan_most_stripes(const struct xs_sparse *a);

int64_t xs_spmm_plan_bytes(const struct xs_sparse *a);

void xs_open_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored,
                       struct xs_spmm_plan *plan);

/* A new plan has room for its cuts. Once those and the strategy are settled, the other arrays are
 * placed. The summary is stored last. */
struct xs_spmm_plan xs_begin_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored);
void xs_place_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored,
                        struct xs_spmm_plan *plan);

#endif
