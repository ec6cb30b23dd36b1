/* out = alpha * x * transpose(y) + beta * out, at the entries of a pattern. */
#ifndef XS_CPU_SDDMM_SDDMM_H
#define XS_CPU_SDDMM_SDDMM_H

#include "formats/stack.h"
#include "core/matrix.h"
#include "cpu/sddmm/lists.h"

/* A pattern that is ready to be sampled at. It borrows everything. */
struct xs_sampling {
    struct xs_rows rows;
    const struct xs_sddmm_lists *lists; /* NULL if there is no plan. */
    bool transposed;                    /* The rows are the matrix's columns. */
};

struct xs_sddmm_product {
    xishu_stack x, y; /* Staged. */
    xishu_dense out;  /* Entries by heads, with any strides. */
    struct xs_scaling scaling;
    bool conjugate_x, conjugate_y;
};

/* A matrix that is stored by columns is sampled as its transpose, which saves sorting it. */
static inline bool xs_samples_transpose(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_CSC;
}

/* The sampling that a matrix keeps for operands like `x`. */
xishu_status xs_kept_sampling(const xishu_matrix *matrix, const xishu_stack *x, int threads,
                              struct xs_sampling *out);

void xs_sddmm(const struct xs_sampling *at, const struct xs_sddmm_product *product, int threads);

#endif
