#include "ops/spmm/plan.h"

#include <string.h>

#include "kernels/gather.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

struct header {
    struct xs_plan_key key;
    struct xs_cut_counts counts;
    bool transposed, rows_are_contiguous;
};

/* Offsets from the header. The token is repeated at the end, so that a buffer which was partly
 * written over is unlikely to pass for a plan. */
struct layout {
    int64_t blocks, split_rows, row_tables, columns, source, packed, last_token, bytes;
    bool wide_columns, wide_source;
};

static struct layout layout_of(const struct xs_sparse *a)
{
    const struct xs_cut_counts most = xs_cut_bounds(a->rows, a->nnz);
    struct layout l = {.wide_columns = a->cols > INT32_MAX, .wide_source = a->nnz > INT32_MAX};
    xs_place(&l.bytes, sizeof(struct header));
    l.blocks = xs_place(&l.bytes, most.blocks * (int64_t)sizeof(struct xs_block));
    l.split_rows = xs_place(&l.bytes, most.split_rows * (int64_t)sizeof(struct xs_split_row));
    l.row_tables = xs_place(&l.bytes, (3 * a->rows + 4 * most.blocks) * (int64_t)sizeof(int32_t));
    l.columns = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide_columns));
    l.source = xs_place(&l.bytes, a->nnz * xs_index_size(l.wide_source));
    l.packed = xs_place(&l.bytes, a->nnz * xs_size_of(a->type));
    l.last_token = xs_place(&l.bytes, sizeof(uint64_t));
    return l;
}

int64_t xs_spmm_buffer_bytes(const struct xs_sparse *a)
{
    return layout_of(a).bytes + XS_CACHE_LINE - 1; /* The buffer may have any alignment. */
}

static struct header *header_in(void *buffer)
{
    return xs_at(buffer, (int64_t)(-(uintptr_t)buffer % XS_CACHE_LINE));
}

static struct xs_plan arrays_of(const struct header *header, const struct layout *l)
{
    return (struct xs_plan){
        .counts = header->counts,
        .blocks = xs_at(header, l->blocks),
        .split_rows = xs_at(header, l->split_rows),
        .row_tables = xs_at(header, l->row_tables),
        .columns = {xs_at(header, l->columns), l->wide_columns, 0},
        .source = {xs_at(header, l->source), l->wide_source, 0},
        .rows_are_contiguous = header->rows_are_contiguous,
    };
}

bool xs_plan_open(const struct xs_spmm_job *job, struct xs_plan *plan)
{
    const struct header *header = header_in(job->buffer);
    if (header->key.pattern != job->key.pattern || header->transposed != job->a.transposed)
        return false;
    const struct layout l = layout_of(&job->a);
    if (*(const uint64_t *)xs_at(header, l.last_token) != job->key.pattern)
        return false;
    *plan = arrays_of(header, &l);
    if (job->key.values && header->key.values == job->key.values)
        plan->packed = xs_at(header, l.packed);
    return true;
}

bool xs_spmm_is_planned(const struct xs_spmm_job *job)
{
    struct xs_plan plan;
    return xs_plan_open(job, &plan);
}

/* Orders a block's rows from longest to shortest, so that the kernel's branches are predictable
 * and rows that advance together end together. A stable radix sort of two 8-bit digits. */
static void bin_rows(const int32_t *length, int32_t count, int32_t *order)
{
    int32_t by_low_digit[XS_BLOCK_MAX_ROWS];
    for (int32_t i = 0; i < count; i++)
        order[i] = i;
    for (int shift = 0; shift <= 8; shift += 8) {
        const int32_t *from = shift ? by_low_digit : order;
        int32_t *to = shift ? order : by_low_digit, next[257] = {0};
        for (int32_t i = 0; i < count; i++)
            next[256 - (length[i] >> shift & 255)]++;
        for (int digit = 1; digit < 256; digit++)
            next[digit] += next[digit - 1];
        for (int32_t i = 0; i < count; i++)
            to[next[255 - (length[from[i]] >> shift & 255)]++] = from[i];
    }
}

struct build {
    const struct xs_sparse *matrix;
    struct xs_rows a;
    struct xs_plan plan;
};

static void build_block(void *context, int64_t index, int worker)
{
    const struct build *build = context;
    const struct xs_rows *a = &build->a;
    const struct xs_plan *plan = &build->plan;
    const struct xs_block *block = &plan->blocks[index];
    const struct xs_row_tables tables = xs_plan_row_tables(plan, index);
    const bool piece = block->slot >= 0;
    int32_t length[XS_BLOCK_MAX_ROWS];
    (void)worker;

    for (int32_t i = 0; i < block->rows; i++)
        length[i] = piece ? block->entries : (int32_t)xs_row_length(a, block->row_lo + i);
    bin_rows(length, block->rows, tables.target);

    int64_t next = block->entry_lo;
    for (int32_t i = 0; i < block->rows; i++) {
        const int32_t row = tables.target[i];
        const int64_t first = piece ? block->entry_lo : xs_index(a->offsets, block->row_lo + row);
        tables.start[i] = (int32_t)(next - block->entry_lo);
        tables.val_start[i] = (int32_t)(first - block->entry_lo);
        for (int64_t p = first; p < first + length[row]; p++, next++) {
            xs_set_index((void *)plan->columns.data, plan->columns.wide, next,
                         xs_index(a->columns, p));
            xs_set_index((void *)plan->source.data, plan->source.wide, next, xs_source_of(a, p));
        }
    }
    tables.start[block->rows] = block->entries;

    if (plan->packed) {
        const int64_t size = xs_size_of(build->matrix->type);
        const struct xs_gather_source values = {build->matrix->values, a->nnz, size, false};
        xs_gather_values(&values, xs_indices_from(plan->source, block->entry_lo), block->entries,
                         xs_at(plan->packed, block->entry_lo * size));
    }
}

xishu_status xs_plan_build(const struct xs_spmm_job *job)
{
    struct build build = {.matrix = &job->a};
    XS_TRY(xs_rows_of(&job->a, &build.a));

    const struct layout l = layout_of(&job->a);
    struct header *header = header_in(job->buffer);
    *header = (struct header){.key = job->key,
                              .transposed = job->a.transposed,
                              .rows_are_contiguous = !build.a.source.data};
    header->counts = xs_cut(&build.a, xs_at(header, l.blocks), xs_at(header, l.split_rows));
    build.plan = arrays_of(header, &l);
    if (job->key.values)
        build.plan.packed = xs_at(header, l.packed);

    xs_parallel_for(xs_threads_for(job->threads, 4 * (double)job->a.nnz), header->counts.blocks,
                    build_block, &build);
    *(uint64_t *)xs_at(header, l.last_token) = job->key.pattern;
    xs_rows_free(&build.a);
    return XISHU_OK;
}
