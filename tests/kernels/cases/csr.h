/* Operands for the kernels of sparse-by-sparse products. */
#ifndef TESTS_KERNELS_CSR_H
#define TESTS_KERNELS_CSR_H

#include "cpu/spgemm/kernels/csr.h"
#include "kernels/harness.h"

/* Without values. */
static inline struct xs_csr random_csr(int64_t rows, int64_t cols, double density)
{
    const struct pattern p = pruned_pattern(rows, cols, density);
    int32_t *columns = buffer(greater(p.nnz, 1), sizeof *columns); /* Rows point into it. */
    for (int64_t i = 0; i < p.nnz; i++)
        columns[i] = (int32_t)p.columns[i];
    return (struct xs_csr){rows, cols, p.offsets, columns, NULL, 0};
}

static inline struct xs_csr with_values(struct xs_csr m, aclDataType type,
                                        void *(*make)(int64_t count, aclDataType type))
{
    m.values = make(xs_csr_nnz(&m), type);
    m.value_size = size_of(type);
    return m;
}

#endif
