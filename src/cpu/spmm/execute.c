/* The product runs in passes over the columns of B. A pass may pack its part of B; then it
 * multiplies every chunk, and adds up the pieces of split rows. */
#include "cpu/spmm/execute.h"

#include <stdalign.h>

#include "cpu/common/epilogue.h"
#include "cpu/common/staging.h"
#include "cpu/spmm/model.h"
#include "cpu/spmm/product.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

enum {
    SCRATCH_LIMIT = 64 << 20, /* For packed B, and again for partial sums. */
    STACK_CHUNKS = 384,       /* Enough for about a million entries. */
    STACK_SCRATCH = 4096,     /* So that a tiny product allocates nothing. */
};

static void choose_kernels(struct xs_spmm_run *p)
{
    const struct xs_spmm_product *product = p->product;
    const enum xs_isa isa = xs_isa();
    const aclDataType type = product->a.type;
    p->panels = xs_panel_tables[isa][type];
    p->kernels = xs_spmm_tables[isa][type];
    p->slice_kernels = xs_spmm_slice_tables[isa][type];
    if (xs_spmm_vnni_tables[isa][type] && xs_cpu()->avx512_vnni)
        p->kernels = xs_spmm_vnni_tables[isa][type];

    /* Half-length vectors waste nothing on a narrow B, and round the same way. */
    if (isa == XS_ISA_AVX512 && product->c.cols < p->kernels->lanes &&
        2 * product->c.cols >= p->kernels->lanes) {
        p->kernels = xs_spmm_tables[XS_ISA_AVX2][type];
        p->slice_kernels = xs_spmm_slice_tables[XS_ISA_AVX2][type];
    }

    if (product->compensated)
        p->multiply = p->kernels->compensated;
    else
        p->multiply = xs_has_wide_columns(&product->a) ? p->kernels->wide_rows : p->kernels->rows;
}

/* Bends the model's tactics to what the layouts need and the scratch allows. */
static void fit_passes(struct xs_spmm_run *p, int threads)
{
    const xishu_dense *b = &p->product->b, *c = &p->product->c;
    const struct xs_spmm_summary *summary = &p->plan->summary;
    const int64_t line = XS_CACHE_LINE / p->sum_size;
    const bool must_pack =
        !xs_dense_has_contiguous_rows(b) && p->tactics.pass_width > 1 && summary->stripes == 1;
    struct xs_tactics *t = &p->tactics;
    int64_t width = xs_min(t->pass_width, c->cols);

    t->pack_b |= must_pack;
    p->tiled = !xs_dense_has_contiguous_rows(c) && width > 1;
    if (summary->counts.slots > 0)
        width = xs_min(width,
                       xs_max(SCRATCH_LIMIT / (summary->counts.slots * XS_CACHE_LINE), 1) * line);
    if (t->pack_b) {
        const int64_t fits = SCRATCH_LIMIT / (b->rows * line * p->value_size);
        t->pack_b = fits > 0 && p->product->a.nnz >= b->rows / 8;
        if (t->pack_b) {
            /* A pass for each thread, if all can be private: see passes_can_be_private. */
            const int64_t share = xs_round_up(xs_ceil_div(c->cols, threads), line);
            if (share >= 2 * line && b->rows * share * p->value_size <= xs_cpu()->l2_bytes)
                width = xs_min(width, share);
            width = xs_min(width, fits * line);
        } else if (must_pack) {
            /* B is too tall to pack, or mostly unused. One column has contiguous rows. */
            width = 1;
            p->tiled = false;
        }
    }
    p->tiled |= p->product->fused;
    t->pass_width = width;
    p->ld = xs_round_up(width, width > line / 2 ? line : line / 2);
}

static void choose_stores(struct xs_spmm_run *p)
{
    const xishu_dense *c = &p->product->c;
    const struct xs_type *type = &xs_types[p->product->a.type];
    const bool overwrites =
        xs_scalar_equals(&p->product->epilogue.scaling.beta, p->product->a.type, 0);
    const bool unscaled =
        overwrites && xs_scalar_equals(&p->product->epilogue.scaling.alpha, p->product->a.type, 1);
    p->store = unscaled && type->result == type->sum ? XS_STORE_SUMS : XS_STORE_SCALED;
    if (!p->tactics.stream_c || !overwrites || p->tiled || p->multiply != p->kernels->rows)
        return;

    const uintptr_t edges =
        (uintptr_t)c->data |
        (uintptr_t)((c->row_stride | c->cols | p->tactics.pass_width) * xs_size_of(c->type));
    if (edges % XS_CACHE_LINE == 0)
        p->store = XS_STORE_STREAMED;
}

