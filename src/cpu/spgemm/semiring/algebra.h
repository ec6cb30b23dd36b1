/* A semiring's kernels, and the moves between its operands, sums and results. */
#ifndef XS_CPU_SPGEMM_SEMIRING_ALGEBRA_H
#define XS_CPU_SPGEMM_SEMIRING_ALGEBRA_H

#include "cpu/spgemm/kernels/semiring.h"

struct xs_algebra xs_with_kernels(struct xs_algebra algebra);

/* sums[i] = operands[i * stride] */
void xs_widen(const struct xs_algebra *algebra, const void *operands, int64_t stride, int64_t count,
              void *sums);

/* results[i] = sums[i]. They may start at one address. */
void xs_narrow(const struct xs_algebra *algebra, const void *sums, int64_t count, void *results);

static inline void xs_clear_sums(const struct xs_algebra *algebra, void *sums, int64_t count)
{
    algebra->kernels->clear(&algebra->custom, sums, count);
}

#endif
