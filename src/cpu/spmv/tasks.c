#include "cpu/spmv/tasks.h"

#include "cpu/common/cutter.h"

enum { LEAST_TASK_WORK = 4096, AMPLE_TASK_WORK = 16384, WANTED_TASKS = 32 };

static int64_t total_work(const struct xs_sparse *a)
{
    return a->nnz + XS_SPMV_ROW_WORK * a->rows;
}

/* Larger tasks have more rows to sort, and so less padding. Where there are few, a power of two
 * shares out evenly; the slack makes up for cutting between slices. */
static int64_t task_work(const struct xs_sparse *a)
{
    int64_t work = total_work(a) / 2;
    for (int tasks = 2; tasks < WANTED_TASKS && work > AMPLE_TASK_WORK; tasks *= 2)
        work /= 2;
    return xs_clamp(work + work / 32, LEAST_TASK_WORK, XS_SPMV_TASK_ENTRIES);
}

/* At worst, rounding down to whole slices leaves three small tasks before a row in two pieces. */
int64_t xs_spmv_most_tasks(const struct xs_sparse *a)
{
    return 6 * (total_work(a) / task_work(a) + a->rows / XS_SPMV_TASK_ROWS + 1);
}

int64_t xs_spmv_cut(const struct xs_sparse *a, const struct xs_rows *rows,
                    struct xs_spmv_task *tasks, bool *lopsided)
{
    struct xs_cutter cutter = {task_work(a), XS_SPMV_ROW_WORK, XS_SPMV_TASK_ROWS,
                               .unit = XS_MAX_SLICE_ROWS,
                               .longest_whole = xs_longest_whole_row(a, task_work(a))};
    struct xs_chunk c;
    int64_t count = 0;
    *lopsided = false;
    while (rows ? xs_next_chunk(&cutter, rows, &c) : xs_next_stored_chunk(&cutter, a, &c)) {
        *lopsided |=
            c.entries > 2 * cutter.work && c.entries > xs_min(total_work(a) / 8, INT32_MAX - 1);
        tasks[count++] =
            (struct xs_spmv_task){c.row_lo, c.entry_lo, c.rows, c.entries, .is_piece = c.slot >= 0};
    }
    return count;
}
