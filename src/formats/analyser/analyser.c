#include "formats/analyser/analyser.h"

#include <math.h>

#include "formats/analyser/speed_model.h"
#include "formats/convert/canonical.h"
#include "formats/convert/sizes.h"

/* Larger matrices are judged by a sample of about this many entries. A glance is enough to see
 * that rows have nothing in common. */
enum { BLOCK_SAMPLE = 1 << 17, SLICE_SAMPLE = 1 << 14, SLICE_GLANCE = 1 << 10 };

/* Another format must be this much faster to be advised, as every operator runs best on CSR. */
static const double margin = 1.15;

xishu_status xs_choose_blocks(const struct xs_sparse *csr, struct xs_layout *layout,
                              struct xs_census *census)
{
    static const int sides[] = {2, 3, 4, 5, 6, 8, 16, XS_LARGEST_CHOSEN_BLOCK};
    double fewest = INFINITY;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct xs_layout trial = {XISHU_FORMAT_BSR, sides[i], sides[i]};
        struct xs_census found;
        XS_TRY(xs_count_blocks(csr, trial, csr->nnz / BLOCK_SAMPLE, INFINITY, &found));
        if (xs_layout_bytes(csr, trial, found) < fewest) {
            fewest = xs_layout_bytes(csr, trial, found);
            *layout = trial;
            *census = found;
        }
    }
    return XISHU_OK;
}

/* The values that merged slices would hold, padding included. */
static double count_merged(const struct xs_rows *a, enum xs_packing packing, int height,
                           int64_t sample)
{
    const int64_t slices = xs_ceil_div(a->rows, height), every = a->nnz / sample | 1;
    int64_t steps = 0, seen = 0;
    /* The first rows may be a border, which would outweigh a glance. */
    const int64_t first = sample == SLICE_GLANCE ? xs_min(every, slices) / 2 : 0;
    for (int64_t slice = first; slice < slices && seen < 4 * sample; slice += seen ? every : 1) {
        struct xs_merge m;
        int64_t column;
        xs_merge_start(&m, a, packing, slice * height,
                       (int)xs_min(height, a->rows - slice * height));
        for (unsigned rows; seen < 4 * sample && (rows = xs_merge_step(&m, &column)); steps++)
            seen += xs_count_bits(rows);
    }
    return seen ? (double)steps * height * (double)a->nnz / (double)seen : 0;
}

static struct xs_packing_estimate estimate_packing(const struct xs_rows *a,
                                                   const struct xs_sparse *like,
                                                   enum xs_packing packing, bool constant)
{
    const int height = (int)xs_max(xs_vector_lanes(like->type), XS_MIN_SLICE_ROWS);
    const bool sorted = packing == XS_PACK_SORTED;
    const double most = (double)xs_most_packed_values(a->nnz);
    double values = sorted ? XS_SORTED_PADDING * (double)a->nnz
                           : count_merged(a, packing, height, SLICE_GLANCE);
    if (!sorted && values < 1.5 * most)
        values = count_merged(a, packing, height, SLICE_SAMPLE);
    const struct xs_cost cost = xs_packing_cost(like, packing, height, values, constant);
    const bool fits = 1.05 * values <= most;
    return (struct xs_packing_estimate){packing, height, cost.bytes, fits ? cost.cycles : INFINITY};
}

struct xs_packing_estimate xs_choose_packing(const struct xs_rows *a, aclDataType type,
                                             bool constant)
{
    const struct xs_sparse like = {.rows = a->rows, .cols = a->cols, .nnz = a->nnz, .type = type};
    const struct xs_cost by_rows = xs_rows_cost(&like, a->source.data && !constant);
    struct xs_packing_estimate best = {XS_PACK_NOTHING, 0, by_rows.bytes, by_rows.cycles};
    if (a->nnz == 0 || !xs_can_pack(&like, constant) || (a->source.wide && !constant))
        return best;
    const enum xs_packing last = constant ? XS_PACK_COLUMNS : XS_PACK_DIAGONALS;
    for (enum xs_packing packing = XS_PACK_SORTED; packing <= last; packing++) {
        const struct xs_packing_estimate trial = estimate_packing(a, &like, packing, constant);
        best = trial.cycles < best.cycles ? trial : best;
    }
    return best;
}

static xishu_status take_census(const struct xs_sparse *a, struct xs_layout *layout,
                                struct xs_census *census)
{
    const double entries = (double)a->nnz;
    *census = (struct xs_census){0, entries};
    if (layout->format <= XISHU_FORMAT_COO || layout->format == XISHU_FORMAT_DOK)
        return XISHU_OK;

    if (layout->format == XISHU_FORMAT_DIA)
        return xs_find_diagonals(a, census, NULL);

    /* Where the rows are too many to count over, every entry is taken to be alone. */
    if (a->format == XISHU_FORMAT_COO) {
        if (layout->format == XISHU_FORMAT_BSR)
            *layout = (struct xs_layout){XISHU_FORMAT_BSR, 2, 2};
        const int64_t each = layout->format == XISHU_FORMAT_BITMAP
                                 ? 1
                                 : layout->block_rows * xs_max(layout->block_cols, 1);
        *census = (struct xs_census){entries, entries * (double)each};
        return XISHU_OK;
    }
    switch (layout->format) {
    case XISHU_FORMAT_ELL:
        *census = xs_count_slots(a, layout->block_rows);
        return XISHU_OK;
    case XISHU_FORMAT_BSR:
        return xs_choose_blocks(a, layout, census);
    default:
        return xs_count_blocks(a, *layout, a->nnz / BLOCK_SAMPLE, INFINITY, census);
    }
}

