#include "cpu/spmm/execute.h"

#include <math.h>

#include "cpu/common/cutter.h"
#include "cpu/common/staging.h"
#include "cpu/spmm/kernels/blocks.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

/* A task is a chunk of rows, times up to MOST_WIDTH columns of B. The kernel takes up to MOST_ROWS
 * rows of one block row. No row is split, so the cuts may follow the threads. */
enum { MOST_ROWS = 64, MOST_WIDTH = 256 };
enum { CHUNKS_PER_THREAD = 16, CHUNK_CYCLES = 20000, CHUNK_ROWS = 1 << 24 };

struct run {
    const struct xs_spmm_product *product;
    enum xs_isa isa;
    int64_t value_size, sum_size;
    struct xs_chunk *chunks;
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

static void run_task(void *context, int64_t task, int worker)
{
    const struct run *p = context;
    const struct xs_sparse *a = &p->product->a;
    const xishu_dense *c = &p->product->c;
    const struct xs_bsr_spmm_kernels *kernels = xs_bsr_spmm_tables[p->isa][a->type];
    const struct xs_chunk *chunk = &p->chunks[task / p->panels];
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

    const int64_t end = chunk->row_lo + chunk->rows;
    int64_t number = chunk->row_lo / a->block_rows, value = chunk->entry_lo;
    for (int64_t row = chunk->row_lo; row < end; row += line.rows) {
        number += row == (number + 1) * a->block_rows;
        const int64_t within = row - number * a->block_rows, first = xs_index(a->outer, number);
        line.rows = xs_min(xs_min(a->block_rows - within, MOST_ROWS), end - row);
        line.count = xs_index(a->outer, number + 1) - first;
        line.columns = xs_indices_from(a->inner, first);
        if (p->c_takes_sums)
            panel.sums = xs_dense_at(c, row, p->first_col + j);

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
            xs_finish(&p->product->epilogue,
                      (struct xs_region){row, p->first_col + j, line.rows, n}, panel.sums, n);
    }
}

xishu_status xs_bsr_spmm(const struct xs_spmm_product *product)
{
    const struct xs_sparse *a = &product->a;
    const xishu_dense *b = &product->b, *c = &product->c;
    const bool packs = !xs_dense_has_contiguous_rows(b);
    const double cycles = (double)(a->nnz + a->rows) * (double)(c->cols + 8) / 16;
    const int threads = xs_threads_for(product->threads, cycles);
    const int64_t wanted =
        threads * (threads > 1 ? xs_clamp((int64_t)fmin(cycles / CHUNK_CYCLES, 1e9) / threads, 1,
                                          CHUNKS_PER_THREAD)
                               : 1);
    /* Writing a row counts as a row of one block. The slack makes up for cutting between blocks. */
    const int64_t share = xs_ceil_div(a->nnz + a->block_cols * a->rows, wanted);
    struct xs_cutter cutter = {share + share / 32, a->block_cols, CHUNK_ROWS, .unit = MOST_ROWS};
    struct run p = {.product = product,
                    .isa = xs_isa(),
                    .value_size = xs_size_of(a->type),
                    .sum_size = xs_size_of(xs_types[a->type].sum),
                    .c_takes_sums =
                        xs_dense_has_contiguous_rows(c) && xs_leaves_sums(&product->epilogue),
                    .width = xs_min(c->cols, MOST_WIDTH)};
    const int64_t at_a_time = packs ? p.width : c->cols;
    xs_place(&p.sums_bytes, MOST_ROWS * p.width * p.sum_size);

    int64_t bytes = 0;
    const int64_t most_chunks = 2 * (wanted + a->rows / CHUNK_ROWS + 2);
    const int64_t chunks_at = xs_place(&bytes, most_chunks * (int64_t)sizeof *p.chunks);
    const int64_t sums_at = xs_place(&bytes, threads * p.sums_bytes);
    const int64_t b_at = xs_place(&bytes, packs ? b->rows * p.width * p.value_size : 0);
    char *scratch = xs_scratch(bytes);
    if (!scratch || product->rehearsal)
        return scratch ? XISHU_OK : XISHU_ERROR_MEMORY;
    p.chunks = xs_at(scratch, chunks_at);
    p.sums = scratch + sums_at;
    p.b = packs ? scratch + b_at : b->data;
    p.ldb = packs ? p.width : b->row_stride;

    int64_t chunks = 0;
    while (xs_next_stored_chunk(&cutter, a, &p.chunks[chunks]))
        chunks++;
    for (; p.first_col < c->cols; p.first_col += at_a_time) {
        p.n = xs_min(at_a_time, c->cols - p.first_col);
        p.panels = xs_ceil_div(p.n, p.width);
        if (packs) {
            const xishu_dense part = xs_dense_part(b, 0, p.first_col, b->rows, p.n);
            xs_pack_rows(&part, scratch + b_at, p.ldb, threads);
        }
        xs_cancellable_for(threads, chunks * p.panels, run_task, &p);
    }
    return XISHU_OK;
}
