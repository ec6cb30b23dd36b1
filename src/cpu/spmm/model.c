#include "cpu/spmm/model.h"

#include <math.h>

#include "cpu/common/row_plan.h"
#include "runtime/settings.h"

_Static_assert((int)XS_SHARING_ROWS == XS_WINDOW_HEIGHT, "the traits describe these windows");

static const struct xs_strategy *forced_strategy;
static const struct xs_tactics *forced_tactics;

void xs_force_spmm(const struct xs_strategy *strategy, const struct xs_tactics *tactics)
{
    forced_strategy = strategy;
    forced_tactics = tactics;
}

/* ---- The processor ---- */

/* A large L3 is spread over the mesh of a whole socket, and gives one core little more than memory
 * does. A small one is beside its few cores. */
static bool l3_is_far(void)
{
    return xs_usable_l3_bytes() < xs_cpu()->l3_bytes;
}

static double l2_miss_cycles(void)
{
    return l3_is_far() ? XS_FAR_L2_MISS_CYCLES : XS_L2_MISS_CYCLES;
}

static const struct xs_spmm_kernels *kernels_of(const struct xs_spmm_product *product)
{
    return xs_spmm_tables[xs_isa()][product->a.type];
}

/* ---- Sizes ---- */

/* A quarter of the registers, for each row of a window or for two of a slice. */
int64_t xs_stripe_width(const struct xs_spmm_product *product)
{
    return (int64_t)kernels_of(product)->window_vectors * kernels_of(product)->lanes;
}

/* Rows of B that lie kilobytes apart fight over a few sets of each cache. */
static bool packing_pays(const struct xs_spmm_product *product)
{
    const xishu_dense *b = &product->b;
    return b->cols * xs_size_of(b->type) >= 2048 && product->a.nnz / 20 >= b->rows &&
           b->rows <= xs_cpu()->l3_bytes / 2048;
}

/* C' = B' * A', a row at a time, transposes nothing. For a very narrow B and short rows, reading A
 * again costs less than that saves. */
static bool goes_column_by_column(const struct xs_spmm_product *product)
{
    const int64_t n = product->b.cols;
    return n <= 3 && (double)product->a.nnz * (double)(n - 1) <
                         8 * ((double)product->a.rows + (double)product->a.cols);
}

/* Operands that are copied go a few columns at a time, so that the copies stay close. Everything
 * below counts for one such pass. */
static int64_t pass_width(const struct xs_spmm_product *product)
{
    int64_t width = product->b.cols;
    if (!xs_dense_has_contiguous_rows(&product->b) || !xs_dense_has_contiguous_rows(&product->c))
        width = goes_column_by_column(product)
                    ? 1
                    : xs_min(width, 8 * (int64_t)kernels_of(product)->lanes);
    else if (packing_pays(product))
        width = 512 / xs_size_of(product->b.type);
    return xs_max(1, width);
}

static int64_t row_bytes(const struct xs_spmm_product *product, aclDataType type)
{
    return pass_width(product) * xs_size_of(type);
}

static double lines_in(int64_t bytes)
{
    return (double)xs_ceil_div(bytes, XS_CACHE_LINE);
}

static double lines_of_sums(const struct xs_spmm_product *product)
{
    return (double)xs_max(XS_CACHE_LINE / 2, row_bytes(product, xs_types[product->a.type].sum)) /
           XS_CACHE_LINE;
}

/* Of one entry, whose row of B is in L1. */
static double arithmetic(const struct xs_spmm_product *product)
{
    return XS_VECTOR_CYCLES * (double)xs_ceil_div(pass_width(product), kernels_of(product)->lanes);
}

static double tiles_of(const struct xs_spmm_product *product)
{
    return (double)xs_ceil_div(pass_width(product), xs_stripe_width(product));
}

int64_t xs_bytes_of_b_row(const struct xs_spmm_product *product)
{
    return row_bytes(product, product->b.type);
}

struct xs_cache_room xs_room_for_b(const struct xs_spmm_product *product)
{
    return xs_room_for_rows(row_bytes(product, product->b.type));
}

/* ---- Strategy ---- */

/* Windows and stripes read the values in an order of their own, and so gather them on each call. */
static double gathering(const struct xs_spmm_product *product)
{
    return product->a.constant ? 0 : XS_GATHER_CYCLES;
}

/* The lines that an entry reads from B. Widening narrow values hides much of their wait. */
static double lines_to_wait_for(const struct xs_spmm_product *product)
{
    const struct xs_type *type = &xs_types[product->a.type];
    return lines_in(row_bytes(product, product->b.type)) *
           (type->size < xs_size_of(type->sum) ? 0.5 : 1);
}

