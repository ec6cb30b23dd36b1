/* DIA. */
#include "formats/convert/builders.h"
#include "formats/convert/canonical.h"
#include "formats/entries.h"
#include "formats/values.h"
#include "runtime/memory.h"

/* Collects the distinct diagonals, in order. */
struct search {
    int64_t *offsets, count;
    bool *used; /* Indexed by offset. */
};

static xishu_status mark_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    (void)position;
    ((struct search *)context)->used[col - row] = true;
    return XISHU_OK;
}

static xishu_status mark_diagonals(const struct xs_sparse *a, struct search *s)
{
    bool *used = xs_alloc_zeroed(a->rows + a->cols, sizeof *used);
    if (!used)
        return XISHU_ERROR_MEMORY;
    s->used = used + a->rows;
    xs_sparse_visit(a, mark_entry, s);
    for (int64_t offset = -a->rows; offset < a->cols; offset++)
        if (s->used[offset])
            s->offsets[s->count++] = offset;
    xs_free(used);
    return XISHU_OK;
}

static xishu_status list_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    ((struct search *)context)->offsets[position] = col - row;
    return XISHU_OK;
}

static xishu_status sort_diagonals(const struct xs_sparse *a, struct search *s)
{
    xs_sparse_visit(a, list_entry, s);
    s->count = xs_keep_distinct(s->offsets, a->nnz);
    return XISHU_OK;
}

xishu_status xs_find_diagonals(const struct xs_sparse *sorted, struct xs_census *out,
                               int64_t **offsets)
{
    const int64_t possible = sorted->rows + sorted->cols;
    struct search s = {.offsets = xs_alloc(xs_min(sorted->nnz, possible), sizeof *s.offsets)};
    const xishu_status status = !s.offsets ? XISHU_ERROR_MEMORY
                                : xs_is_hypersparse(possible, sorted->nnz)
                                    ? sort_diagonals(sorted, &s)
                                    : mark_diagonals(sorted, &s);
    *out = (struct xs_census){(double)s.count, (double)s.count * (double)sorted->cols};
    if (offsets && status == XISHU_OK)
        *offsets = s.offsets;
    else
        xs_free(s.offsets);
    return status;
}

struct filling {
    const struct xs_sparse *from, *to;
    const int64_t *offsets;
    int64_t next; /* The diagonal after the last entry's, which is the likeliest. */
};

static xishu_status place_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    struct filling *f = context;
    const struct xs_sparse *to = f->to;
    if (f->next == to->count || f->offsets[f->next] != col - row)
        f->next = xs_line_of((struct xs_indices){f->offsets, true, 0}, to->count, col - row);
    const int64_t slot = f->next++ * to->block_cols + col;
    xs_copy_value(to->values, slot, f->from->values, position, xs_size_of(to->type));
    ((uint64_t *)to->masks)[slot / 64] |= (uint64_t)1 << slot % 64;
    return XISHU_OK;
}

void xs_fill_diagonals(const struct xs_sparse *sorted, const int64_t *offsets,
                       struct xs_sparse *out)
{
    int64_t inside = 0;
    for (int64_t d = 0; d < out->count; d++) {
        xs_set_index((void *)out->outer.data, out->outer.wide, d, offsets[d]);
        inside += xs_min(out->cols, out->rows + offsets[d]) - xs_max(0, offsets[d]);
    }
    memset((void *)out->values, 0, (size_t)(out->nnz * xs_size_of(out->type)));
    xs_sparse_visit(sorted, place_entry, &(struct filling){sorted, out, offsets, 0});
    if (inside == sorted->nnz) {
        xs_free(out->masks);
        out->masks = NULL;
    }
}
