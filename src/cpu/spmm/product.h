/* One product in progress: what execute.c sets up, and what its tasks do with it. */
#ifndef XS_CPU_SPMM_PRODUCT_H
#define XS_CPU_SPMM_PRODUCT_H

#include "cpu/common/kernels/panel.h"
#include "cpu/spmm/plan.h"

/* Offsets in one worker's scratch. */
struct xs_worker_layout {
    int64_t tile, stripe, start, columns, values, bytes;
};

struct xs_spmm_run {
    const struct xs_spmm_product *product;
    const struct xs_spmm_plan *plan;
    const struct xs_rows *unplanned; /* If not NULL, the plan has only its cuts. */
    const struct xs_panel_kernels *panels;
    const struct xs_spmm_kernels *kernels;
    const struct xs_spmm_slice_kernels *slice_kernels;
    xs_spmm_rows_kernel *multiply;
    int64_t value_size, sum_size;

    struct xs_tactics tactics;
    bool tiled;                   /* Sums reach C through a tile and the epilogue. */
    enum xs_spmm_store store;     /* If they do not. */
    int64_t ld;                   /* Of packed B, of tiles and of partial sums. */
    int64_t groups, stripe_width; /* A striped task is a group of chunks and this many columns. */

    char *packed_b, *partial_sums, *partial_errors, *worker_scratch;
    struct xs_worker_layout worker;

    int64_t j, n; /* The current pass. */
};

/* Tasks of xs_parallel_for, over a struct xs_spmm_run. */
void xs_multiply_chunk(void *context, int64_t index, int worker);
void xs_multiply_stripes(void *context, int64_t task, int worker);

static inline bool xs_has_wide_columns(const struct xs_sparse *a)
{
    return a->cols > INT32_MAX;
}

/* Whether the kernels can read an unplanned matrix's columns where they are. */
static inline bool xs_columns_suit(const struct xs_spmm_run *p)
{
    return !p->unplanned->columns.wide && p->unplanned->columns.base == 0 &&
           !xs_has_wide_columns(&p->product->a);
}

#endif
