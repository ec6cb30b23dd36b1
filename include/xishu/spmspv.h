/* A sparse matrix times a sparse or dense vector, over any semiring. Include xishu.h.
 *
 * `a` may have any format; for a transpose, pass xishu_matrix_transpose's result. Repeated products
 * earn `a` a copy in the order that they need (plans.h). Bits depend neither on the threads nor on
 * the method. */
#ifndef XISHU_SPMSPV_H
#define XISHU_SPMSPV_H

#include "xishu/matrix.h"
#include "xishu/semiring.h"

XISHU_BEGIN_DECLS

/* Zero every field that you do not set. NULL options are all zero. */
typedef struct xishu_vector_options {
    xishu_semiring semiring;

    /* A byte for each row of `a`, or NULL. Only the rows whose byte is not 0 get a result, or with
     * XISHU_COMPLEMENT_MASK only the others. */
    const uint8_t *mask;

    uint64_t flags;      /* See xishu/semiring.h. */
    int64_t reserved[4]; /* Must be 0. */
} xishu_vector_options;

/* *out = a * x, where x is a matrix of one column; CSC and COO take no room for what is absent.
 * *out is one column of CSC, sorted and free of duplicates, with an entry wherever there is a term.
 * The cost follows the terms, not the dimensions, up to that of a dense product. */
XISHU_API xishu_status xishu_spmspv(const xishu_matrix *a, const xishu_matrix *x,
                                    const xishu_vector_options *options, xishu_matrix **out);

/* y = a * x, for x and y of one column each, which do not overlap. y has the semiring's result
 * type. A row without entries gives the identity, and one that is masked out is left as it was. */
XISHU_API xishu_status xishu_semiring_spmv(const xishu_matrix *a, const xishu_dense *x,
                                           const xishu_vector_options *options,
                                           const xishu_dense *y);

XISHU_END_DECLS

#endif
