#include "cpu/spgemm/match.h"
#include "cpu/spgemm/passes.h"
#include "formats/convert/canonical.h"
#include "formats/values.h"
#include "runtime/memory.h"

enum {
    TRANSPOSE_COST = 24, /* Putting B in its other order, for each entry, in matches. */
    MATCH_COST = 3,      /* A match, in terms of the `sample` kernel. */
    RUN = 2048,          /* Entries of the mask that are picked over at once. */
};

static struct xs_match match_for(const struct xs_spgemm_run *product, int64_t i, bool by_dots)
{
    return (struct xs_match){.a = xs_csr_row(&product->a.csr, i),
                             .wanted = xs_csr_row(&product->mask.csr, i),
                             .b = by_dots ? &product->b_transposed.csr : &product->b.csr,
                             .by_dots = by_dots};
}

/* While B is there in one order only. A bound that needs no loop for each row. */
static struct xs_survey bound_matches(const struct xs_spgemm_run *product, struct xs_range rows)
{
    const struct xs_csr *a = &product->a.csr, *mask = &product->mask.csr;
    const bool by_dots = !product->b.csr.offsets;
    const struct xs_csr *walk = by_dots ? mask : a;
    const struct xs_row all = {walk->offsets[rows.hi] - walk->offsets[rows.lo],
                               walk->columns + walk->offsets[rows.lo], NULL};
    struct xs_survey survey = {
        xs_count_terms(all, by_dots ? &product->b_transposed.csr : &product->b.csr) +
            4 * (mask->offsets[rows.hi] - mask->offsets[rows.lo]),
        0};
    for (int64_t i = rows.lo; i < rows.hi; i++)
        survey.longest_row =
            xs_max(survey.longest_row, xs_max(xs_csr_length(a, i), xs_csr_length(mask, i)));
    return survey;
}

/* Whether the `sample` kernel can stand in for matching by rows. */
static bool can_sample(const struct xs_spgemm_run *product)
{
    return product->with_values && product->job->algebra.kernels->sample;
}

static bool prefers_dots(const struct xs_spgemm_run *product, const struct xs_accumulator *acc,
                         int64_t i)
{
    if (!product->b.csr.offsets || !product->b_transposed.csr.offsets)
        return !product->b.csr.offsets;
    const struct xs_match by_rows = match_for(product, i, false),
                          by_dots = match_for(product, i, true);
    return xs_match_cost(&by_dots) * (acc->shape.sums ? MATCH_COST : 1) < xs_match_cost(&by_rows);
}

static void match_row(const struct xs_spgemm_run *product, struct xs_accumulator *acc, int64_t i,
                      bool by_dots)
{
    struct xs_match match = match_for(product, i, by_dots);
    const int64_t first = product->mask.csr.offsets[i];
    int32_t count = 0;
    match.found = memset(product->found + first, 0, (size_t)match.wanted.count);
    if (product->sampled) {
        match.sums = xs_at(product->sampled, first * acc->algebra->sum_size);
        xs_clear_sums(acc->algebra, match.sums, match.wanted.count);
    }
    if (match.a.count > 0 && match.wanted.count > 0)
        xs_add_matches(acc, acc->shape.width ? XS_DENSE : XS_HASHED, &match);
    for (int64_t w = 0; w < match.wanted.count; w++)
        count += match.found[w];
    product->found_in_row[i] = count;
}

static bool sample_rows(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                        struct xs_range rows, const void *context)
{
    const struct xs_masked_product job = {product->a.csr,
                                          product->b.csr,
                                          product->mask.csr,
                                          product->sampled,
                                          product->found,
                                          product->found_in_row,
                                          acc->shape.sums ? xs_take_sums(acc) : NULL,
                                          acc->found};
    (void)context;
    if (job.dense_sums && !product->b_transposed.csr.offsets) {
        acc->algebra->kernels->sample(&job, rows.lo, rows.hi);
        return true;
    }
    for (int64_t i = rows.lo; i < rows.hi; i++) {
        const bool by_dots = prefers_dots(product, acc, i);
        if (job.dense_sums && !by_dots)
            acc->algebra->kernels->sample(&job, i, i + 1);
        else
            match_row(product, acc, i, by_dots);
    }
    return true;
}

