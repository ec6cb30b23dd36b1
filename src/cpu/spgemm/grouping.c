#include "cpu/spgemm/product.h"

#include "runtime/settings.h"
#include "runtime/tuning.h"

enum {
    TERMS_PER_SAMPLE = 1 << 18,
    GROUPS_PER_SAMPLE = 16,
    MAX_SAMPLES = 64,
};

/* Weighs a few groups, evenly spread. */
static bool groups_are_faster(const struct xs_spgemm_run *product,
                              const struct xs_row_groups_kernels *kernels)
{
    const int64_t groups = xs_ceil_div(product->a.csr.rows, kernels->lanes);
    const int64_t affordable = xs_min(groups / GROUPS_PER_SAMPLE, product->work / TERMS_PER_SAMPLE);
    const int64_t samples = xs_clamp(affordable, 2, MAX_SAMPLES);
    int64_t together = 0, apart = 0;
    for (int64_t s = 0; s < samples; s++) {
        const int64_t first = (2 * s + 1) * groups / (2 * samples) * kernels->lanes;
        const struct xs_row_group group = xs_group_at(product, first, kernels->lanes, NULL);
        together += kernels->weigh(&group, xs_cpu()->l2_bytes / 2);
        for (int64_t i = first; i < first + group.count; i++) {
            const struct xs_row row = xs_csr_row(group.a, i);
            apart += XS_TERM_CYCLES * xs_count_terms(row, group.b) + XS_ROW_OF_B_CYCLES * row.count;
        }
    }
    return together + together / 8 < apart; /* A margin, as so few are weighed. */
}

const struct xs_row_groups_kernels *xs_choose_grouping(const struct xs_spgemm_run *product,
                                                       struct xs_accumulator_shape shape)
{
    const struct xs_algebra *algebra = &product->job->algebra;
    const struct xs_row_groups_kernels *kernels = xs_row_groups_tables[xs_isa()][algebra->sum];
    if (!kernels || algebra->kind > XISHU_MAX_MIN || product->job->has_mask || shape.hashed ||
        product->work <= XS_TERMS_FOR_GROUPS * xs_csr_nnz(&product->a.csr))
        return NULL;

    /* Their sums must stay in cache and repay their clearing, and every thread needs a few. */
    const int64_t sums = shape.width * kernels->lanes;
    if (sums * algebra->sum_size > xs_cpu()->l3_bytes / 4 ||
        sums > product->work / product->threads ||
        product->a.csr.rows < (int64_t)2 * kernels->lanes * product->threads)
        return NULL;
    return groups_are_faster(product, kernels) ? kernels : NULL;
}
