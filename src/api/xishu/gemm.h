/* What the fronts of the dense product share. */
#ifndef XS_API_XISHU_GEMM_H
#define XS_API_XISHU_GEMM_H

#include "formats/dense.h"
#include "cpu/gemm/gemm.h"

/* out = beta * addend + alpha * a * b, as xishu_addmm takes it. Plain data. */
struct xs_product {
    xishu_dense addend, a, b, out;
    bool has_addend;
    double alpha[2], beta[2];
    unsigned flags;
};

/* What messages call the operands. */
struct xs_product_names {
    const char *addend, *a, *b, *out;
};

static inline bool xs_broadcasts_to(const xishu_dense *x, const xishu_dense *out)
{
    return (x->rows == out->rows || x->rows == 1) && (x->cols == out->cols || x->cols == 1);
}

/* Types, shapes, scalars and flags: all but the pointers. */
xishu_status xs_check_product_shapes(const struct xs_product *x,
                                     const struct xs_product_names *names);

/* For checked shapes, the pointers and overlaps. */
xishu_status xs_check_product_data(const struct xs_product *x,
                                   const struct xs_product_names *names);

/* The job for a checked product, under the calling thread's settings. */
void xs_product_job(const struct xs_product *x, struct xs_gemm_job *job);

#endif
