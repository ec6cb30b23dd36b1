/* Neighbouring rows of a sparse product, one in each lane of a vector. Where they share rows of B,
 * one pass over that row serves them all. The bits are those of semiring.h's `scatter`. */
#ifndef XS_CPU_SPGEMM_KERNELS_ROW_GROUPS_H
#define XS_CPU_SPGEMM_KERNELS_ROW_GROUPS_H

#include "cpu/spgemm/kernels/csr.h"
#include "runtime/cpu.h"
#include "runtime/types.h"
#include "xishu/semiring.h"

/* The rows of a from `first` on, at most `lanes` of them, times b. */
struct xs_row_group {
    const struct xs_csr *a, *b;
    int64_t first, count;
    xishu_semiring_kind kind; /* From plus_times to max_min. */
    void *sums;               /* A vector for each column of b, cleared to the identity. */
};

struct xs_row_groups_kernels {
    int lanes;

    /* About the cycles that `scatter` would take. */
    int64_t (*weigh)(const struct xs_row_group *group, int64_t cache_bytes);

    void (*scatter)(const struct xs_row_group *group);

    /* out[i] = the sum in this lane for columns[i], which it clears. */
    void (*collect)(const struct xs_row_group *group, int64_t lane, const int32_t *columns,
                    int64_t count, void *out);
};

extern const struct xs_row_groups_kernels *const xs_row_groups_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
