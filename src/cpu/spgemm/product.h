/* A product under way: its operands in the kernels' form, and its rows cut into tasks. */
#ifndef XS_CPU_SPGEMM_PRODUCT_H
#define XS_CPU_SPGEMM_PRODUCT_H

#include "core/job.h"
#include "cpu/spgemm/accumulator.h"
#include "cpu/spgemm/kernels/column_sets.h"
#include "cpu/spgemm/kernels/row_groups.h"
#include "cpu/spgemm/semiring/operand.h"
#include "xishu/core.h"

struct xs_spgemm_run {
    const struct xs_spgemm_job *job;
    bool with_values;
    struct xs_labels rows, inner, cols;
    struct xs_csr_operand a, mask;
    struct xs_csr_operand b, b_transposed; /* Under a plain mask, either may have no offsets. */
    struct xs_row_bitmaps bitmaps;

    /* From xs_survey. */
    int64_t work, longest_row, tasks;
    int threads;

    const struct xs_row_groups_kernels *groups; /* If rows go in groups, which no task splits. */

    /* Under a plain mask, for each of its entries: the sum, and whether that has a term. */
    void *sampled;
    uint8_t *found;
    int32_t *found_in_row;
};

/* Close `out` even after a failure. */
xishu_status xs_open_product(const struct xs_spgemm_job *job, bool with_values,
                             struct xs_spgemm_run *out);
void xs_close_product(struct xs_spgemm_run *product);

/* Makes `b` or `b_transposed`. */
xishu_status xs_prepare_b(struct xs_spgemm_run *product, bool transposed);

struct xs_range {
    int64_t lo, hi;
};

struct xs_survey {
    int64_t work, longest_row;
};

/* Sums up what `measure` says of each range of rows, and cuts the tasks to suit. */
typedef struct xs_survey xs_surveyor(const struct xs_spgemm_run *product, struct xs_range rows);
void xs_survey(struct xs_spgemm_run *product, xs_surveyor *measure);

/* Calls `visit` for all the rows, in parallel, each time with an accumulator of this shape. It
 * returns false if a row lacks the size that was counted. */
typedef bool xs_row_visitor(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                            struct xs_range rows, const void *context);
xishu_status xs_visit_rows(const struct xs_spgemm_run *product, struct xs_accumulator_shape shape,
                           xs_row_visitor *visit, const void *context);

/* How many of a row's entries are kept. */
static inline int64_t xs_kept(const struct xs_spgemm_run *product, int64_t entries)
{
    return product->job->top_k ? xs_min(entries, product->job->top_k) : entries;
}

/* The kernels, or NULL if single rows, with accumulators of this shape, would be faster. */
const struct xs_row_groups_kernels *xs_choose_grouping(const struct xs_spgemm_run *product,
                                                       struct xs_accumulator_shape shape);

/* The group that starts at row `first`. */
static inline struct xs_row_group xs_group_at(const struct xs_spgemm_run *product, int64_t first,
                                              int64_t lanes, void *sums)
{
    const struct xs_csr *a = &product->a.csr;
    return (struct xs_row_group){
        a,   &product->b.csr, first, xs_min(lanes, a->rows - first), product->job->algebra.kind,
        sums};
}

/* For a product of this many terms. If they would not repay their making, or not fit, there are
 * none. */
xishu_status xs_make_row_bitmaps(const struct xs_csr *b, int64_t terms, int64_t max_bytes,
                                 int threads, struct xs_row_bitmaps *out);
void xs_row_bitmaps_free(struct xs_row_bitmaps *bitmaps);

#endif
