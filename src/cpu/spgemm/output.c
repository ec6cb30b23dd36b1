#include "cpu/spgemm/output.h"

#include "cpu/spgemm/accumulator.h"

/* Returns alpha * acc->values + beta * old, in acc->spare_values. */
static const void *scaled(struct xs_accumulator *acc, struct xs_spgemm_scaling scaling,
                          const void *old, int64_t count)
{
    const struct xs_algebra *algebra = acc->algebra;
    xs_clear_sums(algebra, acc->spare_values, count);
    if (!scaling.alpha_is_zero)
        algebra->kernels->add_scaled(NULL, acc->spare_values, scaling.alpha, acc->values, count);
    if (scaling.beta) {
        struct xs_algebra from_results = *algebra;
        from_results.operand = algebra->result;
        xs_widen(&from_results, old, 1, count, acc->values);
        algebra->kernels->add_scaled(NULL, acc->spare_values, scaling.beta, acc->values, count);
    }
    return acc->spare_values;
}

void xs_write_entries(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                      const struct xs_output *out, int64_t first, struct xs_row entries)
{
    const struct xs_spgemm_job *job = product->job;
    if (entries.count == 0)
        return;
    if (xs_kept(product, entries.count) < entries.count)
        entries = xs_keep_top(acc, entries, job->top_k, (job->flags & XISHU_KEEP_SMALLEST) != 0);
    if (out->columns.data)
        xs_write_labels(product->cols, entries.columns, entries.count,
                        xs_indices_from(out->columns, first));
    if (acc->shape.held_values) {
        void *results = xs_at(out->values, first * xs_size_of(job->algebra.result));
        if (out->scaling.alpha)
            entries.values = scaled(acc, out->scaling, results, entries.count);
        xs_narrow(&job->algebra, entries.values, entries.count, results);
    }
}

void xs_write_rows(const struct xs_spgemm_run *product, const int64_t *offsets,
                   const struct xs_sparse *c)
{
    const struct xs_labels rows = product->rows;
    const struct xs_indices to = c->outer;
    if (c->format == XISHU_FORMAT_COO) {
        for (int64_t i = 0; i < rows.count; i++)
            for (int64_t p = offsets[i]; p < offsets[i + 1]; p++)
                xs_set_index((void *)to.data, to.wide, p, xs_label_of(rows, i) + to.base);
        return;
    }
    for (int64_t row = 0, i = 0; row <= c->rows; row++) {
        xs_set_index((void *)to.data, to.wide, row, offsets[i] + to.base);
        i += i < rows.count && xs_label_of(rows, i) == row;
    }
}