static void group_stripes(struct xs_spmm_run *p, int threads)
{
    const struct xs_cut_counts *counts = &p->plan->summary.counts;
    const int64_t for_cache = xs_ceil_div(counts->chunks * counts->most_rows, XS_STRIPE_ROWS);
    p->stripe_width = xs_min(p->ld, xs_stripe_width(p->product));
    /* Threads take whole tiles of columns first, since then none packs what another does. */
    const int64_t tiles =
        p->tactics.pass_width % p->stripe_width ? 1 : p->tactics.pass_width / p->stripe_width;
    const int64_t step = tiles % threads ? threads : 1;
    p->groups = xs_min(counts->chunks, xs_round_up(for_cache, step));
}

static struct xs_worker_layout lay_out_worker(const struct xs_spmm_run *p)
{
    const struct xs_spmm_summary *summary = &p->plan->summary;
    const struct xs_cut_counts *counts = &summary->counts;
    struct xs_worker_layout w = {0};
    if (summary->stripes > 1) {
        w.tile = xs_place(&w.bytes, xs_ceil_div(counts->chunks, p->groups) * counts->most_rows *
                                        p->stripe_width * p->sum_size);
        w.stripe =
            xs_place(&w.bytes, summary->strategy.stripe_columns * p->stripe_width * p->value_size);
    } else if (p->tiled) {
        w.tile = xs_place(&w.bytes, counts->most_rows * p->ld * p->sum_size);
    }
    if (p->unplanned) {
        w.start = xs_place(&w.bytes, (counts->most_rows + 1) * (int64_t)sizeof(int32_t));
        if (p->product->narrow_values)
            w.values = xs_place(&w.bytes, counts->most_entries * p->value_size);
        if (!xs_columns_suit(p))
            w.columns = xs_place(&w.bytes, counts->most_entries *
                                               xs_index_size(xs_has_wide_columns(&p->product->a)));
    } else if (!p->plan->packed && (!summary->values_in_place || summary->windowed_entries)) {
        w.values = xs_place(&w.bytes, counts->most_entries * p->value_size);
    }
    return w;
}

/* Lays the scratch out from `base`, which may be NULL, and returns its size. */
static int64_t lay_out_scratch(struct xs_spmm_run *p, int threads, char *base)
{
    const int64_t partial_bytes = p->plan->summary.counts.slots * p->ld * p->sum_size;
    int64_t bytes = 0;
    const int64_t packed =
        xs_place(&bytes, p->tactics.pack_b ? p->product->b.rows * p->ld * p->value_size : 0);
    const int64_t sums = xs_place(&bytes, partial_bytes);
    const int64_t errors = xs_place(&bytes, p->product->compensated ? partial_bytes : 0);
    const int64_t workers = xs_place(&bytes, threads * p->worker.bytes);
    if (base) {
        p->packed_b = base + packed;
        p->partial_sums = base + sums;
        p->partial_errors = p->product->compensated ? base + errors : NULL;
        p->worker_scratch = base + workers;
    }
    return bytes;
}

static void join_pieces(void *context, int64_t index, int worker)
{
    const struct xs_spmm_run *p = context;
    const struct xs_split_row *split = &p->plan->split_rows[index];
    const int64_t offset = split->slot_lo * p->ld * p->sum_size;
    (void)worker;
    p->panels->reduce(p->partial_sums + offset,
                      p->partial_errors ? p->partial_errors + offset : NULL, p->ld, split->slots,
                      p->n);
    xs_finish(&p->product->epilogue, (struct xs_region){split->row, p->j, 1, p->n},
              p->partial_sums + offset, 0);
}

static void run_pass(struct xs_spmm_run *p, int64_t pass, int threads)
{
    const struct xs_cut_counts *counts = &p->plan->summary.counts;
    p->j = pass * p->tactics.pass_width;
    p->n = xs_min(p->tactics.pass_width, p->product->c.cols - p->j);
    if (p->tactics.pack_b) {
        const xishu_dense b = xs_dense_part(&p->product->b, 0, p->j, p->product->b.rows, p->n);
        xs_pack_rows(&b, p->packed_b, p->ld, threads);
    }
    if (p->plan->summary.stripes > 1)
        xs_cancellable_for(threads, p->groups * xs_ceil_div(p->n, p->stripe_width),
                           xs_multiply_stripes, p);
    else
        xs_cancellable_for(threads, counts->chunks, xs_multiply_chunk, p);
    xs_cancellable_for(xs_threads_for(threads, (double)(counts->slots * p->n) / 4),
                       counts->split_rows, join_pieces, p);
}

struct private_passes {
    const struct xs_spmm_run *run;
    char *scratch;
    int64_t bytes; /* For each worker. */
};

static void run_private_pass(void *context, int64_t pass, int worker)
{
    const struct private_passes *passes = context;
    struct xs_spmm_run own = *passes->run;
    lay_out_scratch(&own, 1, passes->scratch + worker * passes->bytes);
    run_pass(&own, pass, 1);
}

