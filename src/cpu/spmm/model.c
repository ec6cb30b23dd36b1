/* The constants were fitted to the SpMM set of bench/spmm.c on Zen 3, and agree with Zen 4. */
#include "cpu/spmm/model.h"

#include <math.h>

#include "runtime/settings.h"

/* Cycles. */
#define ENTRY 0.7           /* Reading an entry's column and value. */
#define ARITHMETIC_LINE 1.0 /* Multiplying into one cache line of sums. */
#define L1_MISS_LINE 1.0    /* What a line of B adds if it is not in L1... */
#define L2_MISS_LINE 2.5    /* ...and on top of that if it is not in L2. */
#define ROW 10.0            /* Starting and storing a row, */
#define MISPREDICTION 15.0  /* and leaving its loop at an unforeseen length. */
#define COPY_LINE 4.0       /* Moving a line from L2 and back. */

static const struct xs_strategy *forced_strategy;
static const struct xs_tactics *forced_tactics;

void xs_force_spmm(const struct xs_strategy *strategy, const struct xs_tactics *tactics)
{
    forced_strategy = strategy;
    forced_tactics = tactics;
}

/* ---- Sizes ---- */

static int64_t lanes_of(const struct xs_spmm_job *job)
{
    return xs_spmm_tables[xs_isa()][job->a.type]->lanes;
}

int64_t xs_stripe_width(const struct xs_spmm_job *job)
{
    return XS_STRIPE_VECTORS * lanes_of(job);
}

/* Rows of B that lie kilobytes apart fight over a few sets of each cache. */
static bool packing_pays(const struct xs_spmm_job *job)
{
    const xishu_dense *b = &job->b;
    return b->cols * xs_size_of(b->type) >= 2048 && job->a.nnz / 20 >= b->rows &&
           b->rows <= xs_cpu()->l3_bytes / 2048;
}

/* C' = B' * A', a row at a time, transposes nothing. For a very narrow B and short rows, reading A
 * again costs less than that saves. */
static bool goes_column_by_column(const struct xs_spmm_job *job)
{
    const int64_t n = job->b.cols;
    return n <= 3 &&
           (double)job->a.nnz * (double)(n - 1) < 8 * ((double)job->a.rows + (double)job->a.cols);
}

/* Operands that are copied go a few columns at a time, so that the copies stay close. Everything
 * below counts for one such pass. */
static int64_t pass_width(const struct xs_spmm_job *job)
{
    int64_t width = job->b.cols;
    if (!xs_dense_has_contiguous_rows(&job->b) || !xs_dense_has_contiguous_rows(&job->c))
        width = goes_column_by_column(job) ? 1 : xs_min(width, xs_stripe_width(job));
    else if (packing_pays(job))
        width = 512 / xs_size_of(job->b.type);
    return xs_max(1, width);
}

static int64_t row_bytes(const struct xs_spmm_job *job, aclDataType type)
{
    return pass_width(job) * xs_size_of(type);
}

static double lines_in(int64_t bytes)
{
    return (double)xs_ceil_div(bytes, XS_CACHE_LINE);
}

static double lines_of_sums(const struct xs_spmm_job *job)
{
    return (double)xs_max(XS_CACHE_LINE / 2, row_bytes(job, xs_types[job->a.type].sum)) /
           XS_CACHE_LINE;
}

static double tiles_of(const struct xs_spmm_job *job, int64_t tile_width)
{
    return (double)xs_ceil_div(pass_width(job), tile_width);
}

struct xs_cache_room xs_room_for_b(const struct xs_spmm_job *job)
{
    return xs_room_for_rows(row_bytes(job, job->b.type));
}

/* ---- Strategy ---- */

/* Windows and stripes read the values in an order of their own, and so gather them on each call. */
static double gathering(const struct xs_spmm_job *job)
{
    return job->key.values ? 0 : 1.2;
}

/* The lines that an entry reads from B. Widening narrow values hides much of their wait. */
static double lines_to_wait_for(const struct xs_spmm_job *job)
{
    const struct xs_type *type = &xs_types[job->a.type];
    return lines_in(row_bytes(job, job->b.type)) * (type->size < xs_size_of(type->sum) ? 0.5 : 1);
}

