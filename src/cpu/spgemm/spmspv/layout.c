#include "cpu/spgemm/spmspv/layout.h"

#include <string.h>

#include "cpu/common/row_plan.h"
#include "cpu/spgemm/semiring/operand.h"
#include "formats/values.h"
#include "runtime/memory.h"
#include "runtime/plan_cache.h"
#include "runtime/scratch.h"

/* Gathers the arrays that are not A's own into one block. */
static struct xs_vector_layout *pack(const struct xs_csr_operand *operand, bool copies_values,
                                     struct xs_labels rows, struct xs_labels cols)
{
    enum { OFFSETS, COLUMNS, VALUES, ROW_LABELS, COLUMN_LABELS, ARRAYS };
    const struct xs_csr m = operand->csr;
    const void *arrays[] = {m.offsets, m.columns, m.values, rows.of, cols.of};
    const int64_t bytes[] = {
        operand->owned.offsets ? 8 * (m.rows + 1) : -1,
        operand->owned.columns ? 4 * xs_csr_nnz(&m) : -1,
        (operand->owned.values || copies_values) && m.values ? m.value_size * xs_csr_nnz(&m) : -1,
        rows.of ? 8 * rows.count : -1,
        cols.of ? 8 * cols.count : -1,
    };
    int64_t total = 0, at[ARRAYS];
    xs_place(&total, sizeof(struct xs_vector_layout));
    for (int i = 0; i < ARRAYS; i++)
        at[i] = xs_place(&total, xs_max(bytes[i], 0));

    struct xs_vector_layout *layout = xs_alloc(total, 1);
    if (!layout)
        return NULL;
    for (int i = 0; i < ARRAYS; i++)
        if (bytes[i] >= 0)
            arrays[i] = memcpy((char *)layout + at[i], arrays[i], (size_t)bytes[i]);
    *layout = (struct xs_vector_layout){
        {m.rows, m.cols, arrays[OFFSETS], arrays[COLUMNS], arrays[VALUES], m.value_size},
        {rows.count, arrays[ROW_LABELS]},
        {cols.count, arrays[COLUMN_LABELS]},
        .bytes = total};
    return layout;
}

static xishu_status make(const struct xs_spmspv_job *job, bool by_columns, bool copies_values,
                         struct xs_vector_layout **out)
{
    const struct xs_sparse transposed = xs_sparse_transposed(job->a);
    const struct xs_sparse *m = by_columns ? &transposed : &job->a;
    struct xs_csr_operand operand = {0};
    struct xs_csr_form form = {.rows = {m->rows, NULL},
                               .algebra = &job->algebra,
                               .conjugate = (job->flags & XISHU_CONJUGATE_LEFT) != 0,
                               .threads = job->threads};

    xishu_status status = xs_label_rows(by_columns ? &job->a : &transposed, false, &form.cols);
    if (status == XISHU_OK && by_columns)
        status = xs_label_rows(m, xs_has_idle_rows(m), &form.rows);
    if (status == XISHU_OK)
        status = xs_csr_operand_of(m, &form, &operand);
    if (status == XISHU_OK) {
        *out = pack(&operand, copies_values, form.rows, form.cols);
        status = *out ? XISHU_OK : XISHU_ERROR_MEMORY;
    }
    xs_csr_operand_free(&operand);
    xs_free(form.rows.of);
    xs_free(form.cols.of);
    return status;
}

/* A layout with positions, unless duplicates leave a sum without one. */
static xishu_status make_positions(const struct xs_spmspv_job *job, bool by_columns,
                                   struct xs_vector_layout **out)
{
    struct xs_spmspv_job numbered = *job;
    int64_t *positions = xs_alloc(job->a.nnz, sizeof *positions);
    if (!positions)
        return XISHU_ERROR_MEMORY;
    for (int64_t p = 0; p < job->a.nnz; p++)
        positions[p] = p;
    numbered.a.values = positions;
    numbered.a.type = ACL_INT64;
    numbered.algebra = xs_with_kernels((struct xs_algebra){.operand = ACL_INT64,
                                                           .sum = ACL_INT64,
                                                           .result = ACL_INT64,
                                                           .sum_size = 8,
                                                           .reads_values = true});
    const xishu_status status = make(&numbered, by_columns, true, out);
    if (status == XISHU_OK)
        (*out)->has_positions = xs_csr_nnz(&(*out)->csr) == xs_count_entries(&job->a);
    xs_free(positions);
    return status;
}

static struct xs_plan_name name_of(const struct xs_spmspv_job *job, bool by_columns, bool positions)
{
    enum { POSITIONS, NO_VALUES, CONJUGATED, WIDENED, AS_STORED };
    const bool conjugate =
        job->flags & XISHU_CONJUGATE_LEFT && xs_types[job->a.type].kind == XS_COMPLEX;
    const int values = positions                         ? POSITIONS
                       : !job->algebra.reads_values      ? NO_VALUES
                       : conjugate                       ? CONJUGATED
                       : job->algebra.sum != job->a.type ? WIDENED
                                                         : AS_STORED;
    return (struct xs_plan_name){
        .key = xs_plan_key(XS_SPMSPV_PLAN, &job->a, (uint64_t)(by_columns | values << 1)),
        .values = job->layouts.values};
}

static const struct xs_vector_layout *layout_in(struct xs_held_plan *held)
{
    struct xs_vector_layout *layout = xs_held_memory(held);
    if (layout)
        layout->held = held;
    return layout;
}

