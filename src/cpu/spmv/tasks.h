/* Cuts SpMV into tasks of about equal work. The cuts follow the matrix alone, never the threads. */
#ifndef XS_CPU_SPMV_TASKS_H
#define XS_CPU_SPMV_TASKS_H

#include "formats/analyser/packing.h"
#include "formats/rows.h"

enum {
    XS_SPMV_TASK_ROWS = 2048,
    XS_SPMV_TASK_ENTRIES = 1 << 15
}; /* The latter if rows may be split. */

struct xs_spmv_task {
    int64_t row;
    int64_t entry; /* The first. For bitmap blocks, the first value. */
    int32_t rows, entries;
    bool is_piece; /* Of a row that is too long for one task. Its pieces follow one another. */

    /* If it is packed: where its arrays are in the plan, and their lengths. */
    enum xs_packing packing;
    int64_t at;
    int32_t slices, steps;
};

/* The length from which a row is summed across lanes. Only CSR's are: other formats are read
 * without a plan by adding each entry to its row in turn. */
static inline int64_t xs_spmv_long_row(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_CSC || a->format == XISHU_FORMAT_COO ? INT64_MAX : 128;
}

int64_t xs_spmv_most_tasks(const struct xs_sparse *a);

/* Returns the number of tasks. They are of a's `rows`, or without those for its format's own
 * kernel, which cannot split a row: `lopsided` tells whether that matters. */
int64_t xs_spmv_cut(const struct xs_sparse *a, const struct xs_rows *rows,
                    struct xs_spmv_task *tasks, bool *lopsided);

/* The offsets of a task's rows. A piece's are written to `own`. */
static inline struct xs_indices xs_spmv_task_offsets(const struct xs_spmv_task *task,
                                                     struct xs_indices offsets, int64_t own[2])
{
    if (!task->is_piece)
        return xs_indices_from(offsets, task->row);
    own[0] = task->entry;
    own[1] = task->entry + task->entries;
    return (struct xs_indices){own, true, 0};
}

#endif
