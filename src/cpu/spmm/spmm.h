/* One plain sum of a real type, into which the driver takes a job apart. */
#ifndef XS_CPU_SPMM_SPMM_H
#define XS_CPU_SPMM_SPMM_H

#include "core/job.h"
#include "cpu/common/kernels/panel.h"

/* c = alpha * a * b + beta * c */
struct xs_spmm_product {
    struct xs_sparse a;
    xishu_dense b, c;
    struct xs_scaling scaling;
    bool compensated;
    bool rehearsal; /* Reserve the scratch that it needs, and write nothing. */
    int threads;
};

/* Describes the plan, which may be NULL, and how the product would run by it. Returns at least
 * `size` if the text was cut. */
struct xs_spmm_plan;
size_t xs_spmm_explain(const struct xs_spmm_product *product, const struct xs_spmm_plan *plan,
                       char *text, size_t size);

#endif
