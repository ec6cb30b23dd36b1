#include "cpu/spmm/bsr_spmm.h"

#include "cpu/common/scalars.h"
#include "cpu/spmm/kernels/blocks.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

/* A task is some whole block rows or, of taller blocks, up to MOST_ROWS rows; times up to
 * MOST_WIDTH columns of B. Grouping block rows changes no bit, so it may follow the threads. */
enum { MOST_ROWS = 64, MOST_WIDTH = 256, TASKS_PER_THREAD = 16, PACKED_ROWS = 256 };

struct stint {
    int64_t unit, value; /* Its first unit of rows, and for bitmap blocks its first value. */
};

struct run {
    const struct xs_spmm_product *product;
    enum xs_isa isa;
    int64_t value_size, sum_size;
    int64_t units_per_line;
    struct stint *stints; /* And one more, for the end. */
    bool c_takes_sums;

    /* The columns of B and C in hand, and each task's share of them. */
    int64_t first_col, n, width, panels;
    const void *b;
    int64_t ldb;

    char *sums;
    int64_t sums_bytes; /* For each worker. */
};

bool xs_bsr_spmm_takes(const struct xs_sparse *a)
{
    return xs_has_blocks(a) && !a->transposed && a->block_rows > 1 && a->nnz > 0 &&
           xs_bsr_spmm_tables[XS_ISA_PORTABLE][a->type];
}

static void pack_rows(void *context, int64_t chunk, int worker)
{
    const struct run *p = context;
    const xishu_dense *b = &p->product->b;
    const int64_t lo = chunk * PACKED_ROWS;
    (void)worker;
    xs_panel_tables[p->isa][b->type]->pack(
        (struct xs_strided){xs_dense_at(b, lo, p->first_col), b->row_stride, b->col_stride},
        xs_min(PACKED_ROWS, b->rows - lo), p->n, xs_at(p->b, lo * p->ldb * p->value_size), p->ldb);
}

static void run_task(void *context, int64_t task, int worker)
{
    const struct run *p = context;
    const struct xs_sparse *a = &p->product->a;
    const xishu_dense *c = &p->product->c;
    const struct xs_bsr_spmm_kernels *kernels = xs_bsr_spmm_tables[p->isa][a->type];
    const struct stint *stint = &p->stints[task / p->panels];
    const int64_t j = task % p->panels * p->width, n = xs_min(p->width, p->n - j);
    struct xs_block_line line = {.cols = a->cols,
                                 .block_cols = a->block_cols,
                                 .block_area = a->block_rows * a->block_cols,
                                 .row_stride = a->blocks_by_column ? 1 : a->block_cols,
                                 .col_stride = a->blocks_by_column ? a->block_rows : 1};
    struct xs_block_panel panel = {.n = n,
                                   .b = xs_at(p->b, j * p->value_size),
                                   .ldb = p->ldb,
                                   .sums = p->sums + worker * p->sums_bytes,
                                   .ld_sums = p->c_takes_sums ? c->row_stride : n,
                                   .depth = xs_cpu()->l1_bytes / (n * p->value_size)};

    for (int64_t unit = stint->unit, value = stint->value; unit < stint[1].unit; unit++) {
        const int64_t number = p->units_per_line == 1 ? unit : unit / p->units_per_line;
        const int64_t within = (unit - number * p->units_per_line) * MOST_ROWS;
        const int64_t row = number * a->block_rows + within, first = xs_index(a->outer, number);
        line.rows = xs_min(xs_min(a->block_rows - within, MOST_ROWS), a->rows - row);
        if (line.rows <= 0)
            break;
        line.count = xs_index(a->outer, number + 1) - first;
        line.columns = xs_indices_from(a->inner, first);
        void *corner = xs_dense_at(c, row, p->first_col + j);
        if (p->c_takes_sums)
            panel.sums = corner;

        if (a->format == XISHU_FORMAT_BSR) {
            value = line.count ? first * line.block_area + within * line.row_stride : 0;
            line.values = xs_at(a->values, value * p->value_size);
            kernels->bsr(&line, &panel);
        } else {
            line.values = xs_at(a->values, value * p->value_size);
            line.masks = a->masks + first;
            value += kernels->bitmap(&line, &panel);
        }
        if (!p->c_takes_sums)
            xs_panel_tables[p->isa][a->type]->finish(
                panel.sums, n, line.rows, n, &p->product->scaling,
                (struct xs_strided){corner, c->row_stride, c->col_stride});
    }
}

