/* y = A * x is the one row of x' * A'. As x fills up, its sums are kept in a hash table; in a dense
 * array of which only a bitmap is cleared; in one that is cleared whole; and at last each row of A
 * pulls from a dense x. All four add a row's terms in the same order. */
#include "cpu/spgemm/spmspv/layout.h"

#include "cpu/spgemm/row.h"
#include "cpu/spgemm/semiring/operand.h"
#include "cpu/spgemm/spmspv/sweeps.h"
#include "formats/convert/canonical.h"
#include "formats/rows.h"
#include "formats/values.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/tuning.h"

struct vector_product {
    const struct xs_spmspv_job *job;
    struct xs_algebra pushing; /* With x on the left. */
    struct xs_labels rows;     /* Of y. */
    struct xs_row x;
};

struct dense_room {
    struct xs_bitmap bitmap;
    void *sums, *x;
    uint8_t *found, *present;
    int32_t *list, *spare;
};

static xishu_status reserve(const struct vector_product *p, int64_t longest, int64_t x_length,
                            struct dense_room *out)
{
    const int64_t stretches = xs_stretches_for(p->rows.count), size = p->pushing.sum_size;
    const int64_t list_bytes = (longest + XS_LIST_SLACK) * (int64_t)sizeof(int32_t);
    int64_t bytes = 0;
    const int64_t words_at = xs_place(&bytes, stretches * XS_STRETCH_BYTES);
    const int64_t summary_at = xs_place(&bytes, xs_summary_bytes(stretches));
    const int64_t sums_at = xs_place(&bytes, p->rows.count * size);
    const int64_t found_at = xs_place(&bytes, stretches * XS_STRETCH_BITS);
    const int64_t x_at = xs_place(&bytes, x_length * size), present_at = xs_place(&bytes, x_length);
    const int64_t list_at = xs_place(&bytes, list_bytes), spare_at = xs_place(&bytes, list_bytes);
    char *scratch = xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    *out = (struct dense_room){
        .bitmap = {(void *)(scratch + words_at), 0, stretches, (void *)(scratch + summary_at)},
        .sums = scratch + sums_at,
        .x = scratch + x_at,
        .found = (void *)(scratch + found_at),
        .present = (void *)(scratch + present_at),
        .list = (void *)(scratch + list_at),
        .spare = (void *)(scratch + spare_at),
    };
    return XISHU_OK;
}

/* `out` may be the list itself. */
static struct xs_row wanted_rows(const struct vector_product *p, struct xs_row list, int32_t *out)
{
    int64_t count = 0;
    if (!p->job->mask)
        return list;
    for (int64_t i = 0; i < list.count; i++) {
        out[count] = list.columns[i];
        count += xs_wants_row(p->job, xs_label_of(p->rows, list.columns[i]));
    }
    return (struct xs_row){count, out, NULL};
}

/* Gives y its pattern, and room for sums. */
static xishu_status start_result(const struct vector_product *p, struct xs_row list,
                                 struct xs_sparse *y)
{
    const struct xs_sparse shape = {.rows = p->job->a.rows, .cols = 1, .type = p->pushing.sum};
    *y = xs_sparse_draft(XISHU_FORMAT_CSC, &shape, list.count);
    XS_TRY(xs_sparse_allocate(y, false));
    xs_set_index((void *)y->outer.data, y->outer.wide, 0, 0);
    xs_set_index((void *)y->outer.data, y->outer.wide, 1, list.count);
    xs_write_labels(p->rows, list.columns, list.count, y->inner);
    return XISHU_OK;
}

static xishu_status collect(const struct vector_product *p, const struct dense_room *room,
                            int64_t listed, struct xs_sparse *y)
{
    const struct xs_row list =
        wanted_rows(p, (struct xs_row){listed, room->list, NULL}, room->list);
    XS_TRY(start_result(p, list, y));
    p->pushing.kernels->collect(&p->pushing.custom, room->sums, list.columns, list.count,
                                (void *)y->values);
    return XISHU_OK;
}

