/* Brings any matrix into the form of cpu/spgemm/kernels/csr.h, borrowing what is already in it. */
#ifndef XS_CPU_SPGEMM_SEMIRING_OPERAND_H
#define XS_CPU_SPGEMM_SEMIRING_OPERAND_H

#include "cpu/common/cutter.h"
#include "cpu/spgemm/semiring/algebra.h"
#include "cpu/spgemm/semiring/labels.h"

struct xs_csr_form {
    struct xs_labels rows, cols;
    const struct xs_algebra *algebra; /* For values of its sums' type; NULL for none. */
    bool conjugate;
    int threads;
};

struct xs_csr_operand {
    struct xs_csr csr;
    bool in_stored_order; /* Its entries are the matrix's, one for one. */
    struct {
        const void *offsets, *columns, *values;
    } owned;
};

/* `a` is checked. Duplicates add up. Free `out` even after a failure. */
xishu_status xs_csr_operand_of(const struct xs_sparse *a, const struct xs_csr_form *form,
                               struct xs_csr_operand *out);
void xs_csr_operand_free(struct xs_csr_operand *operand);

static inline int64_t xs_csr_work_before(const void *m, int64_t row)
{
    return ((const struct xs_csr *)m)->offsets[row] + row;
}

/* The row that starts one of `parts` with equal shares of the rows and entries. */
static inline int64_t xs_csr_share(const struct xs_csr *m, int64_t part, int64_t parts)
{
    const int64_t total = xs_csr_work_before(m, m->rows);
    return xs_row_at_work(xs_csr_work_before, m, 0, m->rows,
                          total / parts * part + xs_min(total % parts, part));
}

#endif
