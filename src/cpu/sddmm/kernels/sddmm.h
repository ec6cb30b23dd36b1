/* The inner loops of SDDMM. They take dot products four at a time, so that adding across lanes is
 * shared, from flat lists, so that no branch depends on the length of a row. */
#ifndef XS_CPU_SDDMM_KERNELS_SDDMM_H
#define XS_CPU_SDDMM_KERNELS_SDDMM_H

#include "cpu/common/kernels/row_range.h"
#include "runtime/types.h"

enum { XS_QUAD = 4 };

/* Four entries of a row, which share their loads of x, and whose values are neighbours. */
struct xs_quad {
    uint32_t row, position, col[XS_QUAD];
};

struct xs_single {
    uint32_t row, position, col;
};

/* Entries in any order, whose rows and positions count from row_lo and position_lo. The singles are
 * a multiple of four: the last may be repeated. */
struct xs_sddmm_list {
    int64_t row_lo, position_lo, quad_count, single_count;
    const struct xs_quad *quads;
    const struct xs_single *singles;
    int prefetch; /* How many entries ahead to ask for rows of x and y; 0 for not at all. */
};

/* out[p, h] = alpha * x[h][i, :] . y[h][j, :] + beta * out[p, h], for each entry p at (i, j). */
struct xs_sddmm_operands {
    int64_t width, heads;
    xishu_stack x, y;
    xishu_dense out;
    struct xs_scaling scaling;
    bool conjugate_x, conjugate_y;
};

struct xs_sddmm_kernels {
    /* One head. */
    void (*list)(const struct xs_sddmm_list *list, const struct xs_sddmm_operands *o, int64_t head);

    /* Four heads of an entry at a time. There are at least four, contiguous in out, and beta is 0.
     */
    void (*heads)(const struct xs_row_range *a, const struct xs_sddmm_operands *o);
};

extern const struct xs_sddmm_kernels *const xs_sddmm_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
