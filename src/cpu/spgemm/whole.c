#include "cpu/spgemm/passes.h"
#include "cpu/spgemm/product.h"
#include "cpu/spgemm/row.h"

static struct xs_survey measure_terms(const struct xs_spgemm_run *product, struct xs_range rows)
{
    struct xs_survey survey = {0, 0};
    for (int64_t i = rows.lo; i < rows.hi; i++) {
        const int64_t terms = xs_count_terms(xs_csr_row(&product->a.csr, i), &product->b.csr);
        survey.work += terms;
        survey.longest_row = xs_max(survey.longest_row, terms);
    }
    survey.longest_row = xs_min(survey.longest_row, product->b.csr.cols);
    return survey;
}

xishu_status xs_start_whole(struct xs_spgemm_run *product)
{
    XS_TRY(xs_prepare_b(product, false));
    xs_survey(product, measure_terms);
    return XISHU_OK;
}

static struct xs_accumulator_shape shape_of(const struct xs_spgemm_run *product)
{
    return xs_shape_for_rows(&product->b.csr, product->longest_row,
                             product->work / product->threads);
}

static void start_row(const struct xs_spgemm_run *product, const struct xs_accumulator *acc,
                      int64_t i, struct xs_row_product *row)
{
    row->a = xs_csr_row(&product->a.csr, i);
    row->excluded = product->job->has_mask ? xs_csr_row(&product->mask.csr, i) : (struct xs_row){0};
    row->b = &product->b.csr;
    row->bitmaps = &product->bitmaps;
    xs_choose_method(acc, row);
}

/* How many rows from i on have its columns, as the unknowns at one point of a mesh do. Their
 * products then have the same columns too. */
static int64_t count_twins(const struct xs_spgemm_run *product, int64_t i, int64_t end)
{
    int64_t next = i + 1;
    while (!product->job->has_mask && next < end && xs_csr_repeats(&product->a.csr, next))
        next++;
    return next - i;
}

/* Whether one row of B alone gives the row its top_k entries. */
static bool surely_fills_top(const struct xs_row_product *row, int64_t top_k)
{
    for (int64_t p = 0; top_k && p < row->a.count; p++)
        if (xs_csr_length(row->b, row->a.columns[p]) - row->excluded.count >= top_k)
            return true;
    return false;
}

static bool count_rows(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                       struct xs_range rows, const void *context)
{
    int64_t *counts = (int64_t *)context;
    const int64_t top_k = product->job->top_k;
    for (int64_t i = rows.lo; i < rows.hi;) {
        struct xs_row_product row;
        start_row(product, acc, i, &row);
        const int64_t count =
            surely_fills_top(&row, top_k) ? top_k : xs_kept(product, xs_count_columns(acc, &row));
        for (const int64_t end = i + count_twins(product, i, rows.hi); i < end; i++)
            counts[i] = count;
    }
    return true;
}

/* Keeps those that there are, if they are small enough. */
static xishu_status make_bitmaps(struct xs_spgemm_run *product, int64_t max_bytes)
{
    if (product->bitmaps.bytes > max_bytes)
        xs_row_bitmaps_free(&product->bitmaps);
    if (product->bitmaps.spans || !shape_of(product).width)
        return XISHU_OK;
    return xs_make_row_bitmaps(&product->b.csr, product->work, max_bytes, product->threads,
                               &product->bitmaps);
}

xishu_status xs_count_whole(struct xs_spgemm_run *product, int64_t *counts)
{
    struct xs_accumulator_shape shape = shape_of(product);
    shape.sums = 0;
    XS_TRY(make_bitmaps(product, INT64_MAX));
    return xs_visit_rows(product, shape, count_rows, counts);
}

/* The first row of a group adds up all of them. */
static void sum_in_group(const struct xs_spgemm_run *product, struct xs_accumulator *acc, int64_t i,
                         struct xs_row columns, void *sums)
{
    const struct xs_row_groups_kernels *kernels = product->groups;
    const int64_t lane = i & (kernels->lanes - 1);
    const struct xs_row_group group =
        xs_group_at(product, i - lane, kernels->lanes, xs_take_sums(acc));
    if (lane == 0)
        kernels->scatter(&group);
    kernels->collect(&group, lane, columns.columns, columns.count, sums);
}

static bool fill_rows(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                      struct xs_range rows, const void *context)
{
    const struct xs_output *out = context;
    const bool wants_sums = out->sieve || (out->values && !out->scaling.alpha_is_zero);
    for (int64_t i = rows.lo; i < rows.hi;) {
        struct xs_row_product row;
        start_row(product, acc, i, &row);
        struct xs_row found = out->known_columns
                                  ? (struct xs_row){out->offsets[i + 1] - out->offsets[i],
                                                    out->known_columns + out->offsets[i], NULL}
                                  : xs_list_columns(acc, &row);

        for (const int64_t end = i + count_twins(product, i, rows.hi); i < end; i++) {
            const int64_t first = out->sieve ? 0 : out->offsets[i];
            if (!out->sieve && xs_kept(product, found.count) != out->offsets[i + 1] - first)
                return false;
            if (wants_sums) {
                void *sums = xs_place_for_sums(acc, out, first);
                row.a.values = xs_csr_row(&product->a.csr, i).values;
                if (product->groups)
                    sum_in_group(product, acc, i, found, sums);
                else
                    xs_sum_columns(acc, &row, found, sums);
                found.values = sums;
            }
            if (out->sieve)
                xs_sift_row(product, acc, out->sieve, i, found);
            else
                xs_write_entries(product, acc, out, first, found);
        }
    }
    return true;
}

/* A fifth of the result, which by now has its room. A filtered one is small by design, and no
 * guide. */
static int64_t room_for_bitmaps(const struct xs_spgemm_run *product, const struct xs_output *out)
{
    const int64_t entry_bytes =
        xs_index_size(out->columns.wide) + xs_size_of(product->job->algebra.result);
    return product->job->top_k || out->sieve ? INT64_MAX
                                             : out->offsets[product->rows.count] / 5 * entry_bytes;
}

xishu_status xs_fill_whole(struct xs_spgemm_run *product, const struct xs_output *out)
{
    struct xs_accumulator_shape shape = shape_of(product);
    shape.held_values = xs_holds_values(product, out);
    product->groups = product->with_values && (out->values || out->sieve)
                          ? xs_choose_grouping(product, shape)
                          : NULL;
    if (product->groups)
        shape.sums *= product->groups->lanes;
    if (!out->known_columns)
        XS_TRY(make_bitmaps(product, room_for_bitmaps(product, out)));
    return xs_visit_rows(product, shape, fill_rows, out);
}
