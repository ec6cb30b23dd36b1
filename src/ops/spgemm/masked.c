#include "formats/canonical.h"
#include "formats/values.h"
#include "ops/spgemm/match.h"
#include "ops/spgemm/passes.h"
#include "runtime/memory.h"

/* Putting B in its other order costs about this much matching, for each entry. */
enum { TRANSPOSE_COST = 24 };

static struct xs_match match_for(const struct xs_product *product, int64_t i, bool by_dots)
{
    return (struct xs_match){.a = xs_csr_row(&product->a.csr, i),
                             .wanted = xs_csr_row(&product->mask.csr, i),
                             .b = by_dots ? &product->b_transposed.csr : &product->b.csr,
                             .by_dots = by_dots};
}

static bool is_idle(const struct xs_product *product, int64_t i)
{
    return !xs_csr_length(&product->a.csr, i) || !xs_csr_length(&product->mask.csr, i);
}

/* While B is there in one order only. */
static struct xs_survey measure_matches(const struct xs_product *product, struct xs_range rows)
{
    struct xs_survey survey = {0, 0};
    for (int64_t i = rows.lo; i < rows.hi; i++)
        if (!is_idle(product, i)) {
            const struct xs_match match = match_for(product, i, !product->b.csr.offsets);
            survey.work += xs_match_cost(&match);
            survey.longest_row =
                xs_max(survey.longest_row, xs_max(match.a.count, match.wanted.count));
        }
    return survey;
}

static struct xs_match cheaper_match(const struct xs_product *product, int64_t i)
{
    if (!product->b.csr.offsets || !product->b_transposed.csr.offsets)
        return match_for(product, i, !product->b.csr.offsets);
    const struct xs_match by_rows = match_for(product, i, false),
                          by_dots = match_for(product, i, true);
    return xs_match_cost(&by_dots) < xs_match_cost(&by_rows) ? by_dots : by_rows;
}

static bool sample_rows(const struct xs_product *product, struct xs_accumulator *acc,
                        struct xs_range rows, const void *context)
{
    const int64_t *offsets = product->mask.csr.offsets, size = acc->algebra->sum_size;
    const int64_t first = offsets[rows.lo], count = offsets[rows.hi] - first;
    (void)context;
    memset(product->found + first, 0, (size_t)count);
    if (product->sampled)
        xs_clear_sums(acc->algebra, xs_at(product->sampled, first * size), count);

    for (int64_t i = rows.lo; i < rows.hi; i++)
        if (!is_idle(product, i)) {
            struct xs_match match = cheaper_match(product, i);
            match.sums = product->sampled ? xs_at(product->sampled, offsets[i] * size) : NULL;
            match.found = product->found + offsets[i];
            xs_add_matches(acc, acc->shape.width ? XS_DENSE : XS_HASHED, &match);
        }
    return true;
}

/* B as it comes, and in the other order too if that may save more than it costs. */
static xishu_status prepare_orders(struct xs_product *product)
{
    const struct xs_sparse *b = &product->job->b;
    const bool by_columns = b->format == XISHU_FORMAT_CSC && b->nnz > 0;
    XS_TRY(xs_prepare_b(product, by_columns));
    xs_survey(product, measure_matches);
    const int64_t other_lines = by_columns ? product->inner.count : product->cols.count;
    if (product->work <= TRANSPOSE_COST * b->nnz + 4 * other_lines ||
        xs_is_hypersparse(other_lines, b->nnz))
        return XISHU_OK;
    return xs_prepare_b(product, !by_columns);
}

static struct xs_accumulator_shape shape_of(const struct xs_product *product)
{
    const int64_t width = xs_max(product->b.csr.offsets ? product->cols.count : 0,
                                 product->b_transposed.csr.offsets ? product->inner.count : 0);
    if (xs_is_hypersparse(width, xs_min(product->work / product->threads, product->job->b.nnz)))
        return (struct xs_accumulator_shape){.hashed = product->longest_row};
    return (struct xs_accumulator_shape){.width = width};
}

xishu_status xs_start_masked(struct xs_product *product)
{
    const int64_t entries = xs_csr_nnz(&product->mask.csr);
    XS_TRY(prepare_orders(product));
    product->found = xs_alloc(entries, 1);
    if (product->with_values)
        product->sampled = xs_alloc(entries, (size_t)product->job->algebra.sum_size);
    if (!product->found || (product->with_values && !product->sampled))
        return XISHU_ERROR_MEMORY;
    return xs_visit_rows(product, shape_of(product), sample_rows, NULL);
}

static bool count_rows(const struct xs_product *product, struct xs_accumulator *acc,
                       struct xs_range rows, const void *context)
{
    const int64_t *offsets = product->mask.csr.offsets;
    (void)acc;
    for (int64_t i = rows.lo; i < rows.hi; i++) {
        int64_t count = 0;
        for (int64_t p = offsets[i]; p < offsets[i + 1]; p++)
            count += product->found[p];
        ((int64_t *)context)[i] = xs_kept(product, count);
    }
    return true;
}

xishu_status xs_count_masked(struct xs_product *product, int64_t *counts)
{
    return xs_visit_rows(product, (struct xs_accumulator_shape){0}, count_rows, counts);
}

static bool fill_rows(const struct xs_product *product, struct xs_accumulator *acc,
                      struct xs_range rows, const void *context)
{
    const struct xs_output *out = context;
    const struct xs_csr mask = product->mask.csr;
    const int64_t size = acc->algebra->sum_size;
    const uint8_t *found = product->found;
    const void *sampled = product->sampled;
    for (int64_t i = rows.lo; i < rows.hi; i++) {
        int64_t count = 0;
        if (out->offsets[i] == out->offsets[i + 1])
            continue;
        for (int64_t p = mask.offsets[i]; p < mask.offsets[i + 1]; p++) {
            acc->columns[count] = mask.columns[p];
            xs_copy_value(acc->values, count, sampled, p, size);
            count += found[p];
        }
        xs_write_row(product, acc, out, i, (struct xs_row){count, acc->columns, acc->values});
    }
    return true;
}

xishu_status xs_fill_masked(struct xs_product *product, const struct xs_output *out)
{
    const struct xs_accumulator_shape shape = {.longest = product->longest_row,
                                               .held_values = true};
    return xs_visit_rows(product, shape, fill_rows, out);
}
