/* A layer's product with a compact weight. Each task takes a stripe of the weight's rows, and some
 * tiles of tokens, which are the rows of x. */
#include "cpu/compact/kernels/compact.h"

#include <stdatomic.h>
#include <string.h>

#include "core/backend.h"
#include "cpu/common/epilogue.h"
#include "cpu/gemm/gemm.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

enum { TASK_TILES = 4 };

enum method {
    DOTS,    /* Few tokens: rows are expanded in registers, along the lanes. */
    ENTRIES, /* Tokens lie along the lanes. Only this one skips the empty places. */
    PAIRS,   /* A stripe is expanded for GEMM's kernel, which takes bf16 two at a time. */
};

struct work {
    const struct xs_compact_job *job;
    const struct xs_compact_kernels *kernels;
    const struct xs_gemm_kernels *pairs; /* NULL if this processor or type has none. */
    struct xs_epilogue epilogue;
    enum method method;
    int64_t words, stripes, tile_tokens, tiles;
    int64_t tile_bytes, sums_bytes, values_bytes, worker_bytes;
    char *packed, *workers;
    atomic_bool is_unbounded, is_inconsistent;
};

/* Cycles for each place of the weight. */
static double cost_of(const struct work *w, enum method method)
{
    const xishu_compact *a = &w->job->w;
    const double tokens = (double)w->job->x.rows, lanes = (double)w->kernels->lanes;
    const double vectors = (double)xs_ceil_div(w->job->x.rows, w->kernels->lanes);
    const double density = (double)a->nnz / ((double)a->rows * (double)a->cols + 1);
    const double each = lanes / 16; /* A multiply-add of a vector. */
    if (method == DOTS)
        return (tokens * each + 3) / lanes;
    if (method == PAIRS)
        return vectors * 0.5 + 0.3;
    const double widening = a->type == ACL_FLOAT ? 0 : 2;
    return density * ((vectors * each > 4 ? vectors * each : 4) + widening) + 0.4;
}

static enum method cheapest_method(const struct work *w)
{
    enum method best = cost_of(w, DOTS) < cost_of(w, ENTRIES) ? DOTS : ENTRIES;
    return w->pairs && cost_of(w, PAIRS) < cost_of(w, best) ? PAIRS : best;
}

static void lay_out(struct work *w)
{
    const int64_t lanes = w->kernels->lanes, tokens = w->job->x.rows, places = 64 * w->words;
    const int64_t vectors = xs_ceil_div(tokens, lanes), sum = sizeof(float);
    if (w->method == DOTS)
        w->tile_tokens = tokens > 4 ? XS_COMPACT_DOT_TOKENS : tokens + (tokens == 3);
    else if (w->method == PAIRS)
        w->tile_tokens = w->pairs->tile_bytes / sum;
    else
        w->tile_tokens = lanes * xs_ceil_div(vectors, xs_ceil_div(vectors, XS_COMPACT_VECTORS));
    w->tiles = xs_ceil_div(tokens, w->tile_tokens);
    w->tile_bytes = w->tile_tokens * places * sum;
    w->sums_bytes = w->tile_tokens * XS_COMPACT_ROWS * sum;
    w->values_bytes = XS_COMPACT_ROWS * places * xs_size_of(w->job->w.type) + XS_COMPACT_OVERREAD;
    w->worker_bytes = w->sums_bytes + w->values_bytes * (w->method == PAIRS ? 2 : 1);
}

static int64_t tokens_in(const struct work *w, int64_t tile)
{
    return xs_min(w->tile_tokens, w->job->x.rows - tile * w->tile_tokens);
}

static void pack_tile(void *context, int64_t tile, int worker)
{
    struct work *w = context;
    const xishu_dense *x = &w->job->x;
    struct xs_operand from = xs_operand_of(x);
    struct xs_region region = {tile * w->tile_tokens, 0, tokens_in(w, tile), x->cols};
    struct xs_packed to = {w->packed + tile * w->tile_bytes,
                           .row_pitch = w->tile_bytes / w->tile_tokens};
    (void)worker;
    if (w->method != DOTS) {
        from = xs_operand_transposed(from);
        region = xs_region_transposed(region);
        to.row_pitch = w->tile_tokens * (int64_t)sizeof(float);
    }
    memset(to.data, 0, (size_t)w->tile_bytes);
    if (x->cols)
        xs_gemm_panel_tables[xs_isa()][x->type]->pack(&from, &region, &to);
    if (w->method != ENTRIES && !w->kernels->are_finite((float *)to.data, w->tile_bytes / 4))
        atomic_store_explicit(&w->is_unbounded, true, memory_order_relaxed);
    if (w->method == PAIRS)
        w->pairs->pair_rows(to.data, x->cols);
}

static xishu_status pack(struct work *w, int threads)
{
    lay_out(w);
    w->packed = xs_scratch(w->tiles * w->tile_bytes + threads * w->worker_bytes);
    if (!w->packed)
        return XISHU_ERROR_MEMORY;
    w->workers = w->packed + w->tiles * w->tile_bytes;
    xs_parallel_for(xs_threads_for(threads, (double)(w->tiles * w->tile_bytes) / 4), w->tiles,
                    pack_tile, w);
    return XISHU_OK;
}

/* False if the stripe's indices are wrong. The last values are copied to where reading on is safe.
 */
