/* The inner loops of SpMM, over a row-major B and C. Each sum is one chain of multiply-adds over
 * its row's entries, in the order given. */
#ifndef XS_CPU_SPMM_KERNELS_SPMM_H
#define XS_CPU_SPMM_KERNELS_SPMM_H

#include "runtime/cpu.h"
#include "runtime/types.h"

enum {
    XS_WINDOW_HEIGHT = 3,
    XS_WINDOW_MASKS = 1 << XS_WINDOW_HEIGHT,
    XS_RUN_COLUMNS = UINT16_MAX >> XS_WINDOW_HEIGHT, /* At most. */
    XS_PREFETCH_REACH = 32, /* How far past its last column a kernel may look, if it prefetches. */
};

/* Some rows of A. The i-th has columns col[start[i] : start[i + 1]]. */
struct xs_spmm_rows {
    int64_t count;
    const int32_t *start;
    const void *col; /* int32, or int64 if wide_columns */
    bool wide_columns;
    bool alike;     /* Neighbours are long, or equally long, and so best advance together. */
    bool one_value; /* Each row has one value, for all its entries. */
    const void *val;
    const int32_t *val_start; /* Where in `val` each row's values begin. */
    const int32_t *target;    /* Each one's row of the output. */
};

/* A window is a few neighbouring rows, which store a column once however many of them hold it. Its
 * columns come in runs that the same rows hold, so nothing is padded: a column has one value for
 * each bit of its run's mask. A run without a mask ends the window, and counts its rows. */
static inline uint16_t xs_window_run(unsigned mask, int64_t count)
{
    return (uint16_t)(count << XS_WINDOW_HEIGHT | mask);
}

struct xs_spmm_windows {
    int64_t rows;
    const uint16_t *runs;
    const int32_t *col;
    const void *val;
};

enum xs_spmm_store {
    XS_STORE_SUMS,     /* The output takes the sums as they are. */
    XS_STORE_SCALED,   /* The output is C, and takes alpha * sums + beta * C. */
    XS_STORE_STREAMED, /* Likewise, past the caches. Its rows are whole, aligned cache lines. */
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

    const void *earlier; /* If not NULL, sums for `rows` to go on from. */
    int64_t ld_earlier;
    int prefetch;      /* How many entries ahead to ask for B; 0 for not at all. */
    bool prefetch_out; /* The output is far away, and is worth asking for a few rows early. */
    void *errors; /* If not NULL, `compensated` leaves what it lost here, laid out like `out`. */
};

typedef void xs_spmm_rows_kernel(const struct xs_spmm_rows *a, const struct xs_spmm_panel *panel);

struct xs_spmm_kernels {
    int lanes, window_vectors;        /* The latter in the widest tile of a window or slice. */
    xs_spmm_rows_kernel *rows;        /* Fastest if neighbours are equally long. int32 columns. */
    xs_spmm_rows_kernel *wide_rows;   /* Either column width. */
    xs_spmm_rows_kernel *compensated; /* Either column width. For fp32 only. */
    void (*windows)(const struct xs_spmm_windows *a, const struct xs_spmm_panel *panel);
};

extern const struct xs_spmm_kernels *const xs_spmm_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

/* For processors with AVX-512 VNNI, which multiplies and adds integers in one step. */
extern const struct xs_spmm_kernels *const xs_spmm_vnni_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