static xishu_status collect_found(const struct vector_product *p, const struct dense_room *room,
                                  struct xs_sparse *y)
{
    const struct xs_column_sets_kernels *sets = xs_column_sets(xs_isa());
    sets->mark_bytes(room->bitmap.words, room->found, room->bitmap.hi);
    return collect(p, room, sets->list_bits(&room->bitmap, room->list, room->spare), y);
}

static xishu_status push_hashed(const struct vector_product *p, const struct xs_csr *columns,
                                int64_t longest, struct xs_sparse *y)
{
    const struct xs_accumulator_shape shape = {.longest = longest, .hashed = longest};
    struct xs_accumulator *acc = xs_accumulators(&p->pushing, shape, 1);
    struct xs_row_product row = {.a = p->x, .b = columns};
    if (!acc)
        return XISHU_ERROR_MEMORY;
    xs_choose_method(acc, &row);
    const struct xs_row list = wanted_rows(p, xs_list_columns(acc, &row), acc->columns);
    XS_TRY(start_result(p, list, y));
    xs_sum_columns(acc, &row, list, (void *)y->values);
    return XISHU_OK;
}

static xishu_status push(const struct vector_product *p, const struct xs_csr *columns,
                         int64_t terms, struct xs_sparse *y)
{
    const struct xs_semiring_kernels *kernels = p->pushing.kernels;
    const struct xs_custom *ring = &p->pushing.custom;
    const int64_t rows = p->rows.count, longest = xs_min(terms, rows);
    if (p->x.count <= 1 || rows > terms * XS_ROWS_PER_TERM_FOR_BITMAP ||
        xs_is_hypersparse(rows, p->job->a.nnz))
        return push_hashed(p, columns, longest, y);

    struct dense_room room;
    XS_TRY(reserve(p, longest, 0, &room));
    if (rows <= terms * XS_ROWS_PER_TERM_FOR_ARRAY) {
        memset(room.found + rows, 0, (size_t)(room.bitmap.hi * XS_STRETCH_BITS - rows));
        xs_push_columns(&(struct xs_push){&p->pushing, columns, p->x, terms, room.sums, room.found},
                        p->job->threads);
        return collect_found(p, &room, y);
    }

    const struct xs_column_sets_kernels *sets = xs_column_sets(xs_isa());
    memset(room.bitmap.words, 0, (size_t)room.bitmap.hi * XS_STRETCH_BYTES);
    sets->mark(room.bitmap.words, &p->x, columns, &(struct xs_row_bitmaps){0});
    const int64_t listed = sets->list_bits(&room.bitmap, room.list, room.spare);
    kernels->clear_at(ring, room.sums, room.list, listed);
    kernels->scatter(ring, room.sums, NULL, &p->x, columns);
    return collect(p, &room, listed, y);
}

static xishu_status pick_and_push(struct vector_product p, const struct xs_vector_layout *columns,
                                  int64_t terms, struct xs_sparse *y)
{
    const struct xs_vector_layout *picked = NULL;
    if (columns->has_positions)
        XS_TRY(xs_pick_rows(p.job, columns, &p.x, &picked));
    const xishu_status status = push(&p, picked ? &picked->csr : &columns->csr, terms, y);
    xs_release_layout(picked);
    return status;
}

/* Neither dimension is renumbered. */
static xishu_status pull(const struct vector_product *p, struct xs_sparse *y)
{
    const struct xs_sparse *a = &p->job->a;
    const struct xs_vector_layout *rows;
    struct dense_room room;
    XS_TRY(xs_get_layout(p->job, false, &rows));
    xishu_status status = reserve(p, a->rows, a->cols, &room);
    if (status == XISHU_OK) {
        memset(room.found, 0, (size_t)room.bitmap.hi * XS_STRETCH_BITS);
        memset(room.present, 0, (size_t)a->cols);
        for (int64_t i = 0; i < p->x.count; i++) {
            room.present[p->x.columns[i]] = 1;
            if (p->x.values)
                xs_copy_value(room.x, p->x.columns[i], p->x.values, i, p->pushing.sum_size);
        }
        xs_pull_rows(p->job, &rows->csr,
                     (struct xs_pull){room.x, room.present, .y = room.sums, .found = room.found});
        status = collect_found(p, &room, y);
    }
    xs_release_layout(rows);
    return status;
}

