/* The product runs in passes over the columns of B. A pass packs its part of B if the rows are not
 * contiguous, multiplies every block, and then adds up the pieces of split rows. */
#include "ops/spmm/execute.h"

#include <stdalign.h>
#include <string.h>

#include "kernels/gather.h"
#include "kernels/spmm.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

enum {
    PACK_ROWS = 256,          /* Rows of B that one task packs. */
    STAGED_PASS_BYTES = 512,  /* Of a row of sums, when B is packed or C goes through a tile. */
    SCRATCH_LIMIT = 64 << 20, /* For packed B, and again for partial sums. */
    STACK_SCRATCH = 4096,     /* So that a tiny product allocates nothing. */
};

/* Offsets in one worker's scratch. */
struct worker_layout {
    int64_t tile, start, columns, values, bytes;
};

struct product {
    const struct xs_spmm_job *job;
    const struct xs_plan *plan;
    const struct xs_rows *unplanned;
    const struct xs_panel_kernels *panels;
    xs_spmm_rows_kernel *multiply;
    int64_t value_size, sum_size;
    int threads;

    bool pack_b, tile_c, direct_sums;
    int64_t pass_width, packed_ld, sums_ld;
    char *packed_b, *partial_sums, *partial_errors, *worker_scratch;
    struct worker_layout worker;

    int64_t j, n; /* The current pass. */
};

static bool has_wide_columns(const struct xs_sparse *a)
{
    return a->cols > INT32_MAX;
}

static bool is_plain_int32(struct xs_indices x)
{
    return !x.wide && x.base == 0;
}

/* ---- Choices ---- */

static bool scalar_is(const union xs_scalar *x, aclDataType type, int number)
{
    return type == ACL_FLOAT    ? x->f32 == (float)number
           : type == ACL_DOUBLE ? x->f64 == number
                                : x->i32 == number;
}

static void choose_kernels(struct product *p)
{
    const struct xs_spmm_job *job = p->job;
    enum xs_isa isa = xs_isa();
    p->panels = xs_panel_tables[isa][job->a.type];

    /* Half-length vectors waste nothing on a narrow B, and round the same way. */
    const struct xs_spmm_kernels *kernels = xs_spmm_tables[isa][job->a.type];
    if (isa == XS_ISA_AVX512 && job->c.cols < kernels->lanes && 2 * job->c.cols >= kernels->lanes)
        kernels = xs_spmm_tables[XS_ISA_AVX2][job->a.type];

    if (job->compensated)
        p->multiply = kernels->compensated;
    else
        p->multiply = has_wide_columns(&job->a) ? kernels->wide_rows : kernels->rows;
}

static void choose_passes(struct product *p)
{
    const xishu_dense *b = &p->job->b, *c = &p->job->c;
    const int64_t line = XS_CACHE_LINE / p->sum_size;
    int64_t width = c->cols;

    p->pack_b = !xs_dense_has_contiguous_rows(b);
    p->tile_c = !xs_dense_has_contiguous_rows(c);
    if (p->pack_b || p->tile_c)
        width = xs_min(width, STAGED_PASS_BYTES / p->sum_size);
    if (p->plan->counts.slots > 0) {
        const int64_t fits = SCRATCH_LIMIT / (p->plan->counts.slots * XS_CACHE_LINE);
        width = xs_min(width, xs_max(fits, 1) * line);
    }
    if (p->pack_b) {
        const int64_t fits = SCRATCH_LIMIT / (b->rows * line * p->value_size);
        width = xs_min(width, fits * line);
        /* If B is too tall to pack, or mostly unused, go a column at a time: any layout has
         * contiguous rows then. */
        if (fits == 0 || p->job->a.nnz < b->rows / 8) {
            width = 1;
            p->pack_b = p->tile_c = false;
        }
    }
    p->pass_width = width;
    p->sums_ld = xs_round_up(width, line / 2);
    p->packed_ld = p->sums_ld;
}

static struct worker_layout lay_out_worker(const struct product *p)
{
    const struct xs_cut_counts *counts = &p->plan->counts;
    struct worker_layout w = {0};
    if (p->tile_c)
        w.tile = xs_place(&w.bytes, counts->most_rows * p->sums_ld * p->sum_size);
    if (p->unplanned) {
        w.start = xs_place(&w.bytes, (counts->most_rows + 1) * (int64_t)sizeof(int32_t));
        if (!is_plain_int32(p->unplanned->columns) || has_wide_columns(&p->job->a))
            w.columns = xs_place(&w.bytes, counts->most_entries *
                                               xs_index_size(has_wide_columns(&p->job->a)));
    } else if (!p->plan->packed && !p->plan->rows_are_contiguous) {
        w.values = xs_place(&w.bytes, counts->most_entries * p->value_size);
    }
    return w;
}