static xishu_estimate estimate_plan(const struct xs_sparse *a, const xishu_estimate *csr,
                                    double csr_cycles)
{
    static const xishu_format formats[] = {[XS_PACK_NOTHING] = XISHU_FORMAT_CSR,
                                           [XS_PACK_SORTED] = XISHU_FORMAT_ELL,
                                           [XS_PACK_DIAGONALS] = XISHU_FORMAT_DIA,
                                           [XS_PACK_COLUMNS] = XISHU_FORMAT_BSR};
    if (a->format != XISHU_FORMAT_CSR)
        return *csr;
    const struct xs_rows rows = xs_rows_in_place(a);
    const struct xs_packing_estimate best = xs_choose_packing(&rows, a->type, true);
    return (xishu_estimate){.format = formats[best.packing],
                            .block_rows = best.slice_rows,
                            .block_cols = best.packing == XS_PACK_COLUMNS,
                            .bytes = best.bytes,
                            .speed = csr_cycles / best.cycles};
}

static int advise(const xishu_analysis *analysis, bool allow_bsr)
{
    int best = 0;
    for (int i = 1; i < analysis->count; i++) {
        const xishu_estimate *e = &analysis->estimates[i], *so_far = &analysis->estimates[best];
        const double to_beat = best == 0 ? margin : so_far->speed;
        if (e->format == XISHU_FORMAT_BSR && !allow_bsr)
            continue;
        /* A refused format gives way to any smaller one. */
        if (so_far->refused ? e->bytes < so_far->bytes : !e->refused && e->speed > to_beat)
            best = i;
    }
    return best;
}

/* The zeros that fill a BSR block are entries, so BSR is advised only if every block is full. */
static xishu_status settle_advice(const struct xs_sparse *a, xishu_analysis *analysis)
{
    if (a->format == XISHU_FORMAT_COO) { /* Making any other would take time for each row. */
        while (analysis->estimates[analysis->advice].format != XISHU_FORMAT_COO)
            analysis->advice++;
        return XISHU_OK;
    }
    const int fastest = advise(analysis, true);
    const xishu_estimate *e = &analysis->estimates[fastest];
    struct xs_census whole = {0, (double)a->nnz};
    if (e->format == XISHU_FORMAT_BSR) /* The estimate's sample may have missed a gap. */
        XS_TRY(xs_count_blocks(a, (struct xs_layout){e->format, e->block_rows, e->block_cols}, 1,
                               INFINITY, &whole));
    analysis->advice = whole.values == (double)a->nnz ? fastest : advise(analysis, false);
    return XISHU_OK;
}

/* A is sorted CSR or, if it is hypersparse, COO. */
static xishu_status analyse_sorted(const struct xs_sparse *a, double limit, xishu_analysis *out)
{
    static const xishu_format formats[] = {XISHU_FORMAT_CSR, XISHU_FORMAT_CSC,   XISHU_FORMAT_COO,
                                           XISHU_FORMAT_BSR, XISHU_FORMAT_ELL,   XISHU_FORMAT_DIA,
                                           XISHU_FORMAT_DOK, XISHU_FORMAT_BITMAP};
    const double csr_cycles = xs_layout_cycles(a, (struct xs_layout){.format = XISHU_FORMAT_CSR},
                                               (struct xs_census){0, (double)a->nnz});
    xishu_analysis analysis = {.count = COUNT_OF(formats)};
    for (int i = 0; i < analysis.count; i++) {
        struct xs_layout layout = xs_default_layout(a, (struct xs_layout){.format = formats[i]});
        struct xs_census census;
        XS_TRY(take_census(a, &layout, &census));
        const double bytes = xs_layout_bytes(a, layout, census);
        analysis.estimates[i] =
            (xishu_estimate){.format = formats[i],
                             .refused = bytes > limit,
                             .block_rows = layout.block_rows,
                             .block_cols = layout.block_cols,
                             .bytes = bytes,
                             .speed = csr_cycles / xs_layout_cycles(a, layout, census)};
    }
    XS_TRY(settle_advice(a, &analysis));
    analysis.plan = estimate_plan(a, &analysis.estimates[0], csr_cycles);
    *out = analysis;
    return XISHU_OK;
}

xishu_status xs_analyse(const struct xs_sparse *a, int threads, xishu_analysis *out)
{
    /* The pattern alone is sorted: booleans always add up, and are the least to move. */
    struct xs_sparse pattern = *a, sorted;
    pattern.type = ACL_BOOL;
    const bool hypersparse = xs_is_hypersparse(a->rows / 16, a->nnz);
    XS_TRY((hypersparse ? xs_sorted_coo : xs_sorted_csr)(&pattern, true, threads, &sorted));
    sorted.type = a->type;
    const xishu_status status = analyse_sorted(&sorted, xs_default_byte_limit(a), out);
    xs_sparse_free(&sorted);
    return status;
}
