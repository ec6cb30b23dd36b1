/* Single elements of a matrix, and DOK's edits. Coordinates are checked. */
#ifndef XS_CORE_ELEMENTS_H
#define XS_CORE_ELEMENTS_H

#include "core/matrix.h"

/* Turns a new COO matrix into DOK. On failure it is freed, and *matrix is NULL. */
xishu_status xs_matrix_make_dok(xishu_matrix **matrix);

xishu_status xs_matrix_get(const xishu_matrix *matrix, int64_t row, int64_t col, void *value,
                           bool *stored);

/* The matrix is DOK. A failure leaves it as it was. */
xishu_status xs_matrix_set(xishu_matrix *matrix, int64_t row, int64_t col, const void *value);
xishu_status xs_matrix_delete(xishu_matrix *matrix, int64_t row, int64_t col);

#endif