/* The traits count each row's first read, but a B that fits is still there from the last call. */
static double l2_misses_of(const struct xs_spmm_product *product, double measured)
{
    return product->a.cols > xs_room_for_b(product).l2 ? measured : 0;
}

static double far_reads(const struct xs_spmm_product *product, const struct xs_traits *traits)
{
    return lines_to_wait_for(product) * l2_miss_cycles() * l2_misses_of(product, traits->l2_misses);
}

static double entry_in_row(const struct xs_spmm_product *product, const struct xs_traits *traits)
{
    return XS_ENTRY_CYCLES + arithmetic(product) +
           lines_to_wait_for(product) * XS_L1_MISS_CYCLES * traits->l1_misses +
           far_reads(product, traits);
}

static double cycles_in_rows(const struct xs_spmm_product *product, const struct xs_traits *traits)
{
    return (double)traits->entries * entry_in_row(product, traits) +
           (double)product->a.rows * (XS_ROW_CYCLES + lines_of_sums(product));
}

double xs_cycles_of_product(const struct xs_spmm_product *product, const struct xs_traits *traits)
{
    return cycles_in_rows(product, traits) * (double)product->b.cols / (double)pass_width(product);
}

struct xs_costs xs_costs_of(const struct xs_spmm_product *product, const struct xs_traits *traits)
{
    const double tiles = tiles_of(product);
    return (struct xs_costs){
        .entry_in_row = entry_in_row(product, traits),
        .row = XS_ROW_CYCLES,
        /* A window's tile takes 3 cycles for a column, which hides an L1 miss. Several tiles
         * read a row of B in pieces, which the processor's prefetching cannot follow. */
        .entry_in_window = 0.8 * (arithmetic(product) - XS_VECTOR_CYCLES) +
                           (tiles > 1 ? 1.4 : 1) * far_reads(product, traits) + gathering(product),
        .column = 3 * tiles,
        .run = 1 + 3 * tiles,
        .unforeseen_run = XS_MISPREDICTION_CYCLES,
        .window = 12 + 8 * tiles,
    };
}

static double cycles_in_windows(const struct xs_spmm_product *product,
                                const struct xs_traits *traits, const struct xs_costs *costs)
{
    const double windows = (double)product->a.rows / XS_WINDOW_HEIGHT,
                 entries = (double)traits->entries;
    return entries * (costs->entry_in_window + (1 - traits->shared) * costs->column) +
           windows * (costs->window + 3 * costs->run) +
           (double)product->a.rows * lines_of_sums(product);
}

/* The most rows of B that L1 holds at a stripe's width, within the room that the plan has. */
static int64_t stripe_columns(const struct xs_spmm_product *product)
{
    const int64_t bytes =
        xs_min(product->b.cols, xs_stripe_width(product)) * xs_size_of(product->b.type);
    const int64_t fit =
        xs_cpu()->l1_bytes * 3 / 4 / xs_round_up(xs_max(bytes, 1), XS_CACHE_LINE / 2);
    return xs_max(fit, xs_ceil_div(product->a.cols, xs_plan_most_stripes(&product->a)));
}

static double cycles_in_stripes(const struct xs_spmm_product *product,
                                const struct xs_traits *traits, int64_t columns)
{
    const struct xs_sparse *a = &product->a;
    const double sum_lines = lines_of_sums(product),
                 b_lines = lines_in(row_bytes(product, product->b.type));
    const double tiles = tiles_of(product);
    const double misses =
        fmax(0, 1 - (double)xs_cpu()->l1_bytes * tiles /
                        ((double)columns * (double)row_bytes(product, product->b.type)));
    const double entry =
        XS_ENTRY_CYCLES * tiles + 1.15 * arithmetic(product) + b_lines * XS_L1_MISS_CYCLES * misses;
    const double visit = XS_ROW_CYCLES * tiles + sum_lines * XS_COPY_CYCLES;
    const double packing = (double)a->cols * b_lines * XS_COPY_CYCLES *
                           (double)xs_max(2, xs_ceil_div(a->rows, XS_STRIPE_ROWS));
    return (double)traits->entries * entry +
           (double)a->rows * (double)xs_ceil_div(a->cols, columns) * visit + packing;
}

static bool leaves_the_caches(const struct xs_spmm_product *product)
{
    const double bytes = (double)product->b.rows * (double)row_bytes(product, product->b.type) +
                         (double)product->c.rows * (double)row_bytes(product, product->c.type);
    return bytes >= XS_L3_SHARE_OF_SPMM * (double)xs_usable_l3_bytes();
}

