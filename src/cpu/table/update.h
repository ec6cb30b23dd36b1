/* An optimiser, as it applies to the rows of one table. */
#ifndef XS_CPU_TABLE_UPDATE_H
#define XS_CPU_TABLE_UPDATE_H

#include "cpu/table/kernels/step.h"
#include "cpu/table/table.h"

struct xs_stepper {
    const struct xs_table_view *t;
    const struct xs_table_step_kernels *kernels;
    struct xs_table_rule rule, scattered_rule;
    char *dense_sums, *scattered_sums; /* NULL for SGD. */
    int64_t sums_pitch, sum_size;      /* In bytes. */
    uint64_t seed;
};

/* How many rows ahead to prefetch the sums. */
enum { XS_STEP_AHEAD = 8 };

struct xs_stepper xs_stepper_of(const struct xs_table_call *call, const struct xs_table_job *job);

/* These take a change that has only its gradient, its factor and its fetcher. `later` is a slot
 * that will be stepped soon. */
void xs_step_dense(const struct xs_stepper *s, int64_t slot, int64_t later,
                   struct xs_table_change *change);
void xs_step_scattered(const struct xs_stepper *s, int64_t position, int64_t count,
                       struct xs_table_change *change);

#endif
