/* C = A * B over a semiring, in two passes: one counts each row, the other writes it in place. */
#ifndef XS_CPU_SPGEMM_SPGEMM_H
#define XS_CPU_SPGEMM_SPGEMM_H

#include "formats/sparse.h"
#include "cpu/spgemm/semiring/algebra.h"

/* Plain data. The matrices' indices are checked. */
struct xs_spgemm_job {
    struct xs_sparse a, b, mask;
    bool has_mask;
    struct xs_algebra algebra;
    int64_t top_k;
    uint64_t flags; /* Of xishu/semiring.h. */
    int threads;
};

/* What the first pass finds. It depends on the patterns alone. Rows are numbered as in labels.h. */
struct xs_spgemm_sizes {
    int64_t rows, nnz;
    int64_t *offsets;
};

/* c = alpha * sums + beta * c. Without alpha, c = sums; without beta, c is not read. */
struct xs_spgemm_scaling {
    const void *alpha, *beta;
    bool alpha_is_zero;
};

/* That the shapes and types agree. `names` are the operands'. */
xishu_status xs_check_spgemm(const struct xs_spgemm_job *job, const char *const names[2]);

/* out->offsets is from xs_alloc. */
xishu_status xs_spgemm_count(const struct xs_spgemm_job *job, struct xs_spgemm_sizes *out);

/* The product, with arrays from xs_alloc. `sizes` may be NULL. */
xishu_status xs_spgemm(const struct xs_spgemm_job *job, const struct xs_spgemm_sizes *sizes,
                       struct xs_sparse *out);

/* Only the values, from xs_alloc, of a product that gave `earlier` before. Not with top_k, nor a
 * plain mask. */
xishu_status xs_spgemm_values(const struct xs_spgemm_job *job, const struct xs_spgemm_sizes *sizes,
                              const struct xs_sparse *earlier, void **out);

/* Into the caller's CSR arrays, which have the room. With beta, they must hold the product's
 * pattern already. The job has no mask. */
xishu_status xs_spgemm_into(const struct xs_spgemm_job *job, const struct xs_spgemm_sizes *sizes,
                            struct xs_spgemm_scaling scaling, const struct xs_sparse *c);

/* The product's value at each of the mask's positions, from xs_alloc. */
xishu_status xs_spgemm_sample(const struct xs_spgemm_job *job, void **out);

static inline bool xs_has_plain_mask(const struct xs_spgemm_job *job)
{
    return job->has_mask && !(job->flags & XISHU_COMPLEMENT_MASK);
}

#endif
