/* The simplest plan: it vouches for a pattern's indices, and keeps its rows unless they can be read
 * in place. An operator may ask for `extra_bytes` of its own behind them. */
#ifndef XS_CPU_COMMON_ROW_PLAN_H
#define XS_CPU_COMMON_ROW_PLAN_H

#include "formats/rows.h"
#include "core/matrix.h"

struct xs_row_plan {
    const struct xs_sparse *a;
    uint64_t token; /* Of a's pattern. */
    void *buffer;   /* Of any alignment. */
    int64_t extra_bytes;

    /* Set by begin and open. The rows are borrowed. */
    struct xs_rows rows;
    void *extra;
};

int64_t xs_row_plan_bytes(const struct xs_sparse *a, int64_t extra_bytes);

/* For checked indices. Spoils any earlier plan; the new one counts once it is sealed. */
xishu_status xs_row_plan_begin(struct xs_row_plan *plan);
void xs_row_plan_seal(const struct xs_row_plan *plan);

/* False if the buffer holds no plan for this pattern. */
bool xs_row_plan_open(struct xs_row_plan *plan);

/* The rows of a matrix or of its transpose, which its pattern keeps from then on. */
xishu_status xs_kept_rows(const xishu_matrix *matrix, bool transpose, struct xs_rows *out);

#endif
