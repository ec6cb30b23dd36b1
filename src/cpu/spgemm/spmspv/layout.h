/* A by rows or by columns, in the kernels' form, made once and kept with its plans. */
#ifndef XS_CPU_SPGEMM_SPMSPV_LAYOUT_H
#define XS_CPU_SPGEMM_SPMSPV_LAYOUT_H

#include "core/backend.h"
#include "cpu/spgemm/semiring/algebra.h"
#include "cpu/spgemm/semiring/labels.h"

/* One block from xs_alloc, which may point into A's own arrays. */
struct xs_vector_layout {
    struct xs_csr csr;           /* A, or by columns its transpose. */
    struct xs_labels rows, cols; /* Of `csr`. By rows, the rows keep their numbers. */
    bool has_positions;          /* Its values are int64 places in A's. */
    int64_t bytes;
    const struct xs_vector_layout *parent; /* A kept one, to release with it. */
    struct xs_held_plan *_Atomic held;     /* NULL if it is temporary. */
};

/* Release it afterwards. Only a layout by columns may have positions. */
xishu_status xs_get_layout(const struct xs_spmspv_job *job, bool by_columns,
                           const struct xs_vector_layout **out);

/* Whether a layout by columns is kept, or else is earned by this call's regret, in cycles. */
xishu_status xs_earn_columns(const struct xs_spmspv_job *job, double regret, bool *earned);

/* From a layout with positions: the rows that `picks` names, with their values as they are now.
 * Renumbers `picks` to match, with an array that lasts as long as *out. NULL picks every row. */
xishu_status xs_pick_rows(const struct xs_spmspv_job *job, const struct xs_vector_layout *layout,
                          struct xs_row *picks, const struct xs_vector_layout **out);

/* Accepts NULL. */
void xs_release_layout(const struct xs_vector_layout *layout);

/* A sparse matrix times a sparse or dense vector, over a semiring. */
xishu_status xs_semiring_spmv(const struct xs_spmspv_job *job);

static inline bool xs_wants_row(const struct xs_spmspv_job *job, int64_t i)
{
    return !job->mask || (job->mask[i] == 0) == ((job->flags & XISHU_COMPLEMENT_MASK) != 0);
}

#endif
