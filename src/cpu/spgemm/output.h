/* The last steps of a row: top-k, scaling, rounding, and the caller's index type. */
#ifndef XS_CPU_SPGEMM_OUTPUT_H
#define XS_CPU_SPGEMM_OUTPUT_H

#include "cpu/spgemm/sieve.h"

struct xs_output {
    const int64_t *offsets;
    struct xs_indices columns;    /* Not written if it has no data. */
    void *values;                 /* Not computed if NULL. */
    const int32_t *known_columns; /* If not NULL, they need not be found again. */
    /* c = alpha * sums + beta * c. Without alpha, c = sums; without beta, c is not read. */
    struct xs_spgemm_scaling {
        const void *alpha, *beta;
        bool alpha_is_zero;
    } scaling;
    struct xs_sieve *sieve; /* If set, rows go there, and nothing else here is set. */
};

/* Whether sums must wait in the accumulator, because they are not yet what is stored. */
static inline bool xs_holds_values(const struct xs_spgemm_run *product, const struct xs_output *out)
{
    const struct xs_spgemm_job *job = product->job;
    return out->sieve || (out->values && (job->top_k || job->algebra.result != job->algebra.sum ||
                                          out->scaling.alpha));
}

/* Where to put the sums that xs_write_entries will write from entry `first` on. */
static inline void *xs_place_for_sums(const struct xs_accumulator *acc, const struct xs_output *out,
                                      int64_t first)
{
    return acc->shape.held_values ? acc->values
                                  : xs_at(out->values, first * acc->algebra->sum_size);
}

/* With top-k the entries are one row; otherwise any run of them. */
void xs_write_entries(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                      const struct xs_output *out, int64_t first, struct xs_row entries);

/* Writes c->outer, for CSR or COO. */
void xs_write_rows(const struct xs_spgemm_run *product, const int64_t *offsets,
                   const struct xs_sparse *c);

#endif