/* B as it comes, and in the other order too if that may save more than it costs. */
static xishu_status prepare_orders(struct xs_spgemm_run *product)
{
    const struct xs_sparse *b = &product->job->b;
    const bool by_columns = b->format == XISHU_FORMAT_CSC && b->nnz > 0;
    XS_TRY(xs_prepare_b(product, by_columns));
    xs_survey(product, bound_matches);
    const int64_t other_lines = by_columns ? product->inner.count : product->cols.count;
    const int64_t transposing = TRANSPOSE_COST * b->nnz + 4 * other_lines;
    const bool repays = !can_sample(product) ? product->work > transposing
                        : by_columns         ? product->work * MATCH_COST > transposing
                                             : product->work > transposing * MATCH_COST;
    if (!repays || xs_is_hypersparse(other_lines, b->nnz))
        return XISHU_OK;
    return xs_prepare_b(product, !by_columns);
}

static struct xs_accumulator_shape shape_of(const struct xs_spgemm_run *product)
{
    const int64_t width = xs_max(product->b.csr.offsets ? product->cols.count : 0,
                                 product->b_transposed.csr.offsets ? product->inner.count : 0);
    if (xs_is_hypersparse(width, xs_min(product->work / product->threads, product->job->b.nnz)))
        return (struct xs_accumulator_shape){.hashed = product->longest_row};
    const bool samples = can_sample(product) && product->b.csr.offsets;
    return (struct xs_accumulator_shape){.width = width, .sums = samples ? product->cols.count : 0};
}

xishu_status xs_start_masked(struct xs_spgemm_run *product)
{
    const int64_t entries = xs_csr_nnz(&product->mask.csr);
    XS_TRY(prepare_orders(product));
    product->found = xs_alloc(entries, 1);
    product->found_in_row = xs_alloc(product->rows.count, sizeof *product->found_in_row);
    if (product->with_values)
        product->sampled = xs_alloc(entries, (size_t)product->job->algebra.sum_size);
    if (!product->found || !product->found_in_row || (product->with_values && !product->sampled))
        return XISHU_ERROR_MEMORY;
    return xs_visit_rows(product, shape_of(product), sample_rows, NULL);
}

xishu_status xs_count_masked(struct xs_spgemm_run *product, int64_t *counts)
{
    for (int64_t i = 0; i < product->rows.count; i++)
        counts[i] = xs_kept(product, product->found_in_row[i]);
    return XISHU_OK;
}

/* The mask's entries [lo, hi) that have a term, in the accumulator. */
INLINE struct xs_row pick(const struct xs_spgemm_run *product, const struct xs_accumulator *acc,
                          int64_t lo, int64_t hi, int64_t size)
{
    const int32_t *wanted = product->mask.csr.columns;
    const uint8_t *found = product->found;
    const void *sampled = product->sampled, *values = acc->values;
    int32_t *columns = acc->columns;
    int64_t count = 0;
    for (int64_t p = lo; p < hi; p++) {
        columns[count] = wanted[p];
        xs_copy_value(values, count, sampled, p, size);
        count += found[p];
    }
    return (struct xs_row){count, columns, values};
}

static bool fill_rows(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                      struct xs_range rows, const void *context)
{
    const struct xs_output *out = context;
    const int64_t *offsets = product->mask.csr.offsets, size = acc->algebra->sum_size;
    int64_t first = out->offsets[rows.lo], row = rows.lo;
    for (int64_t lo = offsets[rows.lo], end = offsets[rows.hi], hi; lo < end; lo = hi) {
        hi = product->job->top_k ? offsets[++row] : xs_min(lo + RUN, end);
        const struct xs_row entries =
            size == 4 ? pick(product, acc, lo, hi, 4) : pick(product, acc, lo, hi, size);
        xs_write_entries(product, acc, out, first, entries);
        first += xs_kept(product, entries.count);
    }
    return true;
}

static bool sift_rows(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                      struct xs_range rows, const void *context)
{
    const struct xs_output *out = context;
    const int64_t *offsets = product->mask.csr.offsets;
    for (int64_t i = rows.lo; i < rows.hi; i++)
        xs_sift_row(product, acc, out->sieve, i,
                    pick(product, acc, offsets[i], offsets[i + 1], acc->algebra->sum_size));
    return true;
}

xishu_status xs_fill_masked(struct xs_spgemm_run *product, const struct xs_output *out)
{
    const struct xs_accumulator_shape shape = {
        .longest = product->job->top_k || out->sieve ? product->longest_row : RUN,
        .held_values = true};
    return xs_visit_rows(product, shape, out->sieve ? sift_rows : fill_rows, out);
}
