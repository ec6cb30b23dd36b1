/* C = A * B over a semiring, in two passes: one counts each row, the other writes it in place. */
#ifndef XS_CPU_SPGEMM_SPGEMM_H
#define XS_CPU_SPGEMM_SPGEMM_H

#include "core/job.h"
#include "cpu/spgemm/semiring/algebra.h"

/* c = alpha * sums + beta * c. Without alpha, c = sums; without beta, c is not read. */
struct xs_spgemm_scaling {
    const void *alpha, *beta;
    bool alpha_is_zero;
};

#endif