static xishu_status reserve_scratch(struct product *p, char *on_stack)
{
    const int64_t partial_bytes = p->plan->counts.slots * p->sums_ld * p->sum_size;
    int64_t bytes = 0;
    p->worker = lay_out_worker(p);
    const int64_t packed =
        xs_place(&bytes, p->pack_b ? p->job->b.rows * p->packed_ld * p->value_size : 0);
    const int64_t sums = xs_place(&bytes, partial_bytes);
    const int64_t errors = xs_place(&bytes, p->job->compensated ? partial_bytes : 0);
    const int64_t workers =
        xs_place(&bytes, xs_min(p->threads, p->plan->counts.blocks) * p->worker.bytes);

    char *scratch = bytes <= STACK_SCRATCH ? on_stack : xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    p->packed_b = scratch + packed;
    p->partial_sums = scratch + sums;
    p->partial_errors = p->job->compensated ? scratch + errors : NULL;
    p->worker_scratch = scratch + workers;
    return XISHU_OK;
}

/* ---- A block's rows, as the kernels take them ---- */

static struct xs_spmm_rows planned_rows(const struct product *p, int64_t index, char *scratch)
{
    const struct xs_plan *plan = p->plan;
    const struct xs_block *block = &plan->blocks[index];
    const struct xs_row_tables tables = xs_plan_row_tables(plan, index);
    const int64_t first_byte = block->entry_lo * p->value_size;
    struct xs_spmm_rows rows = {
        .count = block->rows,
        .start = tables.start,
        .col = xs_indices_from(plan->columns, block->entry_lo).data,
        .wide_columns = plan->columns.wide,
        .val_start = tables.start,
        .target = tables.target,
    };

    if (plan->packed) {
        rows.val = xs_at(plan->packed, first_byte);
    } else if (plan->rows_are_contiguous) {
        rows.val = xs_at(p->job->a.values, first_byte);
        rows.val_start = tables.val_start;
    } else {
        const struct xs_gather_source values = {p->job->a.values, p->job->a.nnz, p->value_size,
                                                false};
        rows.val = scratch + p->worker.values;
        xs_gather_values(&values, xs_indices_from(plan->source, block->entry_lo), block->entries,
                         scratch + p->worker.values);
    }
    return rows;
}

static struct xs_spmm_rows unplanned_rows(const struct product *p, int64_t index, char *scratch)
{
    const struct xs_block *block = &p->plan->blocks[index];
    const struct xs_indices_kernels *kernels = xs_indices_tables[xs_isa()];
    const struct xs_indices columns = xs_indices_from(p->unplanned->columns, block->entry_lo);
    int32_t *start = (int32_t *)(scratch + p->worker.start);
    struct xs_spmm_rows rows = {
        .count = block->rows,
        .start = start,
        .col = scratch + p->worker.columns,
        .wide_columns = has_wide_columns(&p->job->a),
        .val = xs_at(p->job->a.values, block->entry_lo * p->value_size),
        .val_start = start,
    };

    /* The ends are set apart, since a piece has neither of its row's. */
    kernels->narrow(xs_indices_from(p->unplanned->offsets, block->row_lo), block->rows,
                    block->entry_lo, start);
    start[0] = 0;
    start[block->rows] = block->entries;

    if (rows.wide_columns)
        for (int64_t i = 0; i < block->entries; i++)
            xs_set_index((void *)rows.col, true, i, xs_index(columns, i));
    else if (is_plain_int32(columns))
        rows.col = columns.data;
    else
        kernels->narrow(columns, block->entries, 0, (int32_t *)rows.col);
    return rows;
}

/* ---- The steps of a pass ---- */

static struct xs_strided strided_from(const xishu_dense *d, int64_t i, int64_t j)
{
    return (struct xs_strided){xs_dense_at(d, i, j), d->row_stride, d->col_stride};
}

static void pack_b(void *context, int64_t task, int worker)
{
    const struct product *p = context;
    const xishu_dense *b = &p->job->b;
    const int64_t lo = task * PACK_ROWS;
    (void)worker;
    p->panels->pack(strided_from(b, lo, p->j), xs_min(PACK_ROWS, b->rows - lo), p->n,
                    p->packed_b + lo * p->packed_ld * p->value_size, p->packed_ld);
}

