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

struct xs_cut_counts xs_cut(const struct xs_sparse *a, const struct xs_rows *rows, int64_t work,
                            struct xs_chunk *chunks, struct xs_split_row *split_rows)
{
    struct xs_cutter cutter = {work, XS_SPMM_ROW_WORK, XS_CHUNK_MAX_ROWS, .unit = 1,
                               .longest_whole = xs_longest_unsplit(a)};
    struct xs_cut_counts counts = {0};
    for (struct xs_chunk chunk; xs_next_chunk(&cutter, rows, &chunk);
         chunks[counts.chunks++] = chunk) {
        counts.most_rows = xs_max(counts.most_rows, chunk.rows);
        counts.most_entries = xs_max(counts.most_entries, chunk.entries);
        if (chunk.slot >= 0 && chunk.entry_lo == xs_index(rows->offsets, chunk.row_lo))
            split_rows[counts.split_rows++] = (struct xs_split_row){chunk.row_lo, chunk.slot, 0};
        if (chunk.slot >= 0)
            split_rows[counts.split_rows - 1].slots++;
    }
    counts.slots = cutter.slots;
    return counts;
}

static bool has_wide_source(const struct xs_sparse *a)
{
    return a->nnz > INT32_MAX;
}

static struct xs_plan_places place_cuts(struct xs_cut_counts most)
{
    struct xs_plan_places p = {0};
    xs_place(&p.end, sizeof(struct xs_spmm_summary));
    p.split_rows = xs_place(&p.end, most.split_rows * (int64_t)sizeof(struct xs_split_row));
    p.chunks = xs_place(&p.end, most.chunks * (int64_t)sizeof(struct xs_chunk));
    return p;
}

/* How many items each of the other arrays has; -1 if it is left out. */
struct lengths {
    int64_t chunks, table_words, source, packed;
};

static void place_rest(const struct xs_sparse *a, struct lengths n, struct xs_plan_places *p)
{
    p->end = p->chunks;
    xs_place(&p->end, n.chunks * (int64_t)sizeof(struct xs_chunk));
    p->forms = xs_place(&p->end, n.chunks * (int64_t)sizeof(struct xs_chunk_form));
    p->tables = xs_place(&p->end, n.table_words * (int64_t)sizeof(int32_t));
    p->columns =
        xs_place(&p->end, (a->nnz + XS_PREFETCH_REACH) * xs_index_size(a->cols > INT32_MAX));
    p->source = n.source < 0 ? 0 : xs_place(&p->end, n.source * xs_index_size(has_wide_source(a)));
    p->packed = n.packed < 0 ? 0 : xs_place(&p->end, n.packed * xs_size_of(a->type));
}

static int64_t most_table_words(const struct xs_sparse *a)
{
    return 3 * a->rows + 4 * xs_cut_bounds(a->rows, a->nnz).chunks;
}

/* The further stripes' tables may take a word for each entry. */
int64_t xs_plan_most_stripes(const struct xs_sparse *a)
{
    return a->cols > INT32_MAX || has_wide_source(a) ? 1 : 1 + a->nnz / most_table_words(a);
}

int64_t xs_spmm_plan_bytes(const struct xs_sparse *a)
{
    const struct xs_cut_counts most = xs_cut_bounds(a->rows, a->nnz);
    const int64_t words = xs_plan_most_stripes(a) * most_table_words(a);
    struct xs_plan_places places = place_cuts(most);
    place_rest(a, (struct lengths){most.chunks, words, a->nnz, a->nnz}, &places);
    return places.end;
}

static void *array_at(const struct xs_plan *stored, int64_t place)
{
    return place ? xs_at(stored->memory, place) : NULL;
}

static void find_arrays(const struct xs_sparse *a, const struct xs_plan *stored,
                        struct xs_spmm_plan *plan)
{
    const struct xs_plan_places *p = &plan->summary.places;
    plan->chunks = array_at(stored, p->chunks);
    plan->split_rows = array_at(stored, p->split_rows);
    plan->forms = array_at(stored, p->forms);
    plan->tables = array_at(stored, p->tables);
    plan->columns = (struct xs_indices){array_at(stored, p->columns), a->cols > INT32_MAX, 0};
    plan->source = (struct xs_indices){array_at(stored, p->source), has_wide_source(a), 0};
    plan->packed = stored->has_values ? array_at(stored, p->packed) : NULL;
}

void xs_open_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored,
                       struct xs_spmm_plan *plan)
{
    plan->summary = *(const struct xs_spmm_summary *)stored->memory;
    find_arrays(a, stored, plan);
}

struct xs_spmm_plan xs_begin_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored)
{
    struct xs_spmm_plan plan = {.summary = {.places = place_cuts(xs_cut_bounds(a->rows, a->nnz)),
                                            .stripes = 1,
                                            .keeps_order = stored->life != XS_IN_BUFFER}};
    find_arrays(a, stored, &plan);
    return plan;
}

void xs_place_spmm_plan(const struct xs_sparse *a, const struct xs_plan *stored,
                        struct xs_spmm_plan *plan)
{
    struct xs_spmm_summary *s = &plan->summary;
    /* A descriptor's constant values may yet be replaced. */
    const bool reads_afresh = !stored->has_values || stored->life == XS_IN_BUFFER;
    const bool gathers = reads_afresh && (!s->values_in_place || s->strategy.windows);
    s->has_val_start = reads_afresh && s->values_in_place;

    const int64_t chunks = s->counts.chunks, words = 2 + s->has_val_start;
    const int64_t values = s->one_value ? a->rows + chunks : a->nnz;
    place_rest(a,
               (struct lengths){chunks, s->stripes * (words * a->rows + (words + 1) * chunks),
                                gathers ? a->nnz : -1, stored->has_values ? values : -1},
               &s->places);
    find_arrays(a, stored, plan);
}
