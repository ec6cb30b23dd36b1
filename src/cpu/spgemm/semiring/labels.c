#include "cpu/spgemm/semiring/labels.h"

#include "formats/convert/canonical.h"
#include "formats/entries.h"
#include "formats/rows.h"
#include "formats/values.h"
#include "runtime/memory.h"

static xishu_status append_row(void *context, int64_t row, int64_t col, int64_t position)
{
    int64_t **next = context;
    (void)col, (void)position;
    *(*next)++ = row;
    return XISHU_OK;
}

xishu_status xs_label_rows(const struct xs_sparse *a, bool squeeze, struct xs_labels *out)
{
    *out = (struct xs_labels){a->rows, NULL};
    if (!squeeze && a->rows < INT32_MAX)
        return XISHU_OK;

    int64_t *rows = xs_alloc(a->nnz, sizeof *rows), *end = rows;
    if (!rows)
        return XISHU_ERROR_MEMORY;
    xs_sparse_visit(a, append_row, &end);
    const int64_t count = xs_keep_distinct(rows, end - rows);
    *out = (struct xs_labels){count, rows};
    if (count < INT32_MAX)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                   "an operand has %" PRId64 " rows or columns with entries; the limit is 2^31 - 2",
                   count);
}

bool xs_has_idle_rows(const struct xs_sparse *a)
{
    return !xs_is_stored_by_rows(a) && xs_is_hypersparse(a->rows, a->nnz);
}

int64_t xs_number_of(struct xs_labels labels, int64_t index)
{
    return labels.of ? xs_find_distinct(labels.of, labels.count, index) : index;
}

void xs_write_labels(struct xs_labels labels, const int32_t *numbers, int64_t count,
                     struct xs_indices to)
{
    if (!labels.of && !to.wide && !to.base)
        memcpy((void *)to.data, numbers, (size_t)count * sizeof *numbers);
    else
        for (int64_t i = 0; i < count; i++)
            xs_set_index((void *)to.data, to.wide, i, xs_label_of(labels, numbers[i]) + to.base);
}

struct renumbering {
    const struct xs_sparse *from;
    struct xs_labels rows, cols;
    struct xs_sparse *to;
};

static xishu_status renumber_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    const struct renumbering *r = context;
    const int64_t i = xs_number_of(r->rows, row), j = xs_number_of(r->cols, col);
    struct xs_sparse *to = r->to;
    if (i >= 0 && j >= 0) {
        xs_set_index((void *)to->outer.data, to->outer.wide, to->nnz, i);
        xs_set_index((void *)to->inner.data, to->inner.wide, to->nnz, j);
        xs_copy_value(to->values, to->nnz++, r->from->values, position, xs_size_of(to->type));
    }
    return XISHU_OK;
}

xishu_status xs_renumber(const struct xs_sparse *a, struct xs_labels rows, struct xs_labels cols,
                         struct xs_sparse *out)
{
    const struct xs_sparse shape = {.rows = rows.count, .cols = cols.count, .type = a->type};
    *out = xs_sparse_draft(XISHU_FORMAT_COO, &shape, a->nnz);
    XS_TRY(xs_sparse_allocate(out, false));
    out->nnz = 0;
    return xs_sparse_visit(a, renumber_entry, &(struct renumbering){a, rows, cols, out});
}
