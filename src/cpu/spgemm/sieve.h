/* A product with a threshold. What a row keeps shows only once it is summed, so there is one pass,
 * in which each worker lists what it keeps. The lists are put in order afterwards. */
#ifndef XS_CPU_SPGEMM_SIEVE_H
#define XS_CPU_SPGEMM_SIEVE_H

#include "cpu/spgemm/product.h"

struct xs_sieve {
    long double threshold;
    int64_t *counts; /* The caller's: what each row keeps. */
    struct xs_row_place *places;
    struct xs_kept_list *lists;
    int workers;
    _Atomic bool out_of_memory;
};

/* Close it even after a failure. */
xishu_status xs_open_sieve(const struct xs_spgemm_run *product, int64_t *counts,
                           struct xs_sieve *sieve);
void xs_close_sieve(struct xs_sieve *sieve);

/* Takes the entries of row i, with sums for values. `acc` holds values. */
void xs_sift_row(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                 struct xs_sieve *sieve, int64_t i, struct xs_row entries);

/* Writes c's columns and values, each row at its offset. */
void xs_empty_sieve(const struct xs_spgemm_run *product, const struct xs_sieve *sieve,
                    const int64_t *offsets, const struct xs_sparse *c);

#endif
