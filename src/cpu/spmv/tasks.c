#include "cpu/spmv/tasks.h"

/* Work is counted in entries. */
enum { ROW_WORK = 2, LEAST_TASK_WORK = 4096, AMPLE_TASK_WORK = 16384, WANTED_TASKS = 32 };

static int64_t total_work(const struct xs_sparse *a)
{
    return a->nnz + ROW_WORK * a->rows;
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

typedef int64_t work_before(const void *matrix, int64_t row);

/* The most rows from `row` on that one task can hold, which may be none. */
INLINE int64_t rows_that_fit(work_before *work, const void *matrix, int64_t row, int64_t rows,
                             int64_t budget)
{
    const int64_t limit = work(matrix, row) + budget;
    int64_t lo = 0;
    for (int64_t hi = xs_min(rows - row, XS_SPMV_TASK_ROWS) + 1; hi - lo > 1;) {
        const int64_t middle = (lo + hi) / 2;
        *(work(matrix, row + middle) <= limit ? &lo : &hi) = middle;
    }
    return lo;
}

static int64_t work_before_row(const void *rows, int64_t row)
{
    return xs_index(((const struct xs_rows *)rows)->offsets, row) + ROW_WORK * row;
}

int64_t xs_spmv_cut_rows(const struct xs_sparse *matrix, const struct xs_rows *a,
                         struct xs_spmv_task *tasks)
{
    const int64_t budget = task_work(matrix);
    int64_t count = 0;
    for (int64_t row = 0, rows; row < a->rows; row += xs_max(rows, 1)) {
        rows = rows_that_fit(work_before_row, a, row, a->rows, budget);
        for (int64_t unit = XS_MAX_SLICE_ROWS; unit >= XS_MIN_SLICE_ROWS; unit /= 2)
            if (rows >= unit && row + rows < a->rows)
                rows -= rows % unit;
        const int64_t first = xs_index(a->offsets, row);
        const int64_t end = xs_index(a->offsets, row + xs_max(rows, 1));
        if (rows > 0)
            tasks[count++] = (struct xs_spmv_task){.row = row,
                                                   .entry = first,
                                                   .rows = (int32_t)rows,
                                                   .entries = (int32_t)(end - first)};
        for (int64_t entry = first; rows == 0 && entry < end; entry += budget)
            tasks[count++] = (struct xs_spmv_task){.row = row,
                                                   .entry = entry,
                                                   .rows = 1,
                                                   .entries = (int32_t)xs_min(budget, end - entry),
                                                   .is_piece = true};
    }
    return count;
}

/* Rises from 0 to total_work. A line's values are taken to be spread evenly over its rows. */
static int64_t work_before_native(const void *matrix, int64_t row)
{
    const struct xs_sparse *a = matrix;
    double share = (double)row / (double)a->rows;
    if (a->format != XISHU_FORMAT_DIA && row < a->rows) {
        const int64_t line = row / a->block_rows, start = xs_index(a->outer, line);
        const double within = (double)(row % a->block_rows) / (double)a->block_rows;
        share = ((double)start + within * (double)(xs_index(a->outer, line + 1) - start)) /
                (double)xs_sparse_inner_count(a);
    }
    return (int64_t)(share * (double)a->nnz) + ROW_WORK * row;
}

int64_t xs_spmv_cut_native(const struct xs_sparse *a, struct xs_spmv_task *tasks, bool *lopsided)
{
    const int64_t budget = task_work(a);
    const int64_t unit =
        xs_has_blocks(a) && a->block_rows <= 64 ? a->block_rows : XS_MAX_SLICE_ROWS;
    int64_t count = 0, block = 0, value = 0;
    *lopsided = false;
    for (int64_t row = 0, rows; row < a->rows; row += rows) {
        rows = rows_that_fit(work_before_native, a, row, a->rows, budget);
        if (row + rows < a->rows)
            rows = xs_min(xs_max(rows - rows % unit, unit), a->rows - row);
        const int64_t work = work_before_native(a, row + rows) - work_before_native(a, row);
        *lopsided |= work > 2 * budget && work > total_work(a) / 8;

        for (; a->format == XISHU_FORMAT_BITMAP && block < xs_index(a->outer, row / unit); block++)
            value += xs_count_bits(a->masks[block]);
        tasks[count++] = (struct xs_spmv_task){.row = row, .entry = value, .rows = (int32_t)rows};
    }
    return count;
}