/* C's bytes over those of the L2 caches that write it. */
static double c_over_l2(const struct xs_spmm_product *product)
{
    return (double)product->c.rows * (double)row_bytes(product, product->c.type) /
           ((double)product->threads * (double)xs_cpu()->l2_bytes);
}

/* A cached store first reads its line, which from a far L3 costs as much as sending it to memory.
 */
static bool streaming_pays(const struct xs_spmm_product *product)
{
    if (row_bytes(product, product->c.type) < 2 * (int64_t)XS_CACHE_LINE)
        return false;
    return l3_is_far() ? c_over_l2(product) >= 1.25
                       : leaves_the_caches(product) && c_over_l2(product) >= 2;
}

/* The fall in L2 misses that repays writing C out of order. That costs little if whole lines are
 * streamed, and too much if C must be transposed. */
static double gain_to_reorder(const struct xs_spmm_product *product)
{
    if (!xs_dense_has_contiguous_rows(&product->c) ||
        row_bytes(product, product->b.type) < 2 * (int64_t)XS_CACHE_LINE)
        return INFINITY;
    const bool whole_lines = row_bytes(product, product->c.type) % XS_CACHE_LINE == 0;
    const bool cheap = leaves_the_caches(product) ||
                       (l3_is_far() && (streaming_pays(product) || lines_of_sums(product) >= 4));
    return (whole_lines && cheap ? 0.5 : 1.4) / l2_miss_cycles();
}

/* No order saves the first read of each row of B. */
static bool reordering_may_pay(const struct xs_spmm_product *product,
                               const struct xs_traits *traits)
{
    return (double)product->a.cols <
           (traits->l2_misses - gain_to_reorder(product)) * (double)traits->entries;
}

/* Wider rows keep the core busy one at a time, and gain by writing C in order. */
static bool is_narrow(const struct xs_spmm_product *product)
{
    return tiles_of(product) == 1 && lines_of_sums(product) <= 3;
}

/* Where the registers hold only half a slice, its loops run twice, which short rows do not repay.
 */
static bool slicing_pays(const struct xs_spmm_product *product)
{
    const bool in_halves = 4 * pass_width(product) > 3 * xs_stripe_width(product);
    return is_narrow(product) && (!in_halves || product->a.nnz / 10 >= product->a.rows);
}

void xs_choose_strategy(const struct xs_spmm_product *product, struct xs_spmm_summary *summary)
{
    const struct xs_traits *traits = &summary->traits;
    const struct xs_costs costs = xs_costs_of(product, traits);
    const int64_t columns = stripe_columns(product);
    const bool can_stripe = traits->sorted && columns < product->a.cols;
    const bool may_window = traits->shared >= XS_SHARED_FOR_WINDOWS;
    struct xs_estimates *cycles = &summary->cycles;

    cycles->rows = cycles_in_rows(product, traits);
    cycles->windows = cycles_in_windows(product, traits, &costs);
    cycles->stripes = can_stripe ? cycles_in_stripes(product, traits, columns) : INFINITY;

    struct xs_strategy s = {.slices = slicing_pays(product)};
    if (cycles->stripes < (may_window ? fmin(cycles->rows, cycles->windows) : cycles->rows))
        s = (struct xs_strategy){.slices = true, .stripe_columns = columns};
    else if (may_window && cycles->windows < 1.1 * cycles->rows) /* Some chunks gain. */
        s.windows = XS_WHERE_CHEAPER;
    else
        s.reorder = reordering_may_pay(product, traits);
    summary->strategy = forced_strategy ? *forced_strategy : s;
}

struct xs_reordering_goal xs_goal_of_reordering(const struct xs_spmm_product *product,
                                                const struct xs_traits *traits)
{
    const double misses = forced_strategy ? INFINITY : traits->l2_misses;
    const double gain = forced_strategy ? 0 : gain_to_reorder(product);
    return (struct xs_reordering_goal){xs_room_for_b(product), misses - XS_EARLY_GAIN * gain,
                                       misses - gain};
}

/* ---- Earning a plan ---- */

/* From the shape alone, as if the columns were random. */
static struct xs_traits scattered_traits(const struct xs_spmm_product *product)
{
    const struct xs_cache_room room = xs_room_for_b(product);
    const double cols = (double)xs_max(product->a.cols, 1);
    return (struct xs_traits){.entries = product->a.nnz,
                              .l1_misses = fmax(0, 1 - (double)room.l1 / cols),
                              .l2_misses = fmax(0, 1 - (double)room.l2 / cols)};
}

double xs_price_of_plan(const struct xs_spmm_product *product)
{
    const struct xs_sparse *a = &product->a;
    const struct xs_traits traits = scattered_traits(product);
    return (XS_SPMM_PLANNING_CYCLES + xs_regrouping_cycles(a) +
            (reordering_may_pay(product, &traits) ? XS_REORDERING_CYCLES : 0)) *
           (double)(a->nnz + a->rows + 1);
}

