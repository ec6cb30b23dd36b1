/* Moves values in and out of a CSR-Block tensor, bit for bit. */
#ifndef XS_CPU_TABLE_KERNELS_COPY_H
#define XS_CPU_TABLE_KERNELS_COPY_H

#include "formats/table/index.h"
#include "runtime/types.h"

/* What a row holds that is neither 0 nor -0. Bit i of `lines` is set if there is any in its i-th
 * 64 bytes, counted modulo XS_SURVEY_LINES: a second pass then reads little but the non-zeros. */
enum { XS_SURVEY_LINES = 32 };
struct xs_row_survey {
    int32_t nonzeros;
    uint32_t lines;
};

struct xs_table_copy_kernels {
    /* `ld` counts values. */
    void (*survey)(const void *values, int64_t ld, int64_t rows, int64_t width,
                   struct xs_row_survey *out);

    /* Stores the non-zeros of a surveyed row as scattered values, from `position` on. */
    void (*scatter)(const struct xs_table_view *t, const void *row, struct xs_row_survey found,
                    int64_t position);

    /* Writes each of `rows` in full. With `streaming`, it passes the caches by where it can. */
    void (*expand)(const struct xs_table_view *t, const struct xs_table_row *rows, int64_t count,
                   void *out, int64_t ld, bool streaming);

    /* out = the elements of `full` in the columns that a scattered row has. */
    void (*pick)(const struct xs_table_view *t, struct xs_table_row row, const void *full,
                 void *out);
};

extern const struct xs_table_copy_kernels *const xs_table_copy_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
