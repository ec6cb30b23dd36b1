/* Arithmetic on CSR-Block rows, in whichever form they are stored. */
#ifndef XS_CPU_TABLE_KERNELS_SUM_H
#define XS_CPU_TABLE_KERNELS_SUM_H

#include "cpu/table/kernels/fetch.h"
#include "runtime/types.h"
#include "xishu/block_ops.h"

/* The fetcher, if there is one, was started on a list in which these rows come next. */
struct xs_table_run {
    const struct xs_table_row *rows;
    int64_t count;
    struct xs_fetcher *fetcher;
};

/* total = (sums + the sum of factors[i] * rows[i]) / divisor */
struct xs_table_sum {
    struct xs_table_run run;    /* Its fetcher is not used. */
    struct xs_lookahead *ahead; /* NULL, or started on a list in which these rows come next. */
    const double *factors;      /* NULL for ones. */
    double divisor;             /* 0 for none. */
    void *sums;  /* A row of the sum type: working space, and the total unless `out`. */
    bool resume; /* Whether `sums` starts with a value, rather than as zeros. */
    void *out;   /* A row of values, or NULL. */
};

struct xs_table_sum_kernels {
    void (*add_up)(const struct xs_table_view *t, const struct xs_table_sum *x);

    /* out[i] = rows[i] . full */
    void (*dots)(const struct xs_table_view *t, struct xs_table_run run, const void *full,
                 double *out);

    /* best = the larger of best and row in each column, where NaN is the largest. */
    void (*keep_larger)(void *best, const void *row, int64_t width);

    /* Where `row` equals `best`, moves the values of `unclaimed` to `out`. The rest of it is 0. */
    void (*claim)(const void *row, const void *best, void *unclaimed, void *out, int64_t width);

    /* gradient *= activation'(z), for ReLU or GELU, and rows of sums. */
    void (*pass_back)(const void *z, void *gradient, int64_t count, xishu_activation activation);

    /* Between values that are `stride` apart and packed doubles. */
    void (*widen)(const void *values, int64_t stride, int64_t count, double *out);
    void (*narrow)(const double *from, int64_t count, void *values, int64_t stride);
};

extern const struct xs_table_sum_kernels *const xs_table_sum_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
