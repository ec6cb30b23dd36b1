/* SpMV's plan. */
#ifndef XS_CPU_SPMV_PLAN_H
#define XS_CPU_SPMV_PLAN_H

#include "core/job.h"
#include "cpu/spmv/kernels/spmv.h"
#include "cpu/spmv/tasks.h"

enum xs_spmv_method {
    XS_SPMV_BY_ROWS,
    XS_SPMV_BY_SLICES, /* Repacked as the analyser advises. */
    XS_SPMV_NATIVELY,  /* By the format's own kernel. */
};

/* Its arrays follow it, and are found by their offsets from it. 0 means that there is none. */
struct xs_spmv_plan {
    bool has_values; /* A copy of them. */
    enum xs_spmv_method method;
    enum xs_isa isa;
    int64_t bytes, task_count, tasks;
    int64_t most_entries; /* Of a task. */

    /* By rows. Without these, the matrix's own arrays serve. */
    int64_t offsets, columns, short_columns, source, values;
    bool wide;

    /* By slices. */
    int height;
    bool short_indices;
    bool by_position; /* They hold where the values are, as those may change. */
};

static inline void *xs_spmv_array(const struct xs_spmv_plan *plan, int64_t offset)
{
    return offset ? xs_at(plan, offset) : NULL;
}

/* NULL if A has to go by rows. */
xs_spmv_native_kernel *xs_spmv_native_kernel_for(const struct xs_sparse *a, enum xs_isa isa);

int64_t xs_spmv_plan_bytes(const struct xs_sparse *a);
xishu_status xs_spmv_write_plan(const struct xs_spmv_job *job, struct xs_spmv_plan *plan);

/* Without a plan, A is checked, and is plain or has a kernel of its own. */
xishu_status xs_spmv_execute(const struct xs_spmv_job *job, const struct xs_spmv_plan *plan);

#endif
