#include "cpu/common/row_plan.h"

#include "runtime/memory.h"
#include "runtime/plan_buffer.h"
#include "runtime/scratch.h"

struct header {
    uint64_t stamp;
    int64_t extra_bytes, entries;
    bool transposed;
};

/* Offsets from the header. */
struct layout {
    int64_t offsets, columns, source, extra, last_stamp, bytes;
    bool wide;
};

static uint64_t stamp_of(const struct xs_row_plan *plan)
{
    return xs_plan_stamp(XS_ROW_PLAN, plan->token);
}

static struct layout layout_of(const struct xs_sparse *a, int64_t extra_bytes)
{
    struct layout l = {.wide = a->nnz > INT32_MAX || a->cols > INT32_MAX};
    xs_place(&l.bytes, sizeof(struct header));
    /* An empty CSR matrix may have no offsets. The size must not depend on whether it has. */
    if (a->format != XISHU_FORMAT_CSR || a->nnz == 0)
        l.offsets = xs_place(&l.bytes, (a->rows + 1) * xs_index_size(l.wide));
    if (a->format != XISHU_FORMAT_CSR) {
        l.columns = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide));
        l.source = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide));
    }
    l.extra = xs_place(&l.bytes, extra_bytes);
    l.last_stamp = xs_place(&l.bytes, sizeof(uint64_t));
    return l;
}

int64_t xs_row_plan_bytes(const struct xs_sparse *a, int64_t extra_bytes)
{
    return layout_of(a, extra_bytes).bytes + XS_PLAN_SLACK;
}

static struct header *header_of(const struct xs_row_plan *plan)
{
    return xs_plan_start(plan->buffer);
}

static void find_arrays(struct xs_row_plan *plan, const struct layout *l, int64_t entries)
{
    const struct header *header = header_of(plan);
    plan->extra = xs_at(header, l->extra);
    plan->rows = xs_rows_in_place(plan->a);
    if (xs_is_stored_by_rows(plan->a))
        return;
    plan->rows.nnz = entries;
    plan->rows.offsets = (struct xs_indices){xs_at(header, l->offsets), l->wide, 0};
    plan->rows.columns = (struct xs_indices){xs_at(header, l->columns), l->wide, 0};
    plan->rows.source = (struct xs_indices){xs_at(header, l->source), l->wide, 0};
}

xishu_status xs_row_plan_begin(struct xs_row_plan *plan)
{
    const struct layout l = layout_of(plan->a, plan->extra_bytes);
    struct xs_rows rows;
    xs_spoil_plan(plan->buffer);
    XS_TRY(xs_rows_of(plan->a, &rows));
    find_arrays(plan, &l, rows.nnz);
    if (!xs_is_stored_by_rows(plan->a)) {
        const struct xs_rows to = plan->rows;
        for (int64_t i = 0; i <= rows.rows; i++)
            xs_set_index((void *)to.offsets.data, l.wide, i, xs_index(rows.offsets, i));
        for (int64_t p = 0; p < rows.nnz; p++) {
            xs_set_index((void *)to.columns.data, l.wide, p, xs_index(rows.columns, p));
            xs_set_index((void *)to.source.data, l.wide, p, xs_source_of(&rows, p));
        }
    }
    xs_rows_free(&rows);
    return XISHU_OK;
}

void xs_row_plan_seal(const struct xs_row_plan *plan)
{
    struct header *header = header_of(plan);
    *header =
        (struct header){stamp_of(plan), plan->extra_bytes, plan->rows.nnz, plan->a->transposed};
    *(uint64_t *)xs_at(header, layout_of(plan->a, plan->extra_bytes).last_stamp) = header->stamp;
}

bool xs_row_plan_open(struct xs_row_plan *plan)
{
    const struct header *header = header_of(plan);
    const struct layout l = layout_of(plan->a, plan->extra_bytes);
    if (header->stamp != stamp_of(plan) || header->extra_bytes != plan->extra_bytes ||
        header->transposed != plan->a->transposed ||
        *(const uint64_t *)xs_at(header, l.last_stamp) != header->stamp)
        return false;
    find_arrays(plan, &l, header->entries);
    return true;
}

static xishu_status keep_plan(struct xs_plan_cache *cache, struct xs_cache_key key,
                              struct xs_row_plan *plan)
{
    plan->buffer = xs_alloc(xs_row_plan_bytes(plan->a, 0), 1);
    const xishu_status status = plan->buffer ? xs_row_plan_begin(plan) : XISHU_ERROR_MEMORY;
    if (status != XISHU_OK) {
        xs_free(plan->buffer);
        return status;
    }
    xs_row_plan_seal(plan);
    plan->buffer = xs_plan_cache_add(cache, key, plan->buffer);
    return plan->buffer ? XISHU_OK : XISHU_ERROR_MEMORY;
}

xishu_status xs_kept_rows(const xishu_matrix *matrix, bool transpose, struct xs_rows *out)
{
    static const char owner;
    const struct xs_sparse a = transpose ? xs_sparse_transposed(matrix->view) : matrix->view;
    if (xs_is_stored_by_rows(&a))
        return xs_rows_of(&a, out);

    const struct xs_cache_key key = {&owner, a.transposed};
    struct xs_row_plan plan = {.a = &a, .buffer = xs_plan_cache_find(&matrix->pattern->plans, key)};
    if (!plan.buffer)
        XS_TRY(keep_plan(&matrix->pattern->plans, key, &plan));
    const struct layout l = layout_of(&a, 0);
    find_arrays(&plan, &l, header_of(&plan)->entries);
    *out = plan.rows;
    return XISHU_OK;
}