static double far_reads(const struct xs_spmm_job *job, const struct xs_traits *traits)
{
    return lines_to_wait_for(job) * L2_MISS_LINE * traits->l2_misses;
}

static double entry_in_row(const struct xs_spmm_job *job, const struct xs_traits *traits)
{
    return ENTRY + lines_of_sums(job) * ARITHMETIC_LINE +
           lines_to_wait_for(job) * L1_MISS_LINE * traits->l1_misses + far_reads(job, traits);
}

static double cycles_in_rows(const struct xs_spmm_job *job, const struct xs_traits *traits)
{
    return (double)traits->entries * entry_in_row(job, traits) +
           (double)job->a.rows * (ROW + lines_of_sums(job));
}

double xs_cycles_of_product(const struct xs_spmm_job *job, const struct xs_traits *traits)
{
    return cycles_in_rows(job, traits) * (double)job->b.cols / (double)pass_width(job);
}

struct xs_costs xs_costs_of(const struct xs_spmm_job *job, const struct xs_traits *traits)
{
    const double sum_lines = lines_of_sums(job),
                 tiles = tiles_of(job, XS_WINDOW_VECTORS * lanes_of(job));
    return (struct xs_costs){
        .entry_in_row = entry_in_row(job, traits),
        .row = ROW,
        .unforeseen_length = MISPREDICTION,
        /* Out of order, a row loses the processor's prefetching of C, and of a banded B. */
        .binned_row = sum_lines * MISPREDICTION / 4,
        /* A window's tile takes 3 cycles for a column, which hides an L1 miss. Several tiles
         * read a row of B in pieces, which the processor's prefetching cannot follow. */
        .entry_in_window = 0.8 * (sum_lines - 0.5) +
                           (tiles > 1 ? 1.4 : 1) * far_reads(job, traits) + gathering(job),
        .column = 3 * tiles,
        .group = 1 + 3 * tiles,
        .window = 12 + 8 * tiles,
    };
}

static double cycles_in_windows(const struct xs_spmm_job *job, const struct xs_traits *traits,
                                const struct xs_costs *costs)
{
    const double windows = (double)job->a.rows / XS_WINDOW_HEIGHT,
                 entries = (double)traits->entries;
    return entries * (costs->entry_in_window + (1 - traits->shared) * costs->column) +
           windows * (costs->window + 3 * costs->group) + (double)job->a.rows * lines_of_sums(job);
}

/* The most rows of B that L1 holds at a stripe's width, within the room that the plan has. */
static int64_t stripe_columns(const struct xs_spmm_job *job)
{
    const int64_t bytes = xs_min(job->b.cols, xs_stripe_width(job)) * xs_size_of(job->b.type);
    const int64_t fit =
        xs_cpu()->l1_bytes * 3 / 4 / xs_round_up(xs_max(bytes, 1), XS_CACHE_LINE / 2);
    return xs_max(fit, xs_ceil_div(job->a.cols, xs_plan_most_stripes(&job->a)));
}

static double cycles_in_stripes(const struct xs_spmm_job *job, const struct xs_traits *traits,
                                int64_t columns)
{
    const struct xs_sparse *a = &job->a;
    const double sum_lines = lines_of_sums(job), b_lines = lines_in(row_bytes(job, job->b.type));
    const double tiles = tiles_of(job, xs_stripe_width(job));
    const double misses = fmax(0, 1 - (double)xs_cpu()->l1_bytes * tiles /
                                          ((double)columns * (double)row_bytes(job, job->b.type)));
    const double entry =
        ENTRY * tiles + 1.15 * sum_lines * ARITHMETIC_LINE + b_lines * L1_MISS_LINE * misses;
    const double visit = (ROW + MISPREDICTION / 2) * tiles + sum_lines * COPY_LINE;
    const double packing = (double)a->cols * b_lines * COPY_LINE *
                           (double)xs_max(2, xs_ceil_div(a->rows, XS_STRIPE_ROWS));
    return (double)traits->entries * entry +
           (double)a->rows * (double)xs_ceil_div(a->cols, columns) * visit + packing;
}

static bool leaves_the_caches(const struct xs_spmm_job *job)
{
    const double bytes = (double)job->b.rows * (double)row_bytes(job, job->b.type) +
                         (double)job->c.rows * (double)row_bytes(job, job->c.type);
    return bytes >= 0.45 * (double)xs_usable_l3_bytes();
}

