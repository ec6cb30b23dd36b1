/* The gradient of the stored values: one sum, in query order, for each distinct row touched. */
#ifndef XS_CPU_TABLE_GRADIENT_H
#define XS_CPU_TABLE_GRADIENT_H

#include "cpu/table/queries.h"
#include "cpu/table/update.h"

/* The queries that hit, grouped by row: the dense rows by slot, and then the scattered rows. */
struct xs_touched {
    const struct xs_table_row *rows; /* Of each query. */
    struct xs_groups groups;
    int64_t dense_groups;
    int64_t *value_starts; /* For each scattered group, and the end: its place in the gradient. */
};

xishu_status xs_table_touched(struct xs_table_call *call, const struct xs_table_row *rows,
                              int64_t count, struct xs_touched *touched);

static inline struct xs_table_row xs_touched_row(const struct xs_touched *touched, int64_t group)
{
    return touched->rows[touched->groups.sorted[touched->groups.starts[group]].item];
}

xishu_status xs_check_gradient_room(const struct xs_touched *touched,
                                    const xishu_block_gradient *gradient);

/* Sets the gradient's indices and counts. */
void xs_write_gradient_indices(const struct xs_table_call *call, const struct xs_touched *touched,
                               xishu_block_gradient *gradient);

/* Query q gives its row factors[q] * matrix[row_numbers[q]]. NULL stands for 1, and for q. */
struct xs_gradient_term {
    xishu_dense matrix;
    const int64_t *row_numbers;
    const double *factors;
};

enum { XS_MAX_GRADIENT_TERMS = 2 };

struct xs_gradient_sum {
    struct xs_gradient_term terms[XS_MAX_GRADIENT_TERMS];
    int term_count;
    xishu_block_gradient *gradient;   /* NULL if it is to be applied rather than written. */
    const struct xs_stepper *stepper; /* Set by xs_apply_gradient. */

    /* Set by xs_prepare_gradient. */
    const struct xs_table_call *call;
    struct xs_touched touched;
    struct xs_table_row *addends, *targets;
    double *factors;
    struct xs_worker_rows sums, full_rows;
};

/* All that can fail. The terms' factors may be computed afterwards. */
xishu_status xs_prepare_gradient(struct xs_table_call *call, const struct xs_table_row *rows,
                                 int64_t count, struct xs_gradient_sum *x);
void xs_write_gradient(struct xs_gradient_sum *x);

/* Steps each row as soon as its gradient is summed. It is never cancelled halfway. */
void xs_apply_gradient(struct xs_gradient_sum *x, const struct xs_stepper *stepper);

#endif