static bool open_stripe(const struct work *w, int64_t row, char *spare, struct xs_compact_stripe *s)
{
    const xishu_compact *a = &w->job->w;
    const int64_t size = xs_size_of(a->type);
    *s =
        (struct xs_compact_stripe){xs_min(a->rows - row, XS_COMPACT_ROWS), w->words,
                                   xs_at(a->bits, row * w->words * 8), .offsets = a->offsets + row};
    const int64_t first = s->offsets[0], end = s->offsets[s->rows];
    if (first < 0 || end > a->nnz || !w->kernels->is_consistent(s, a->cols))
        return false;
    s->values = xs_at(a->values, first * size);
    if ((a->nnz - end) * size < XS_COMPACT_OVERREAD) {
        if (end > first)
            memcpy(spare, s->values, (size_t)((end - first) * size));
        s->values = spare;
    }
    return true;
}

static void multiply_pairs(const struct work *w, int64_t rows, char *dense, int64_t tile,
                           char *sums)
{
    const int64_t pitch = w->pairs->tile_bytes;
    const struct xs_gemm_slab slab = {.m = rows,
                                      .n = xs_round_up(tokens_in(w, tile), w->kernels->lanes),
                                      .k = xs_ceil_div(w->job->w.cols, 2),
                                      .a = {dense, 64 * w->words * (int64_t)sizeof(uint16_t), NULL},
                                      .c = {sums, pitch, NULL},
                                      .alpha = 1,
                                      .b = w->packed + tile * w->tile_bytes,
                                      .b_pitch = pitch};
    w->pairs->multiply(&slab);
}

static void run_task(void *context, int64_t task, int worker)
{
    struct work *w = context;
    const int64_t row = task % w->stripes * XS_COMPACT_ROWS, lo = task / w->stripes * TASK_TILES;
    char *sums = w->workers + worker * w->worker_bytes, *spare = sums + w->sums_bytes;
    char *dense = spare + w->values_bytes;
    struct xs_compact_stripe s;
    if (!open_stripe(w, row, spare, &s)) {
        atomic_store_explicit(&w->is_inconsistent, true, memory_order_relaxed);
        return;
    }
    if (w->method == PAIRS)
        w->kernels->expand(&s, dense);
    for (int64_t tile = lo; tile < xs_min(lo + TASK_TILES, w->tiles); tile++) {
        const float *x = (const float *)(w->packed + tile * w->tile_bytes);
        const struct xs_region region = {tile * w->tile_tokens, row, tokens_in(w, tile), s.rows};
        if (w->method == DOTS) {
            w->kernels->dots(&s, x, region.rows, (float *)sums);
            xs_finish(&w->epilogue, region, sums, XS_COMPACT_ROWS);
            continue;
        }
        if (w->method == PAIRS)
            multiply_pairs(w, s.rows, dense, tile, sums);
        else
            w->kernels->entries(&s, x, w->tile_tokens / w->kernels->lanes, (float *)sums);
        xs_finish(&w->epilogue, xs_region_transposed(region), sums, w->tile_tokens);
    }
}

static struct xs_epilogue epilogue_for(const struct xs_compact_job *j, enum method method)
{
    const struct xs_scaling scaling = {.alpha.f32 = 1, .beta.f32 = j->has_bias};
    struct xs_epilogue e = xs_epilogue_of(&j->y, j->w.type, &scaling);
    e.activation = j->activation;
    if (j->has_bias)
        e.addend = xs_broadcast_operand(&j->bias);
    if (method != DOTS) {
        e.c = xs_operand_transposed(e.c);
        e.addend = xs_operand_transposed(e.addend);
    }
    return e;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_compact_job *j = &job->compact;
    const xishu_compact *a = &j->w;
    (void)plan;
    if (a->offsets[0] != 0 || a->offsets[a->rows] != a->nnz)
        return XS_FAIL(XISHU_ERROR_VALUE, "w.offsets must run from 0 to the number of values");
    if (a->rows == 0 || j->x.rows == 0)
        return XISHU_OK;

    struct work w = {j, xs_compact_tables[xs_isa()][a->type], .words = xs_ceil_div(a->cols, 64),
                     .stripes = xs_ceil_div(a->rows, XS_COMPACT_ROWS)};
    if (a->type == ACL_BF16 && xs_cpu()->avx512_bf16 && a->cols)
        w.pairs = xs_gemm_pairs_tables[xs_isa()][ACL_FLOAT];
    w.method = cheapest_method(&w);
    const int threads =
        xs_threads_for(j->threads, cost_of(&w, w.method) * (double)a->rows * (double)a->cols);
    XS_TRY(pack(&w, threads));
    if (w.is_unbounded) { /* An empty place would turn it into NaN. */
        w.method = ENTRIES;
        XS_TRY(pack(&w, threads));
    }
    w.epilogue = epilogue_for(j, w.method);
    xs_parallel_for(threads, w.stripes * xs_ceil_div(w.tiles, TASK_TILES), run_task, &w);
    if (w.is_inconsistent)
        return XS_FAIL(XISHU_ERROR_VALUE, "a row of w has bits past its last column, or another "
                                          "number of them than its offsets say");
    return XISHU_OK;
}

const struct xs_operator_table xs_cpu_compact = {.run = run};