/* The fall in L2 misses that repays writing C out of order. That costs little if whole lines are
 * streamed, and too much if C must be transposed. */
static double gain_to_reorder(const struct xs_spmm_job *job)
{
    if (!xs_dense_has_contiguous_rows(&job->c) ||
        row_bytes(job, job->b.type) < 2 * (int64_t)XS_CACHE_LINE)
        return INFINITY;
    return leaves_the_caches(job) && row_bytes(job, job->c.type) % XS_CACHE_LINE == 0 ? 0.2 : 0.55;
}

void xs_choose_strategy(const struct xs_spmm_job *job, struct xs_spmm_summary *summary)
{
    const struct xs_traits *traits = &summary->traits;
    const struct xs_costs costs = xs_costs_of(job, traits);
    const int64_t columns = stripe_columns(job);
    const bool can_stripe = traits->sorted && columns < job->a.cols;
    struct xs_estimates *cycles = &summary->cycles;

    cycles->rows = cycles_in_rows(job, traits);
    cycles->windows = cycles_in_windows(job, traits, &costs);
    cycles->stripes = can_stripe ? cycles_in_stripes(job, traits, columns) : INFINITY;

    struct xs_strategy s = {.bins = XS_WHERE_CHEAPER};
    if (cycles->stripes < fmin(cycles->rows, cycles->windows))
        s = (struct xs_strategy){.bins = XS_EVERYWHERE, .stripe_columns = columns};
    else if (traits->shared >= 0.1 && cycles->windows < 1.1 * cycles->rows) /* Some chunks gain. */
        s.windows = XS_WHERE_CHEAPER;
    else
        s.reorder =
            (double)traits->used_columns < xs_misses_to_beat(job, traits) * (double)traits->entries;
    summary->strategy = forced_strategy ? *forced_strategy : s;
}

double xs_misses_to_beat(const struct xs_spmm_job *job, const struct xs_traits *traits)
{
    return forced_strategy ? INFINITY : traits->l2_misses - gain_to_reorder(job);
}

/* ---- Tactics ---- */

/* How many entries ahead to ask for B. Memory needs more lines on their way than L3 does. */
static int prefetch_distance(const struct xs_spmm_job *job, const struct xs_spmm_summary *summary)
{
    const struct xs_traits *traits = &summary->traits;
    const double lines = lines_in(row_bytes(job, job->b.type));
    const double misses =
        summary->strategy.reorder ? traits->reordered_l2_misses : traits->l2_misses;
    const bool far = leaves_the_caches(job);
    bool wanted;

    if (2 * summary->windowed_entries > traits->entries)
        wanted = far && lines >= 4;
    else if (lines_of_sums(job) <
             4) /* The core itself runs far enough ahead of such short steps. */
        wanted = far && misses >= 0.3;
    else
        wanted = misses >= 0.15 || traits->l1_misses >= 0.5;
    if (!wanted)
        return 0;

    /* What is on its way must not push out of L1 what is about to be used. */
    const double room =
        (double)xs_cpu()->l1_bytes / 4 / XS_CACHE_LINE / fmax(traits->l1_misses, 0.25);
    const double ahead = fmin((far ? 112 : 32) / fmax(misses, 0.25), room) / lines;
    return (int)xs_clamp((int64_t)ahead, 4, far ? XS_PREFETCH_REACH : 12);
}

static bool streaming_pays(const struct xs_spmm_job *job)
{
    const int64_t bytes = row_bytes(job, job->c.type);
    return bytes >= 2 * (int64_t)XS_CACHE_LINE && leaves_the_caches(job) &&
           (double)job->c.rows * (double)bytes >= 2.0 * job->threads * (double)xs_cpu()->l2_bytes;
}

struct xs_tactics xs_choose_tactics(const struct xs_spmm_job *job,
                                    const struct xs_spmm_summary *summary)
{
    if (forced_tactics)
        return *forced_tactics;
    if (summary->stripes > 1)
        return (struct xs_tactics){.pass_width = job->c.cols, .stream_c = streaming_pays(job)};
    return (struct xs_tactics){.pass_width = pass_width(job),
                               .pack_b = packing_pays(job),
                               .stream_c = streaming_pays(job),
                               .prefetch = prefetch_distance(job, summary)};
}
