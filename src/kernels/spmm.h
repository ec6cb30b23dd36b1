/* The inner loops of SpMM, over a row-major B and C. Every sum runs through a row's entries in
 * their stored order, whatever the width, so cutting the columns differently changes no bit. */
#ifndef XS_KERNELS_SPMM_H
#define XS_KERNELS_SPMM_H

#include "kernels/panel.h"

/* Some rows of A. The i-th has columns col[start[i] : start[i + 1]]. */
struct xs_spmm_rows {
    int64_t count;
    const int32_t *start;
    const void *col; /* int32, or int64 if wide_columns */
    bool wide_columns;
    const void *val;
    const int32_t *val_start; /* Where in `val` each row's values begin. */
    const int32_t *target;    /* Each one's row of the output; NULL if it is i. */
};

enum xs_spmm_store {
    XS_STORE_SUMS,   /* The output takes the sums as they are. */
    XS_STORE_SCALED, /* The output is C, and takes alpha * sums + beta * C. */
};

/* n columns of B and of the output. */
struct xs_spmm_panel {
    int64_t n;
    const void *b;
    int64_t ldb;
    void *out;
    int64_t ld_out;
    enum xs_spmm_store store;
    struct xs_scaling scaling;
    void *errors; /* If not NULL, `compensated` leaves what it lost here, laid out like `out`. */
};

typedef void xs_spmm_rows_kernel(const struct xs_spmm_rows *a, const struct xs_spmm_panel *panel);

struct xs_spmm_kernels {
    int lanes;
    xs_spmm_rows_kernel *rows;        /* Fastest if neighbours are equally long. int32 columns. */
    xs_spmm_rows_kernel *wide_rows;   /* Either column width. */
    xs_spmm_rows_kernel *compensated; /* Either column width. For fp32 only. */
};

extern const struct xs_spmm_kernels *const xs_spmm_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
