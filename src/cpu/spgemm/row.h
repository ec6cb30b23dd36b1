/* One row of a product that has no mask, or a complemented one: its size, its columns, its sums. */
#ifndef XS_CPU_SPGEMM_ROW_H
#define XS_CPU_SPGEMM_ROW_H

#include "cpu/spgemm/accumulator.h"

/* The row a * b, without the columns of `excluded`. */
struct xs_row_product {
    struct xs_row a, excluded;
    const struct xs_csr *b;
    const struct xs_row_bitmaps *bitmaps;

    /* From xs_choose_method. */
    enum xs_method method;
    int64_t terms;
    int64_t lo_stretch, hi_stretch; /* Those of a bitmap that its columns lie in. */
};

/* The room for rows of up to `longest` columns, when a worker's rows have `terms` in all. */
struct xs_accumulator_shape xs_shape_for_rows(const struct xs_csr *b, int64_t longest,
                                              int64_t terms);

void xs_choose_method(const struct xs_accumulator *acc, struct xs_row_product *row);

int64_t xs_count_columns(struct xs_accumulator *acc, const struct xs_row_product *row);

/* Sorted. They lie in acc->columns, or in B. */
struct xs_row xs_list_columns(struct xs_accumulator *acc, const struct xs_row_product *row);

/* Writes a sum for each of those columns. */
void xs_sum_columns(struct xs_accumulator *acc, const struct xs_row_product *row,
                    struct xs_row columns, void *sums);

#endif
