/* The simplest plan, with which others may begin: a pattern's rows, unless they can be read in
 * place. */
#ifndef XS_CPU_COMMON_ROW_PLAN_H
#define XS_CPU_COMMON_ROW_PLAN_H

#include "core/backend.h"
#include "formats/rows.h"
#include "runtime/tuning.h"

/* Keeps the keys of different plans apart. */
enum xs_plan_family { XS_ROW_PLAN = 1, XS_SPMM_PLAN, XS_SPMV_PLAN, XS_SDDMM_PLAN, XS_SPMSPV_PLAN };

/* The variants of XS_ROW_PLAN. */
enum { XS_ROWS_ALONE, XS_ROWS_AND_COLUMN_OFFSETS, XS_ROWS_AND_COLUMNS, XS_OCCUPIED_ROWS };

static inline uint64_t xs_plan_key(enum xs_plan_family family, const struct xs_sparse *a,
                                   uint64_t variant)
{
    return (uint64_t)family << 56 | variant << 1 | a->transposed;
}

static inline struct xs_plan_kind xs_row_plan_kind(const struct xs_sparse *a)
{
    return (struct xs_plan_kind){
        .key = xs_is_stored_by_rows(a) ? 0 : xs_plan_key(XS_ROW_PLAN, a, XS_ROWS_ALONE)};
}

/* For each entry. */
static inline double xs_regrouping_cycles(const struct xs_sparse *a)
{
    return xs_is_stored_by_rows(a) ? 0 : XS_REGROUPING_CYCLES;
}

/* A whole number of cache lines. */
int64_t xs_row_plan_bytes(const struct xs_sparse *a);
xishu_status xs_write_row_plan(const struct xs_sparse *a, int threads, const struct xs_plan *plan);

/* For a caller that fills the arrays itself. `a` is not stored by rows. */
struct xs_rows xs_begin_row_plan(const struct xs_sparse *a, int64_t entries,
                                 const struct xs_plan *plan);

/* They are borrowed. The plan needs memory only if `a` is not stored by rows. */
struct xs_rows xs_planned_rows(const struct xs_sparse *a, const struct xs_plan *plan);

#endif