static bool can_pull(const struct xs_sparse *a)
{
    const int64_t longer = xs_max(a->rows, a->cols);
    return longer < INT32_MAX && !xs_is_hypersparse(longer, a->nnz);
}

/* Pulling looks at every entry of the rows that are wanted, but on all threads. Costs in cycles. */
static bool pulling_is_faster(const struct vector_product *p, int64_t terms)
{
    const struct xs_spmspv_job *job = p->job;
    const int64_t bands = xs_push_bands(terms, p->x.count, job->a.rows, job->threads);
    const double push_cost =
        XS_PUSH_CYCLES * (double)terms / (double)bands + XS_LINE_CYCLES * (double)p->x.count;
    if (!can_pull(&job->a) || push_cost < 20000 + 4.0 * (double)job->a.rows)
        return false;
    int64_t wanted = job->mask ? 0 : job->a.rows;
    for (int64_t i = 0; job->mask && i < job->a.rows; i++)
        wanted += xs_wants_row(job, i);
    const double all_rows =
        XS_PULL_CYCLES * (double)(job->a.nnz + terms) + XS_LINE_CYCLES * (double)job->a.rows;
    return all_rows * (double)wanted / (double)job->a.rows / job->threads < push_cost;
}

/* `columns` is NULL to pull. */
static xishu_status multiply(const struct xs_spmspv_job *job,
                             const struct xs_vector_layout *columns, const struct xs_sparse *x,
                             struct xs_sparse *y)
{
    const struct xs_sparse x_as_row = xs_sparse_transposed(*x);
    const struct xs_csr_form form = {{1, NULL},
                                     columns ? columns->rows : (struct xs_labels){x->rows, NULL},
                                     &job->algebra,
                                     (job->flags & XISHU_CONJUGATE_RIGHT) != 0,
                                     job->threads};
    struct xs_csr_operand operand;
    xishu_status status = xs_csr_operand_of(&x_as_row, &form, &operand);
    if (status == XISHU_OK) {
        struct vector_product p = {job, job->algebra,
                                   columns ? columns->cols : (struct xs_labels){job->a.rows, NULL},
                                   xs_csr_row(&operand.csr, 0)};
        p.pushing.custom.swapped = true;
        const int64_t terms = columns ? xs_count_terms(p.x, &columns->csr) : 0;
        status = !columns || pulling_is_faster(&p, terms) ? pull(&p, y)
                                                          : pick_and_push(p, columns, terms, y);
    }
    xs_csr_operand_free(&operand);
    return status;
}

static xishu_status multiply_sparse(const struct xs_spmspv_job *job, const struct xs_sparse *x,
                                    struct xs_sparse *y)
{
    /* For a few uses, passes over the rows beat turning them into columns. */
    const struct xs_sparse *a = &job->a;
    const struct xs_vector_layout *columns = NULL;
    bool by_columns = !xs_is_stored_by_rows(a) || !can_pull(a);
    if (!by_columns && job->layouts.cache)
        XS_TRY(xs_earn_columns(
            job, XS_PULL_CYCLES * (double)a->nnz + XS_LINE_CYCLES * (double)(a->rows + 1),
            &by_columns));
    if (by_columns)
        XS_TRY(xs_get_layout(job, true, &columns));
    const xishu_status status = multiply(job, columns, x, y);
    xs_release_layout(columns);
    XS_TRY(status);
    xs_narrow(&job->algebra, y->values, y->nnz, (void *)y->values);
    y->type = job->algebra.result;
    return XISHU_OK;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_spmspv_job j = job->spmspv;
    (void)plan;
    j.algebra = xs_with_kernels(j.algebra);
    return j.sparse_x ? multiply_sparse(&j, j.sparse_x, j.made) : xs_semiring_spmv(&j);
}

const struct xs_operator_table xs_cpu_spmspv = {.run = run};