static xishu_status find_or_make(const struct xs_spmspv_job *job, bool by_columns, bool positions,
                                 const struct xs_vector_layout **out)
{
    const struct xs_plan_home *home = &job->layouts;
    const struct xs_plan_name name = name_of(job, by_columns, positions);
    struct xs_vector_layout *made;
    *out = layout_in(xs_hold_plan(home->cache, name, &(bool){false}));
    if (*out)
        return XISHU_OK;
    XS_TRY(positions ? make_positions(job, by_columns, &made)
                     : make(job, by_columns, false, &made));
    *out = layout_in(xs_keep_plan(home->cache, name, made, made->bytes, home->budget));
    return *out ? XISHU_OK : XISHU_ERROR_MEMORY;
}

static bool keeps_positions(const struct xs_spmspv_job *job)
{
    return !job->a.constant && job->algebra.reads_values;
}

xishu_status xs_earn_columns(const struct xs_spmspv_job *job, double regret, bool *earned)
{
    const struct xs_plan_home *home = &job->layouts;
    const struct xs_plan_name name = name_of(job, true, keeps_positions(job));
    struct xs_held_plan *held = xs_hold_plan(home->cache, name, &(bool){false});
    const struct xs_plan_bid bid = {
        .regret = regret, .price = XS_REGROUPING_CYCLES * (double)(job->a.nnz + job->a.cols)};
    const enum xs_verdict verdict = held ? XS_EARNED : xs_bid_for_plan(home->cache, name, bid);
    xs_let_go(held);
    *earned = verdict == XS_EARNED;
    return verdict == XS_NO_MEMORY ? XISHU_ERROR_MEMORY : XISHU_OK;
}

xishu_status xs_get_layout(const struct xs_spmspv_job *job, bool by_columns,
                           const struct xs_vector_layout **out)
{
    if (job->layouts.cache && !keeps_positions(job))
        return find_or_make(job, by_columns, false, out);

    const struct xs_vector_layout *kept = NULL;
    struct xs_vector_layout *made;
    if (job->layouts.cache && (by_columns || !xs_is_stored_by_rows(&job->a)))
        XS_TRY(find_or_make(job, by_columns, true, &kept));
    if (!kept || !kept->has_positions) {
        xs_release_layout(kept);
        XS_TRY(make(job, by_columns, false, &made));
        kept = made;
    } else if (!by_columns) {
        /* What is picked shares the kept layout's indices, and so takes over the hold on it. */
        const xishu_status status = xs_pick_rows(job, kept, NULL, out);
        if (status == XISHU_OK)
            ((struct xs_vector_layout *)*out)->parent = kept;
        else
            xs_release_layout(kept);
        return status;
    }
    *out = kept;
    return XISHU_OK;
}

static void load_values(const struct xs_spmspv_job *job, struct xs_row positions, void *values)
{
    const struct xs_algebra *algebra = &job->algebra;
    const int64_t *at = positions.values, size = xs_size_of(algebra->operand);
    for (int64_t p = 0; p < positions.count; p++)
        if (algebra->sum == algebra->operand)
            xs_copy_value(values, p, job->a.values, at[p], size);
        else
            xs_widen(algebra, xs_at(job->a.values, at[p] * size), 1, 1,
                     xs_at(values, p * algebra->sum_size));
    if (job->flags & XISHU_CONJUGATE_LEFT)
        xs_conjugate_values(values, positions.count, algebra->sum);
}

xishu_status xs_pick_rows(const struct xs_spmspv_job *job, const struct xs_vector_layout *layout,
                          struct xs_row *picks, const struct xs_vector_layout **out)
{
    const struct xs_csr *from = &layout->csr;
    const int64_t size = job->algebra.sum_size, rows = picks ? picks->count : 0;
    const int64_t nnz = picks ? xs_count_terms(*picks, from) : xs_csr_nnz(from);
    int64_t bytes = 0;
    xs_place(&bytes, sizeof *layout);
    const int64_t values_at = xs_place(&bytes, nnz * size);
    const int64_t offsets_at = xs_place(&bytes, 8 * (rows + 1));
    const int64_t columns_at = xs_place(&bytes, picks ? 4 * nnz : 0);
    const int64_t numbers_at = xs_place(&bytes, 4 * rows);
    char *block = xs_alloc(bytes, 1);
    if (!block)
        return XISHU_ERROR_MEMORY;

    struct xs_vector_layout *picked = (struct xs_vector_layout *)block;
    *picked = (struct xs_vector_layout){*from, layout->rows, layout->cols, .bytes = bytes};
    picked->csr.values = block + values_at;
    picked->csr.value_size = size;
    *out = picked;
    if (!picks) {
        load_values(job, (struct xs_row){nnz, NULL, from->values}, block + values_at);
        return XISHU_OK;
    }

    int64_t *offsets = (int64_t *)(block + offsets_at);
    int32_t *columns = (int32_t *)(block + columns_at), *numbers = (int32_t *)(block + numbers_at);
    offsets[0] = 0;
    for (int32_t i = 0; i < rows; i++) {
        const struct xs_row row = xs_csr_row(from, picks->columns[i]);
        memcpy(columns + offsets[i], row.columns, (size_t)row.count * sizeof *columns);
        load_values(job, row, block + values_at + offsets[i] * size);
        offsets[i + 1] = offsets[i] + row.count;
        numbers[i] = i;
    }
    picked->csr = (struct xs_csr){rows, from->cols, offsets, columns, block + values_at, size};
    picks->columns = numbers;
    return XISHU_OK;
}

void xs_release_layout(const struct xs_vector_layout *layout)
{
    if (!layout)
        return;
    if (layout->parent)
        xs_let_go(layout->parent->held);
    if (layout->held)
        xs_let_go(layout->held);
    else
        xs_free(layout);
}
