/* All the arithmetic of products over a semiring. What is done with indices alone is in
 * column_sets.h, so that these stay small enough to build for every semiring and type. */
#ifndef XS_CPU_SPGEMM_KERNELS_SEMIRING_H
#define XS_CPU_SPGEMM_KERNELS_SEMIRING_H

#include "core/algebra.h"
#include "cpu/spgemm/kernels/csr.h"

/* sums[slot] gains left[left_at] * right[right_at]. */
struct xs_term {
    int32_t slot, left_at;
    int64_t right_at;
};

/* A dense vector, and which rows of its product are wanted. */
struct xs_pull {
    const void *x;
    const uint8_t *present; /* Which of x's elements exist; NULL if all do. */
    const uint8_t *mask;    /* NULL for all rows. */
    bool complement;
    void *y;
    uint8_t *found; /* With `present`: set for each row that has a term. */
};

/* a * b at the entries of a mask. */
struct xs_masked_product {
    struct xs_csr a, b, mask;
    void *sums;      /* For each entry of the mask. */
    uint8_t *found;  /* Likewise: whether it has a term. */
    int32_t *counts; /* For each row: how many do. */

    /* As wide as b. What they hold does not matter. */
    void *dense_sums;
    uint8_t *dense_found;
};

/* "Clear" means: set to the identity. */
struct xs_semiring_kernels {
    void (*clear)(const struct xs_custom *ring, void *sums, int64_t count);
    void (*clear_at)(const struct xs_custom *ring, void *sums, const int32_t *places,
                     int64_t count);

    /* sums[i] += *factor * values[i] */
    void (*add_scaled)(const struct xs_custom *ring, void *sums, const void *factor,
                       const void *values, int64_t count);

    void (*add_terms)(const struct xs_custom *ring, void *sums, const struct xs_term *terms,
                      int64_t count, const void *left, const void *right);

    /* sums += row * b, for dense sums. Unless it is NULL, found[j] is set for each term. */
    void (*scatter)(const struct xs_custom *ring, void *sums, uint8_t *found,
                    const struct xs_row *row, const struct xs_csr *b);

    /* out[i] = sums[places[i]], which it clears. */
    void (*collect)(const struct xs_custom *ring, void *sums, const int32_t *places, int64_t count,
                    void *out);

    /* For the rows [lo, hi). It passes over a row of b without asking which terms are wanted, which
     * would cost more than they do, unless a search is cheaper. NULL for custom semirings. */
    void (*sample)(const struct xs_masked_product *job, int64_t lo, int64_t hi);

    /* y[lo:hi] = a[lo:hi] * x */
    void (*pull)(const struct xs_custom *ring, const struct xs_csr *a, int64_t lo, int64_t hi,
                 const struct xs_pull *vector);
};

/* By semiring and the type of its sums. The last row is for custom semirings, which tell only
 * sizes and alignments apart: it has the unsigned and the complex types. */
extern const struct xs_semiring_kernels
    *const xs_semiring_tables[XS_BUILT_IN_SEMIRINGS + 1][XS_TYPE_LIMIT];

#endif
