/* A semiring, settled for one type of operands. */
#ifndef XS_CPU_SPGEMM_SEMIRING_ALGEBRA_H
#define XS_CPU_SPGEMM_SEMIRING_ALGEBRA_H

#include "cpu/spgemm/kernels/semiring.h"

/* Operands are widened to `sum`, which the kernels work in, and sums are rounded to `result`. */
struct xs_algebra {
    const struct xs_semiring_kernels *kernels;
    xishu_semiring_kind kind;
    struct xs_custom custom;
    aclDataType operand, sum, result;
    int64_t sum_size;
    bool reads_values;
};

/* A NULL semiring is plus_times. */
xishu_status xs_algebra_of(const xishu_semiring *semiring, aclDataType operand,
                           struct xs_algebra *out);
xishu_status xs_semiring_from_name(const char *name, xishu_semiring *out);

/* What every product's options end in. */
xishu_status xs_check_flags(uint64_t flags, uint64_t allowed, bool has_mask,
                            const int64_t reserved[4]);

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