/* Into at most `wanted` stints of about equal work, where writing a unit's rows counts as one
 * block. Returns how many. */
static int64_t cut(const struct run *p, int64_t wanted)
{
    const struct xs_sparse *a = &p->product->a;
    const int64_t lines = xs_sparse_lines(a), per_line = p->units_per_line;
    const int64_t share = xs_ceil_div((a->count + lines) * per_line, wanted);
    int64_t count = 0, value = 0, unit = 0, work = share;
    for (int64_t line = 0; line < lines; line++) {
        const int64_t first = xs_index(a->outer, line), end = xs_index(a->outer, line + 1);
        for (int64_t part = 0; part < per_line; part++, unit++) {
            if (work >= share) {
                p->stints[count++] = (struct stint){unit, value};
                work = 0;
            }
            work += end - first + 1;
        }
        for (int64_t block = first; a->masks && block < end; block++)
            value += xs_count_bits(a->masks[block]);
    }
    p->stints[count].unit = unit;
    return count;
}

xishu_status xs_bsr_spmm(const struct xs_spmm_product *product)
{
    const struct xs_sparse *a = &product->a;
    const xishu_dense *b = &product->b, *c = &product->c;
    const bool packs = !xs_dense_has_contiguous_rows(b);
    const int threads =
        xs_threads_for(product->threads, (double)(a->nnz + a->rows) * (double)(c->cols + 8) / 16);
    const int64_t wanted = threads > 1 ? (int64_t)threads * TASKS_PER_THREAD : 1;
    struct run p = {.product = product,
                    .isa = xs_isa(),
                    .value_size = xs_size_of(a->type),
                    .sum_size = xs_size_of(xs_types[a->type].sum),
                    .units_per_line = xs_ceil_div(xs_min(a->block_rows, a->rows), MOST_ROWS),
                    .c_takes_sums = xs_dense_has_contiguous_rows(c) &&
                                    xs_leaves_sums(&product->scaling, c->type),
                    .width = xs_min(c->cols, MOST_WIDTH)};
    const int64_t at_a_time = packs ? p.width : c->cols;
    xs_place(&p.sums_bytes, MOST_ROWS * p.width * p.sum_size);

    int64_t bytes = 0;
    const int64_t stints_at = xs_place(&bytes, (wanted + 1) * (int64_t)sizeof *p.stints);
    const int64_t sums_at = xs_place(&bytes, threads * p.sums_bytes);
    const int64_t b_at = xs_place(&bytes, packs ? b->rows * p.width * p.value_size : 0);
    char *scratch = xs_scratch(bytes);
    if (!scratch || product->rehearsal)
        return scratch ? XISHU_OK : XISHU_ERROR_MEMORY;
    p.stints = xs_at(scratch, stints_at);
    p.sums = scratch + sums_at;
    p.b = packs ? scratch + b_at : b->data;
    p.ldb = packs ? p.width : b->row_stride;

    const int64_t stints = cut(&p, wanted);
    for (; p.first_col < c->cols; p.first_col += at_a_time) {
        p.n = xs_min(at_a_time, c->cols - p.first_col);
        p.panels = xs_ceil_div(p.n, p.width);
        if (packs)
            xs_parallel_for(threads, xs_ceil_div(b->rows, PACKED_ROWS), pack_rows, &p);
        xs_parallel_for(threads, stints * p.panels, run_task, &p);
    }
    return XISHU_OK;
}
