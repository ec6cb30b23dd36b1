/* From sorted CSR to the formats that pad or group their entries. Each is measured first, so that
 * one that blows up can be refused, and the analyser can judge it without making it. */
#ifndef XS_FORMATS_CONVERT_BUILDERS_H
#define XS_FORMATS_CONVERT_BUILDERS_H

#include "formats/sparse.h"

/* A format with its parameters. */
struct xs_layout {
    xishu_format format;
    int64_t block_rows, block_cols;
};

/* In floating point, since a result that is to be refused may overflow any integer. */
struct xs_census {
    double count; /* Blocks or diagonals. */
    double values;
};

/* Looks at about one block row in `every`, and scales what it finds. Also stops early, and scales,
 * if counting would take seconds and there are already more than `enough` values. */
xishu_status xs_count_blocks(const struct xs_sparse *csr, struct xs_layout layout, int64_t every,
                             double enough, struct xs_census *out);
struct xs_census xs_count_slots(const struct xs_sparse *csr, int64_t slice_rows);

/* `offsets`, unless NULL, receives the diagonals in rising order, from xs_alloc. DIA is made from
 * sorted COO as well. */
xishu_status xs_find_diagonals(const struct xs_sparse *sorted, struct xs_census *out,
                               int64_t **offsets);

/* These fill an allocated matrix of the measured size. Only ELL can hold duplicates. */
xishu_status xs_fill_blocks(const struct xs_sparse *csr, const struct xs_sparse *out);
void xs_fill_slices(const struct xs_sparse *csr, const struct xs_sparse *out);

/* Leaves no masks if the diagonals have no gaps. */
void xs_fill_diagonals(const struct xs_sparse *sorted, const int64_t *offsets,
                       struct xs_sparse *out);

#endif
