/* The two dense methods, shared out among threads. Each sum stays with one of them. */
#ifndef XS_CPU_SPGEMM_SPMSPV_SWEEPS_H
#define XS_CPU_SPGEMM_SPMSPV_SWEEPS_H

#include "cpu/spgemm/spmspv/layout.h"

/* Runs the `pull` kernel over the rows that the job wants. */
void xs_pull_rows(const struct xs_spmspv_job *job, const struct xs_csr *a, struct xs_pull vector);

/* sums = x * columns, and `found` says which have a term. It writes all of both. */
struct xs_push {
    const struct xs_algebra *algebra;
    const struct xs_csr *columns;
    struct xs_row x;
    int64_t terms;
    void *sums;
    uint8_t *found;
};

void xs_push_columns(const struct xs_push *push, int threads);

/* The bands of rows that it would cut, one for each thread that is worth using. */
int64_t xs_push_bands(int64_t terms, int64_t x_entries, int64_t rows, int threads);

#endif
