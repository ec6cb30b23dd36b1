#include "cpu/common/row_plan.h"

#include "runtime/parallel.h"
#include "runtime/scratch.h"

/* The plan starts with its number of entries, and these are the offsets of the rest. */
struct layout {
    int64_t offsets, columns, source, bytes;
    bool wide;
};

static struct layout layout_of(const struct xs_sparse *a)
{
    struct layout l = {.wide = a->nnz > INT32_MAX || a->cols > INT32_MAX};
    xs_place(&l.bytes, sizeof(int64_t));
    /* An empty CSR matrix may have no offsets. The size must not depend on whether it has. */
    if (a->format != XISHU_FORMAT_CSR || a->nnz == 0)
        l.offsets = xs_place(&l.bytes, (a->rows + 1) * xs_index_size(l.wide));
    if (a->format != XISHU_FORMAT_CSR) {
        l.columns = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide));
        l.source = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide));
    }
    return l;
}

int64_t xs_row_plan_bytes(const struct xs_sparse *a)
{
    return layout_of(a).bytes;
}

struct xs_rows xs_planned_rows(const struct xs_sparse *a, const struct xs_plan *plan)
{
    struct xs_rows rows = xs_rows_in_place(a);
    if (xs_is_stored_by_rows(a))
        return rows;
    const struct layout l = layout_of(a);
    rows.nnz = *(const int64_t *)plan->memory;
    rows.offsets = (struct xs_indices){xs_at(plan->memory, l.offsets), l.wide, 0};
    rows.columns = (struct xs_indices){xs_at(plan->memory, l.columns), l.wide, 0};
    rows.source = (struct xs_indices){xs_at(plan->memory, l.source), l.wide, 0};
    return rows;
}

struct xs_rows xs_begin_row_plan(const struct xs_sparse *a, int64_t entries,
                                 const struct xs_plan *plan)
{
    *(int64_t *)plan->memory = entries;
    return xs_planned_rows(a, plan);
}

struct copy {
    struct xs_rows from, to;
};

static void copy_entries(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct copy c = *(const struct copy *)context;
    (void)worker;
    for (int64_t p = lo; p < hi; p++) {
        xs_set_index((void *)c.to.columns.data, c.to.columns.wide, p, xs_index(c.from.columns, p));
        xs_set_index((void *)c.to.source.data, c.to.source.wide, p, xs_source_of(&c.from, p));
    }
}

xishu_status xs_write_row_plan(const struct xs_sparse *a, int threads, const struct xs_plan *plan)
{
    struct copy c;
    if (xs_is_stored_by_rows(a))
        return XISHU_OK;
    XS_TRY(xs_rows_on_threads(a, threads, &c.from));
    c.to = xs_begin_row_plan(a, c.from.nnz, plan);
    for (int64_t i = 0; i <= a->rows; i++)
        xs_set_index((void *)c.to.offsets.data, c.to.offsets.wide, i, xs_index(c.from.offsets, i));
    xs_parallel_ranges(threads, c.from.nnz, 2, copy_entries, &c);
    xs_rows_free(&c.from);
    return XISHU_OK;
}
