/* The life of a plan: where it is kept, whether it still holds, and what stands in when there is
 * none. Back ends only write and read its contents. */
#ifndef XS_CORE_PLANS_H
#define XS_CORE_PLANS_H

#include "core/backend.h"
#include "runtime/plan_cache.h"

/* ---- In a caller's buffer ---- */

/* What a descriptor knows of the plans that were made from it. */
struct xs_buffer_plans {
    struct xs_plan_record *_Atomic records; /* One for each buffer. */
    uint64_t pattern;                       /* Tokens, since addresses get reused. */
    uint64_t values;                        /* 0 unless they are constant. */
};

/* For when the pattern, or the values, are replaced or written. */
void xs_retire_pattern(struct xs_buffer_plans *plans);
void xs_retire_values(struct xs_buffer_plans *plans);

/* What a buffer of any alignment needs, for a job whose shapes are checked. */
xishu_status xs_buffer_bytes(const struct xs_backend *backend, const struct xs_job *job,
                             int64_t *bytes);

/* The place in the job's buffer for a new plan, which holds once xs_write_plan succeeds. */
struct xs_plan xs_new_buffer_plan(const struct xs_backend *backend, const struct xs_job *job);

/* Notes the job's given plan; and gives a job the one that was noted for its buffer, if any. */
xishu_status xs_record_plan(struct xs_buffer_plans *plans, const struct xs_job *job);
void xs_recall_plan(const struct xs_buffer_plans *plans, struct xs_job *job);

/* ---- With a matrix ---- */

/* A plan is about as large as the matrix. There is room for its own and its transpose's. */
enum { XS_PLANS_IN_A_BUDGET = 2, XS_LEAST_PLAN_BUDGET = 1 << 20 };

static inline int64_t xs_plan_budget(const struct xs_sparse *a)
{
    const int64_t entry = (int64_t)sizeof(int32_t) + xs_size_of(a->type);
    return xs_max(XS_PLANS_IN_A_BUDGET * (a->nnz * entry + 2 * (a->rows + a->cols)),
                  XS_LEAST_PLAN_BUDGET);
}

/* ---- Anywhere ---- */

/* Checks the job's indices, and has the back end fill the plan. */
xishu_status xs_write_plan(const struct xs_backend *backend, const struct xs_job *job,
                           const struct xs_plan *plan);

/* The same, into memory from the back end. */
xishu_status xs_make_plan(const struct xs_backend *backend, const struct xs_job *job,
                          enum xs_plan_life life, struct xs_plan *plan);

/* What the job is to run by: its given plan, a kept one, none, or else one made for this use. On
 * success its indices are checked, and the plan is to be released after the run. */
xishu_status xs_acquire_plan(const struct xs_backend *backend, const struct xs_job *job,
                             struct xs_plan *plan);

static inline void xs_release_plan(const struct xs_backend *backend, const struct xs_plan *plan)
{
    if (plan->memory && plan->life == XS_ONE_USE)
        backend->release(plan->memory);
    xs_let_go(plan->held);
}

#endif
