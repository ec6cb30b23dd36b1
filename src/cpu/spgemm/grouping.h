/* Decides whether a product's rows are added up in groups. See cpu/spgemm/kernels/row_groups.h. */
#ifndef XS_CPU_SPGEMM_GROUPING_H
#define XS_CPU_SPGEMM_GROUPING_H

#include "cpu/spgemm/kernels/row_groups.h"
#include "cpu/spgemm/product.h"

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

#endif
