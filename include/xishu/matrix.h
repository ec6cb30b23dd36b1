/* A sparse matrix that owns its arrays and its plans. Include xishu.h.
 *
 * A matrix never changes, so threads may share it; only DOK can be edited (formats.h). It keeps
 * its entries in the order given: indices need no order, duplicates add up, and a stored zero is an
 * entry. Indices count from 0. BSR, ELL and DIA have padding among their values, which is no entry.
 * A function that makes a matrix sets *out to NULL if it fails. */
#ifndef XISHU_MATRIX_H
#define XISHU_MATRIX_H

#include "xishu/dense.h"

XISHU_BEGIN_DECLS

typedef struct xishu_matrix xishu_matrix;

/* formats.h describes their arrays. */
typedef enum xishu_format {
    XISHU_FORMAT_AUTO = 0, /* For conversions: the analyser's advice. */
    XISHU_FORMAT_CSR = 1,
    XISHU_FORMAT_CSC = 2,
    XISHU_FORMAT_COO = 3,
    XISHU_FORMAT_BSR = 6,
    XISHU_FORMAT_ELL = 7,
    XISHU_FORMAT_DIA = 8,
    XISHU_FORMAT_DOK = 9,
    XISHU_FORMAT_BITMAP = 10
} xishu_format;

/* These check and copy their arrays. `index_type`, ACL_INT32 or ACL_INT64, is the type of both
 * index arrays. */
XISHU_API xishu_status xishu_matrix_from_csr(int64_t rows, int64_t cols, int64_t nnz,
                                             const void *row_offsets, const void *col_indices,
                                             const void *values, aclDataType index_type,
                                             aclDataType value_type, xishu_matrix **out);
XISHU_API xishu_status xishu_matrix_from_csc(int64_t rows, int64_t cols, int64_t nnz,
                                             const void *col_offsets, const void *row_indices,
                                             const void *values, aclDataType index_type,
                                             aclDataType value_type, xishu_matrix **out);
XISHU_API xishu_status xishu_matrix_from_coo(int64_t rows, int64_t cols, int64_t nnz,
                                             const void *row_indices, const void *col_indices,
                                             const void *values, aclDataType index_type,
                                             aclDataType value_type, xishu_matrix **out);

/* The same pattern with a copy of xishu_matrix_nnz other values. All the matrices made this
 * way from one pattern share their plans, so a training step pays for no planning. */
XISHU_API xishu_status xishu_matrix_with_values(const xishu_matrix *matrix, const void *values,
                                                aclDataType value_type, xishu_matrix **out);

/* Likewise without the copy. `values` must outlive the result and every matrix made from it, and
 * may change between calls. */
XISHU_API xishu_status xishu_matrix_borrow_values(const xishu_matrix *matrix, const void *values,
                                                  aclDataType value_type, xishu_matrix **out);

/* The same pattern with the values' complex conjugates. */
XISHU_API xishu_status xishu_matrix_conjugate(const xishu_matrix *matrix, xishu_matrix **out);

/* The same pattern with the values converted, by the rules of xishu_dense_copy. */
XISHU_API xishu_status xishu_matrix_with_type(const xishu_matrix *matrix, aclDataType value_type,
                                              xishu_matrix **out);

/* The transpose, in constant time: it shares the arrays and the plans. */
XISHU_API xishu_status xishu_matrix_transpose(const xishu_matrix *matrix, xishu_matrix **out);

/* Accepts NULL. Matrices that were made from this one stay valid. */
XISHU_API void xishu_matrix_free(xishu_matrix *matrix);

/* For a NULL matrix these give 0, ACL_DT_UNDEFINED or NULL. */
XISHU_API int64_t xishu_matrix_rows(const xishu_matrix *matrix);
XISHU_API int64_t xishu_matrix_cols(const xishu_matrix *matrix);
XISHU_API int64_t xishu_matrix_nnz(const xishu_matrix *matrix); /* Values, padding included. */
XISHU_API int64_t xishu_matrix_entry_count(const xishu_matrix *matrix); /* Padding left out. */
XISHU_API aclDataType xishu_matrix_type(const xishu_matrix *matrix);
XISHU_API xishu_format xishu_matrix_format(const xishu_matrix *matrix);

/* xishu_matrix_nnz values, valid while the matrix lives. */
XISHU_API const void *xishu_matrix_values(const xishu_matrix *matrix);

/* Writes the row and column of each of the xishu_matrix_nnz values: -1 and -1 for padding. */
XISHU_API xishu_status xishu_matrix_coords(const xishu_matrix *matrix, int64_t *row_indices,
                                           int64_t *col_indices);

/* Writes every element of `out`, which has the matrix's shape and type. */
XISHU_API xishu_status xishu_matrix_to_dense(const xishu_matrix *matrix, const xishu_dense *out);

XISHU_END_DECLS

#endif