static void multiply_block(void *context, int64_t index, int worker)
{
    const struct product *p = context;
    const struct xs_spmm_job *job = p->job;
    const struct xs_block *block = &p->plan->blocks[index];
    char *scratch = p->worker_scratch + worker * p->worker.bytes;
    const struct xs_spmm_rows rows =
        p->unplanned ? unplanned_rows(p, index, scratch) : planned_rows(p, index, scratch);
    struct xs_spmm_panel panel = {
        .n = p->n,
        .b = p->pack_b ? p->packed_b : xs_dense_at(&job->b, 0, p->j),
        .ldb = p->pack_b ? p->packed_ld : job->b.row_stride,
        .ld_out = p->sums_ld,
        .store = XS_STORE_SUMS,
    };

    if (block->slot >= 0) {
        const int64_t offset = block->slot * p->sums_ld * p->sum_size;
        panel.out = p->partial_sums + offset;
        panel.errors = p->partial_errors ? p->partial_errors + offset : NULL;
        p->multiply(&rows, &panel);
    } else if (p->tile_c) {
        panel.out = scratch + p->worker.tile;
        p->multiply(&rows, &panel);
        p->panels->finish(panel.out, p->sums_ld, block->rows, p->n, &job->scaling,
                          strided_from(&job->c, block->row_lo, p->j));
    } else {
        panel.out = xs_dense_at(&job->c, block->row_lo, p->j);
        panel.ld_out = job->c.row_stride;
        panel.store = p->direct_sums ? XS_STORE_SUMS : XS_STORE_SCALED;
        panel.scaling = job->scaling;
        p->multiply(&rows, &panel);
    }
}

static void join_pieces(void *context, int64_t index, int worker)
{
    const struct product *p = context;
    const struct xs_split_row *split = &p->plan->split_rows[index];
    const int64_t offset = split->slot_lo * p->sums_ld * p->sum_size;
    (void)worker;
    p->panels->reduce(p->partial_sums + offset,
                      p->partial_errors ? p->partial_errors + offset : NULL, p->sums_ld,
                      split->slots, p->n);
    p->panels->finish(p->partial_sums + offset, 0, 1, p->n, &p->job->scaling,
                      strided_from(&p->job->c, split->row, p->j));
}

/* ---- Entry points ---- */

/* C = beta * C */
static void scale_c(const struct product *p)
{
    enum { WIDTH = 64 };
    static const union xs_scalar zeros[WIDTH];
    const xishu_dense *c = &p->job->c;
    const struct xs_scaling scaling = {.beta = p->job->scaling.beta};
    for (int64_t j = 0; j < c->cols; j += WIDTH)
        p->panels->finish(zeros, 0, c->rows, xs_min(WIDTH, c->cols - j), &scaling,
                          strided_from(c, 0, j));
}

xishu_status xs_spmm_execute(const struct xs_spmm_job *job, const struct xs_plan *plan,
                             const struct xs_rows *unplanned)
{
    const struct xs_type *type = &xs_types[job->a.type];
    struct product p = {.job = job,
                        .plan = plan,
                        .unplanned = unplanned,
                        .value_size = type->size,
                        .sum_size = xs_size_of(type->sum)};
    alignas(XS_CACHE_LINE) char on_stack[STACK_SCRATCH];

    if (xs_dense_is_empty(&job->c))
        return XISHU_OK;
    choose_kernels(&p);
    if (job->a.nnz == 0 || scalar_is(&job->scaling.alpha, type->sum, 0)) {
        scale_c(&p);
        return XISHU_OK;
    }

    const double vectors = (double)xs_ceil_div(job->c.cols * p.sum_size, XS_CACHE_LINE);
    p.threads =
        xs_threads_for(job->threads, (double)(job->a.nnz + 2 * job->a.rows) * (1 + vectors));
    p.direct_sums = type->result == type->sum && scalar_is(&job->scaling.alpha, type->sum, 1) &&
                    scalar_is(&job->scaling.beta, type->sum, 0);
    choose_passes(&p);
    XS_TRY(reserve_scratch(&p, on_stack));

    for (p.j = 0; p.j < job->c.cols; p.j += p.n) {
        p.n = xs_min(p.pass_width, job->c.cols - p.j);
        if (p.pack_b)
            xs_parallel_for(p.threads, xs_ceil_div(job->b.rows, PACK_ROWS), pack_b, &p);
        xs_parallel_for(p.threads, plan->counts.blocks, multiply_block, &p);
        xs_parallel_for(xs_threads_for(p.threads, 4 * (double)plan->counts.slots * vectors),
                        plan->counts.split_rows, join_pieces, &p);
    }
    return XISHU_OK;
}