/* Whether the model would arrange A for this product much as it did for another. */
static bool serves_as_well(const struct xs_spmm_product *product,
                           const struct xs_spmm_summary *other)
{
    struct xs_spmm_summary own = *other;
    if (xs_bytes_of_b_row(product) > other->row_bytes && other->traits.l1_misses > 0.5)
        own.traits.l2_misses = fmax(own.traits.l2_misses, scattered_traits(product).l2_misses);
    xs_choose_strategy(product, &own);

    const struct xs_strategy *want = &own.strategy, *have = &other->strategy;
    if (want->stripe_columns || have->stripe_columns)
        return want->stripe_columns <= 2 * have->stripe_columns &&
               have->stripe_columns <= 2 * want->stripe_columns;
    return (have->slices ? is_narrow(product) : !want->slices) &&
           (!want->windows || have->windows) &&
           (!want->reorder || other->traits.reordered_l2_misses >= 0);
}

double xs_regret_of(const struct xs_spmm_product *product, const struct xs_spmm_summary *summary)
{
    const struct xs_traits traits = scattered_traits(product);
    const double cycles = xs_cycles_of_product(product, &traits);
    if (!summary)
        return cycles *
               (xs_is_stored_by_rows(&product->a) ? XS_SPMM_SAVED_SHARE : XS_SPMM_SCATTER_SHARE);
    if (summary->strategy.reorder && !xs_dense_has_contiguous_rows(&product->c))
        return 2 * cycles; /* Each element of C would go to a cache line of its own. */
    if (serves_as_well(product, summary))
        return 0;
    /* Stripes of the wrong size are worse than none. */
    return cycles * XS_SPMM_SAVED_SHARE * (summary->stripes > 1 ? 1.5 : 0.5);
}

/* ---- Tactics ---- */

/* The core asks for lines from L2 as fast as they come if each load takes one whole. */
static bool loads_whole_lines(const struct xs_spmm_product *product)
{
    const xishu_dense *b = &product->b;
    const int64_t size = xs_size_of(b->type);
    return kernels_of(product)->lanes * xs_size_of(xs_types[b->type].sum) == XS_CACHE_LINE &&
           (packing_pays(product) || !xs_dense_has_contiguous_rows(b) ||
            ((uintptr_t)b->data | (uintptr_t)(b->row_stride * size)) % XS_CACHE_LINE == 0);
}

/* How many entries ahead to ask for B. Memory needs more lines on their way than L3 does. */
static int prefetch_distance(const struct xs_spmm_product *product,
                             const struct xs_spmm_summary *summary)
{
    const struct xs_traits *traits = &summary->traits;
    const double lines = lines_in(row_bytes(product, product->b.type));
    const double misses = l2_misses_of(
        product, summary->strategy.reorder ? traits->reordered_l2_misses : traits->l2_misses);
    const bool far = leaves_the_caches(product);
    bool wanted;

    if (2 * summary->windowed_entries > traits->entries)
        wanted = far && lines >= 4;
    else if (lines_of_sums(product) < 4) /* The core runs far ahead of such short steps. */
        wanted = (far || (l3_is_far() && lines >= 2)) && misses >= XS_MISSES_FOR_SHORT_ROWS;
    else
        wanted = misses >= XS_MISSES_FOR_LONG_ROWS ||
                 (traits->l1_misses >= 0.5 && !loads_whole_lines(product));
    if (!wanted)
        return 0;

    /* What is on its way must not push out of L1 what is about to be used. */
    const double room =
        (double)xs_cpu()->l1_bytes / 4 / XS_CACHE_LINE / fmax(traits->l1_misses, 0.25);
    const double ahead = fmin((far ? 112 : 32) / fmax(misses, 0.25), room) / lines;
    return (int)xs_clamp((int64_t)ahead, 4, far ? XS_PREFETCH_REACH : l3_is_far() ? 16 : 12);
}

struct xs_tactics xs_choose_tactics(const struct xs_spmm_product *product,
                                    const struct xs_spmm_summary *summary)
{
    if (forced_tactics)
        return *forced_tactics;
    if (summary->stripes > 1)
        return (struct xs_tactics){.pass_width = product->c.cols,
                                   .stream_c = streaming_pays(product)};
    return (struct xs_tactics){.pass_width = pass_width(product),
                               .pack_b = packing_pays(product),
                               .stream_c = streaming_pays(product),
                               .prefetch = prefetch_distance(product, summary),
                               .prefetch_c = l3_is_far() && c_over_l2(product) >= 0.75};
}