/* Threads that take a whole pass each find their packed B in their own cache, and never wait. */
static bool passes_can_be_private(struct xs_spmm_run *p, int64_t passes, int threads)
{
    const double shares = (double)p->product->c.cols / (double)p->tactics.pass_width / threads;
    return threads > 1 && p->tactics.pack_b &&
           shares >= 0.75 * (double)xs_ceil_div(passes, threads) &&
           lay_out_scratch(p, 1, NULL) <= 4 * xs_cpu()->l2_bytes;
}

static xishu_status run_passes(struct xs_spmm_run *p, int threads)
{
    const int64_t passes = xs_ceil_div(p->product->c.cols, p->tactics.pass_width);
    const int64_t to_run = p->product->rehearsal ? 0 : passes;
    if (passes_can_be_private(p, passes, threads)) {
        struct private_passes private = {.run = p, .bytes = lay_out_scratch(p, 1, NULL)};
        private.scratch = xs_scratch(threads * private.bytes);
        if (!private.scratch)
            return XISHU_ERROR_MEMORY;
        xs_cancellable_for(threads, to_run, run_private_pass, &private);
        return XISHU_OK;
    }

    alignas(XS_CACHE_LINE) char on_stack[STACK_SCRATCH];
    const int64_t bytes = lay_out_scratch(p, threads, NULL);
    char *scratch = bytes <= STACK_SCRATCH ? on_stack : xs_scratch(bytes);
    if (!scratch)
        return XISHU_ERROR_MEMORY;
    struct xs_spmm_run shared = *p;
    lay_out_scratch(&shared, threads, scratch);
    for (int64_t pass = 0; pass < to_run; pass++)
        run_pass(&shared, pass, threads);
    return XISHU_OK;
}

/* Settles how the product will run, and returns the threads that it is worth. */
static int prepare(struct xs_spmm_run *p)
{
    const struct xs_spmm_product *product = p->product;
    const struct xs_spmm_summary *summary = &p->plan->summary;
    /* The model counts the kernel at its best, which a short call does not reach. */
    const int threads =
        xs_threads_for(product->threads, 1.5 * xs_cycles_of_product(product, &summary->traits));
    p->tactics = xs_choose_tactics(product, summary);
    fit_passes(p, threads);
    choose_stores(p);
    if (summary->stripes > 1)
        group_stripes(p, threads);
    p->worker = lay_out_worker(p);
    return threads;
}

static struct xs_spmm_run run_of(const struct xs_spmm_product *product,
                                 const struct xs_spmm_plan *plan, const struct xs_rows *unplanned)
{
    const struct xs_type *type = &xs_types[product->a.type];
    struct xs_spmm_run p = {.product = product,
                            .plan = plan,
                            .unplanned = unplanned,
                            .value_size = type->size,
                            .sum_size = xs_size_of(type->sum)};
    choose_kernels(&p);
    return p;
}

struct xs_tactics xs_spmm_tactics(const struct xs_spmm_product *product,
                                  const struct xs_spmm_plan *plan)
{
    struct xs_spmm_run p = run_of(product, plan, NULL);
    prepare(&p);
    p.tactics.stream_c = p.store == XS_STORE_STREAMED;
    return p.tactics;
}

/* `unplanned` are rows to read in place, for a plan that has only its cuts. */
static xishu_status execute(const struct xs_spmm_product *product, const struct xs_spmm_plan *plan,
                            const struct xs_rows *unplanned)
{
    struct xs_spmm_run p = run_of(product, plan, unplanned);
    return run_passes(&p, prepare(&p));
}

static xishu_status multiply_in_place(const struct xs_spmm_product *product)
{
    const struct xs_rows rows = xs_rows_in_place(&product->a);

    struct xs_chunk chunks[STACK_CHUNKS];
    struct xs_split_row split_rows[STACK_CHUNKS / 2];
    struct xs_spmm_plan cuts = {.summary.stripes = 1, .chunks = chunks, .split_rows = split_rows};
    const struct xs_cut_counts most = xs_cut_bounds(rows.rows, rows.nnz);
    void *storage = NULL;
    if (most.chunks > STACK_CHUNKS) {
        storage = xs_alloc(most.chunks, sizeof *chunks + sizeof *split_rows);
        if (!storage)
            return XISHU_ERROR_MEMORY;
        cuts.chunks = storage;
        cuts.split_rows = (struct xs_split_row *)(cuts.chunks + most.chunks);
    }
    cuts.summary.traits = xs_guess_traits(&rows, xs_room_for_b(product));
    cuts.summary.counts = xs_cut(&product->a, &rows, xs_chunk_work(rows.rows, rows.nnz),
                                 cuts.chunks, cuts.split_rows);
    const xishu_status status = execute(product, &cuts, &rows);
    xs_free(storage);
    return status;
}

xishu_status xs_spmm_execute(const struct xs_spmm_product *product, const struct xs_spmm_plan *plan)
{
    return plan ? execute(product, plan, NULL) : multiply_in_place(product);
}
