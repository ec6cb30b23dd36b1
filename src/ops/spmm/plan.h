/* The plan that Preprocess leaves in the caller's buffer. */
#ifndef XS_OPS_SPMM_PLAN_H
#define XS_OPS_SPMM_PLAN_H

#include "ops/spmm/blocks.h"
#include "ops/spmm/spmm.h"

/* Where a plan's arrays are. Entries are in the plan's order: block by block, and in each block
 * the rows from longest to shortest. */
struct xs_plan {
    struct xs_cut_counts counts;
    struct xs_block *blocks;
    struct xs_split_row *split_rows;
    int32_t *row_tables;
    struct xs_indices columns;
    struct xs_indices source; /* Where each entry's value is among A's. */
    const void *packed;       /* The values in this order, if they are constant; else NULL. */
    bool rows_are_contiguous; /* Each row's values can be read in place. */
};

/* A block's three tables, as struct xs_spmm_rows takes them. */
struct xs_row_tables {
    int32_t *start, *val_start, *target;
};

static inline struct xs_row_tables xs_plan_row_tables(const struct xs_plan *plan, int64_t index)
{
    /* Each piece of a split row has the same row_lo, so the block's number adds room for one. */
    const struct xs_block *block = &plan->blocks[index];
    int32_t *start = plan->row_tables + 3 * block->row_lo + 4 * index;
    return (struct xs_row_tables){start, start + block->rows + 1,
                                  start + 2 * (int64_t)block->rows + 1};
}

/* Finds the job's plan in its buffer. False if there is none. */
bool xs_plan_open(const struct xs_spmm_job *job, struct xs_plan *plan);

/* Writes a plan for a job whose indices are checked. */
xishu_status xs_plan_build(const struct xs_spmm_job *job);

#endif
