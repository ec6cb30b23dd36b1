/* Sparse times sparse, over any semiring. Include xishu.h.
 *
 * Operands may have any format; for a transpose, pass xishu_matrix_transpose's result. A product
 * has an entry wherever it has a term, even if the terms cancel. Its rows are sorted and free of
 * duplicates. It is CSR, unless `a` has far more rows than entries and is not CSR: then it is COO,
 * in the same order. Its bits do not depend on the threads. */
#ifndef XISHU_SPGEMM_H
#define XISHU_SPGEMM_H

#include "xishu/matrix.h"
#include "xishu/semiring.h"

XISHU_BEGIN_DECLS

/* Zero every field that you do not set. NULL options are all zero. */
typedef struct xishu_spgemm_options {
    xishu_semiring semiring;

    /* Only the places where it has an entry are computed, or with XISHU_COMPLEMENT_MASK only the
     * others. It has the product's shape. Its type and values do not matter. */
    const xishu_matrix *mask;

    /* Unless 0, each row keeps only this many of its largest entries, after the mask. Ties go to
     * the lower column, NaN beats every number, and complex values go by magnitude. */
    int64_t top_k;

    uint64_t flags; /* See xishu/semiring.h. */

    /* With XISHU_APPLY_THRESHOLD, only entries greater than this are kept, or with
     * XISHU_KEEP_SMALLEST only lesser ones; top_k then chooses among those. It is rounded to a
     * floating-point result's type, and compared as for top_k. What is dropped is never stored. */
    double threshold;

    int64_t reserved[3]; /* Must be 0. */
} xishu_spgemm_options;

/* *out = a * b. If that is too large for memory, the error gives its entries and bytes. */
XISHU_API xishu_status xishu_spgemm(const xishu_matrix *a, const xishu_matrix *b,
                                    const xishu_spgemm_options *options, xishu_matrix **out);

/* a * b at each entry of options->mask. *out shares the mask's pattern, with its format, order and
 * duplicates, and holds the semiring's identity where there is no term. With g the gradient of
 * a * b, that of a's values is g * b' at a, and that of b's is a' * g at b. The mask cannot be
 * complemented, and there is no top_k or threshold. */
XISHU_API xishu_status xishu_spgemm_sampled(const xishu_matrix *a, const xishu_matrix *b,
                                            const xishu_spgemm_options *options,
                                            xishu_matrix **out);

/* The symbolic phase of a product: the exact size of each of its rows. Threads may share one. */
typedef struct xishu_spgemm_plan xishu_spgemm_plan;

/* Reads only the patterns, and allocates nothing of the product's size. The plan copies the
 * options, and outlives the matrices. A threshold is refused, since it needs the values. */
XISHU_API xishu_status xishu_spgemm_plan_create(const xishu_matrix *a, const xishu_matrix *b,
                                                const xishu_spgemm_options *options,
                                                xishu_spgemm_plan **out);

/* The entries of the product; 0 for NULL. */
XISHU_API int64_t xishu_spgemm_plan_nnz(const xishu_spgemm_plan *plan);

/* *out = a * b, for the plan's operands or what xishu_matrix_with_values makes of them. */
XISHU_API xishu_status xishu_spgemm_planned(const xishu_spgemm_plan *plan, const xishu_matrix *a,
                                            const xishu_matrix *b, xishu_matrix **out);

/* Accepts NULL. */
XISHU_API void xishu_spgemm_plan_free(xishu_spgemm_plan *plan);

XISHU_END_DECLS

#endif
