#include "cpu/spmm/plan.h"

#include "runtime/scratch.h"

int64_t xs_chunk_work(int64_t rows, int64_t nnz)
{
    return xs_clamp((nnz + XS_SPMM_ROW_WORK * rows) / 64, 1024, 16384);
}

struct xs_cut_counts xs_cut_bounds(int64_t rows, int64_t nnz)
{
    const int64_t limit = xs_chunk_work(rows, nnz), work = nnz + XS_SPMM_ROW_WORK * rows;
    if (work <= limit)
        return (struct xs_cut_counts){1, 0, 0, rows, nnz};

    /* A chunk of whole rows is full of rows, or comes before a split row or the end, or holds more
     * than `limit` together with the next. */
    const int64_t split_rows = nnz / limit, slots = 2 * split_rows;
    const int64_t whole = rows / XS_CHUNK_MAX_ROWS + split_rows + 1 + 2 * work / limit;
    return (struct xs_cut_counts){whole + slots, split_rows, slots, xs_min(rows, XS_CHUNK_MAX_ROWS),
                                  xs_min(nnz, limit)};
}

struct xs_cut_counts xs_cut(const struct xs_rows *a, int64_t work, struct xs_chunk *chunks,
                            struct xs_split_row *split_rows)
{
    struct xs_cutter cutter = {work, XS_SPMM_ROW_WORK, XS_CHUNK_MAX_ROWS, .unit = 1};
    struct xs_cut_counts counts = {0};
    for (struct xs_chunk chunk; xs_next_chunk(&cutter, a, &chunk);
         chunks[counts.chunks++] = chunk) {
        counts.most_rows = xs_max(counts.most_rows, chunk.rows);
        counts.most_entries = xs_max(counts.most_entries, chunk.entries);
        if (chunk.slot >= 0 && chunk.entry_lo == xs_index(a->offsets, chunk.row_lo))
            split_rows[counts.split_rows++] = (struct xs_split_row){chunk.row_lo, chunk.slot, 0};
        if (chunk.slot >= 0)
            split_rows[counts.split_rows - 1].slots++;
    }
    counts.slots = cutter.slots;
    return counts;
}

/* Offsets from the summary. */
struct layout {
    int64_t chunks, split_rows, forms, tables, columns, source, packed, bytes;
    int64_t row_words, spare_words;
    bool wide_columns, wide_source;
};

static struct layout layout_of(const struct xs_sparse *a)
{
    const struct xs_cut_counts most = xs_cut_bounds(a->rows, a->nnz);
    struct layout l = {.wide_columns = a->cols > INT32_MAX, .wide_source = a->nnz > INT32_MAX};
    l.row_words = 3 * a->rows + 4 * most.chunks;
    l.spare_words = l.wide_columns || l.wide_source ? 0 : a->nnz;

    xs_place(&l.bytes, sizeof(struct xs_spmm_summary));
    l.chunks = xs_place(&l.bytes, most.chunks * (int64_t)sizeof(struct xs_chunk));
    l.split_rows = xs_place(&l.bytes, most.split_rows * (int64_t)sizeof(struct xs_split_row));
    l.forms = xs_place(&l.bytes, most.chunks * (int64_t)sizeof(struct xs_chunk_form));
    l.tables = xs_place(&l.bytes, (l.row_words + l.spare_words) * (int64_t)sizeof(int32_t));
    l.columns = xs_place(&l.bytes, (a->nnz + XS_PREFETCH_REACH) * xs_index_size(l.wide_columns));
    l.source = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide_source));
    l.packed = xs_place(&l.bytes, a->nnz * xs_size_of(a->type));
    return l;
}

int64_t xs_spmm_plan_bytes(const struct xs_sparse *a)
{
    return layout_of(a).bytes;
}

int64_t xs_plan_most_stripes(const struct xs_sparse *a)
{
    const struct layout l = layout_of(a);
    return 1 + l.spare_words / l.row_words;
}

static void find_arrays(const struct xs_plan *stored, const struct layout *l,
                        struct xs_spmm_plan *plan)
{
    plan->chunks = xs_at(stored->memory, l->chunks);
    plan->split_rows = xs_at(stored->memory, l->split_rows);
    plan->forms = xs_at(stored->memory, l->forms);
    plan->tables = xs_at(stored->memory, l->tables);
    plan->columns = (struct xs_indices){xs_at(stored->memory, l->columns), l->wide_columns, 0};
    plan->source = (struct xs_indices){xs_at(stored->memory, l->source), l->wide_source, 0};
    plan->packed = stored->has_values ? xs_at(stored->memory, l->packed) : NULL;
}

void xs_open_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored,
                       struct xs_spmm_plan *plan)
{
    const struct layout l = layout_of(a);
    plan->summary = *(const struct xs_spmm_summary *)stored->memory;
    find_arrays(stored, &l, plan);
}

struct xs_spmm_plan xs_begin_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored)
{
    const struct layout l = layout_of(a);
    struct xs_spmm_plan plan = {.summary = {.stripes = 1, .has_room = l.spare_words > 0}};
    find_arrays(stored, &l, &plan);
    return plan;
}
