#include "cpu/spmm/plan.h"

#include "cpu/spmm/complex_spmm.h"
#include "runtime/plan_buffer.h"
#include "runtime/scratch.h"

struct header {
    uint64_t stamp, values_token;
    bool transposed;
    struct xs_spmm_summary summary;
};

/* Offsets from the header. */
struct layout {
    int64_t chunks, split_rows, forms, tables, columns, source, packed, last_stamp, bytes;
    int64_t row_words, spare_words;
    bool wide_columns, wide_source;
};

static struct layout layout_of(const struct xs_sparse *a)
{
    const struct xs_cut_counts most = xs_cut_bounds(a->rows, a->nnz);
    struct layout l = {.wide_columns = a->cols > INT32_MAX, .wide_source = a->nnz > INT32_MAX};
    l.row_words = 3 * a->rows + 4 * most.chunks;
    l.spare_words = l.wide_columns || l.wide_source ? 0 : a->nnz;

    xs_place(&l.bytes, sizeof(struct header));
    l.chunks = xs_place(&l.bytes, most.chunks * (int64_t)sizeof(struct xs_chunk));
    l.split_rows = xs_place(&l.bytes, most.split_rows * (int64_t)sizeof(struct xs_split_row));
    l.forms = xs_place(&l.bytes, most.chunks * (int64_t)sizeof(struct xs_chunk_form));
    l.tables = xs_place(&l.bytes, (l.row_words + l.spare_words) * (int64_t)sizeof(int32_t));
    l.columns = xs_place(&l.bytes, (a->nnz + XS_PREFETCH_REACH) * xs_index_size(l.wide_columns));
    l.source = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide_source));
    l.packed = xs_place(&l.bytes, a->nnz * xs_size_of(a->type));
    l.last_stamp = xs_place(&l.bytes, sizeof(uint64_t));
    return l;
}

int64_t xs_spmm_buffer_bytes(const struct xs_sparse *a)
{
    if (xs_is_complex_spmm(a))
        return xs_complex_spmm_buffer_bytes(a);
    return layout_of(a).bytes + XS_PLAN_SLACK;
}

int64_t xs_plan_most_stripes(const struct xs_sparse *a)
{
    const struct layout l = layout_of(a);
    return 1 + l.spare_words / l.row_words;
}

static uint64_t stamp_of(const struct xs_spmm_job *job)
{
    return xs_plan_stamp(XS_SPMM_PLAN, job->key.pattern);
}

static void find_arrays(const struct header *header, const struct layout *l, bool packed,
                        struct xs_spmm_plan *plan)
{
    plan->chunks = xs_at(header, l->chunks);
    plan->split_rows = xs_at(header, l->split_rows);
    plan->forms = xs_at(header, l->forms);
    plan->tables = xs_at(header, l->tables);
    plan->columns = (struct xs_indices){xs_at(header, l->columns), l->wide_columns, 0};
    plan->source = (struct xs_indices){xs_at(header, l->source), l->wide_source, 0};
    plan->packed = packed ? xs_at(header, l->packed) : NULL;
}

bool xs_plan_open(const struct xs_spmm_job *job, struct xs_spmm_plan *plan)
{
    const struct header *header = xs_plan_start(job->buffer);
    if (!header || header->stamp != stamp_of(job) || header->transposed != job->a.transposed)
        return false;
    const struct layout l = layout_of(&job->a);
    if (*(const uint64_t *)xs_at(header, l.last_stamp) != header->stamp)
        return false;
    plan->summary = header->summary;
    find_arrays(header, &l, job->key.values && header->values_token == job->key.values, plan);
    return true;
}

bool xs_spmm_is_planned(const struct xs_spmm_job *job)
{
    if (xs_is_complex_spmm(&job->a))
        return xs_complex_spmm_is_planned(job);
    struct xs_spmm_plan plan;
    return xs_plan_open(job, &plan);
}

struct xs_spmm_plan xs_plan_begin(const struct xs_spmm_job *job)
{
    const struct layout l = layout_of(&job->a);
    struct header *header = xs_plan_start(job->buffer);
    struct xs_spmm_plan plan = {.summary = {.stripes = 1, .has_room = l.spare_words > 0}};
    xs_spoil_plan(job->buffer);
    find_arrays(header, &l, job->key.values, &plan);
    return plan;
}

void xs_plan_seal(const struct xs_spmm_job *job, const struct xs_spmm_plan *plan)
{
    struct header *header = xs_plan_start(job->buffer);
    *header = (struct header){stamp_of(job), job->key.values, job->a.transposed, plan->summary};
    *(uint64_t *)xs_at(header, layout_of(&job->a).last_stamp) = header->stamp;
}
