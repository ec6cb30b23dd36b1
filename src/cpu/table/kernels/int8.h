/* The dense rows of an int8 table, widened to fp32 in registers. Other rows are passed over. */
#ifndef XS_CPU_TABLE_KERNELS_INT8_H
#define XS_CPU_TABLE_KERNELS_INT8_H

#include "cpu/table/kernels/sum.h"

struct xs_table_int8_kernels {
    void (*add_up)(const struct xs_table_view *t, const struct xs_table_sum *x);

    /* `ld` counts values. */
    void (*expand)(const struct xs_table_view *t, const struct xs_table_row *rows, int64_t count,
                   float *out, int64_t ld);
};

extern const struct xs_table_int8_kernels *const xs_table_int8_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
