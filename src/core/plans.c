#include "core/plans.h"

#include "core/rules.h"
#include "runtime/limits/capacity.h"
#include "runtime/memory.h"
#include "runtime/token.h"

static const struct xs_sparse *matrix_of(const struct xs_job *job)
{
    return xs_rules_of(job)->outline(job).matrix;
}

static int64_t members_of(const struct xs_job *job)
{
    return xs_sparse_members(matrix_of(job));
}

static int64_t member_bytes(const struct xs_backend *backend, const struct xs_job *job)
{
    return xs_round_up(backend->operators[job->op]->plan_bytes(job), XS_CACHE_LINE);
}

static xishu_status check_members(const struct xs_backend *backend, const struct xs_sparse *a,
                                  int threads)
{
    for (int64_t i = 0; !a->checked && i < xs_sparse_members(a); i++) {
        const struct xs_sparse member = xs_sparse_member(a, i);
        const xishu_status status = backend->check_indices(&member, threads);
        if (status != XISHU_OK && a->batch.count > 1)
            xs_prefix_message("batch member %" PRId64, i);
        XS_TRY(status);
    }
    return XISHU_OK;
}

static xishu_status check_indices(const struct xs_backend *backend, const struct xs_job *job)
{
    const struct xs_outline o = xs_rules_of(job)->outline(job);
    if (!o.second)
        return o.matrix ? check_members(backend, o.matrix, o.threads) : XISHU_OK;
    XS_TRY(xs_about(job->names[0], check_members(backend, o.matrix, o.threads)));
    return xs_about(job->names[1], check_members(backend, o.second, o.threads));
}

/* ---- In a caller's buffer ----
 *
 * The descriptor's record says what the plan is for. The caller may still write over the buffer, or
 * give it to another operator, so the plan lies between two copies of a stamp that the record has.
 */

enum { STAMP_BYTES = XS_CACHE_LINE, ALIGNMENT_SLACK = XS_CACHE_LINE - 1 };

struct record {
    struct xs_plan plan;
    enum xs_operator op;
    bool transposed;
    uint64_t values;
};

void xs_retire_pattern(struct xs_buffer_plans *plans)
{
    xs_plan_cache_clear(&plans->records);
    plans->pattern = xs_new_token();
}

void xs_retire_values(struct xs_buffer_plans *plans)
{
    if (plans->values)
        plans->values = xs_new_token();
}

xishu_status xs_buffer_bytes(const struct xs_backend *backend, const struct xs_job *job,
                             int64_t *bytes)
{
    const int64_t members = members_of(job), each = member_bytes(backend, job);
    if (__builtin_mul_overflow(members, each, bytes) || *bytes > INT64_MAX / 2)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "a batch of %" PRId64 " plans of %" PRId64 " bytes each is too large",
                       members, each);
    *bytes += ALIGNMENT_SLACK + STAMP_BYTES + (int64_t)sizeof(uint64_t);
    return XISHU_OK;
}

struct xs_plan xs_new_buffer_plan(const struct xs_backend *backend, const struct xs_job *job)
{
    const uintptr_t start = job->plans.buffer.lo + -job->plans.buffer.lo % XS_CACHE_LINE;
    return (struct xs_plan){(void *)(start + STAMP_BYTES), member_bytes(backend, job), XS_IN_BUFFER,
                            matrix_of(job)->constant, xs_new_token()};
}

xishu_status xs_record_plan(struct xs_buffer_plans *plans, const struct xs_job *job)
{
    struct record *record = xs_plan_cache_find(&plans->records, job->plans.buffer.lo);
    if (!record && (record = xs_alloc_zeroed(1, sizeof *record)))
        record = xs_plan_cache_add(&plans->records, job->plans.buffer.lo, record);
    if (!record)
        return XISHU_ERROR_MEMORY;
    *record = (struct record){job->plans.given, job->op, matrix_of(job)->transposed, plans->values};
    return XISHU_OK;
}

void xs_recall_plan(const struct xs_buffer_plans *plans, struct xs_job *job)
{
    const struct record *record =
        xs_plan_cache_find((struct xs_plan_cache *)&plans->records, job->plans.buffer.lo);
    if (record && record->op == job->op && record->transposed == matrix_of(job)->transposed) {
        job->plans.given = record->plan;
        job->plans.given.has_values &= record->values == plans->values;
    }
}

static void *first_stamp(const struct xs_plan *plan)
{
    return xs_at(plan->memory, -STAMP_BYTES);
}

static void *last_stamp(const struct xs_job *job, const struct xs_plan *plan)
{
    return xs_at(plan->memory, members_of(job) * plan->member_bytes);
}

static bool is_intact(const struct xs_backend *backend, const struct xs_job *job,
                      const struct xs_plan *plan)
{
    uint64_t first, last;
    return plan->life != XS_IN_BUFFER ||
           (backend->copy(&first, first_stamp(plan), sizeof first) == XISHU_OK &&
            first == plan->stamp &&
            backend->copy(&last, last_stamp(job, plan), sizeof last) == XISHU_OK &&
            last == plan->stamp);
}

/* ---- Making ---- */

static xishu_status prepare(const struct xs_backend *backend, const struct xs_job *job,
                            const struct xs_plan *plan)
{
    struct xs_job member = *job;
    struct xs_sparse *a = (struct xs_sparse *)matrix_of(&member);
    for (int64_t i = 0; i < members_of(job); i++) {
        const struct xs_plan part = xs_member_plan(*plan, i);
        *a = xs_sparse_member(matrix_of(job), i);
        a->constant = plan->has_values;
        XS_TRY(backend->operators[job->op]->prepare(&member, &part));
    }
    return XISHU_OK;
}

xishu_status xs_write_plan(const struct xs_backend *backend, const struct xs_job *job,
                           const struct xs_plan *plan)
{
    /* Whatever plan was there goes first, so that none vouches for indices that are refused. */
    if (plan->life == XS_IN_BUFFER)
        XS_TRY(backend->fill(first_stamp(plan), 0, sizeof plan->stamp));
    XS_TRY(check_indices(backend, job));
    XS_TRY(prepare(backend, job, plan));
    if (plan->life != XS_IN_BUFFER)
        return XISHU_OK;
    XS_TRY(backend->copy(last_stamp(job, plan), &plan->stamp, sizeof plan->stamp));
    return backend->copy(first_stamp(plan), &plan->stamp, sizeof plan->stamp);
}

xishu_status xs_make_plan(const struct xs_backend *backend, const struct xs_job *job,
                          enum xs_plan_life life, struct xs_plan *plan)
{
    const int64_t each = member_bytes(backend, job);
    /* One use does not repay copying the values. */
    *plan = (struct xs_plan){backend->allocate((size_t)members_of(job) * (size_t)each, false), each,
                             life, .has_values = life == XS_KEPT && matrix_of(job)->constant};
    const xishu_status status =
        plan->memory ? xs_write_plan(backend, job, plan) : XISHU_ERROR_MEMORY;
    if (status != XISHU_OK) {
        backend->release(plan->memory);
        plan->memory = NULL;
    }
    return status;
}

/* ---- Finding ---- */

/* Leaves the plan without memory if none would help, or if the machine has no room for it. */
static xishu_status find_or_keep(const struct xs_backend *backend, const struct xs_job *job,
                                 struct xs_plan *plan)
{
    const struct xs_plan_kind kind = backend->operators[job->op]->plan_kind(job);
    const bool has_values = kind.uses_values && job->plans.of_values;
    struct xs_plan_cache *cache = has_values ? job->plans.of_values : job->plans.of_pattern;
    if (!kind.key)
        return XISHU_OK;

    *plan = (struct xs_plan){xs_plan_cache_find(cache, kind.key), .life = XS_KEPT,
                             .has_values = has_values};
    if (plan->memory || !xs_memory_fits((double)member_bytes(backend, job)))
        return XISHU_OK;
    XS_TRY(xs_make_plan(backend, job, XS_KEPT, plan));
    plan->memory = xs_plan_cache_add(cache, kind.key, plan->memory);
    return plan->memory ? XISHU_OK : XISHU_ERROR_MEMORY;
}

xishu_status xs_acquire_plan(const struct xs_backend *backend, const struct xs_job *job,
                             struct xs_plan *plan)
{
    const struct xs_operator_table *op = backend->operators[job->op];
    const struct xs_plan_source *source = &job->plans;
    *plan = (struct xs_plan){0};
    if (!op->prepare)
        return check_indices(backend, job);

    if (source->given.memory && is_intact(backend, job, &source->given))
        *plan = source->given;
    else if (source->if_missing)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s", source->if_missing);
    else if (source->of_pattern)
        XS_TRY(find_or_keep(backend, job, plan));
    if (plan->memory && op->can_run(job, plan))
        return xs_rules_of(job)->outline(job).second ? check_indices(backend, job) : XISHU_OK;

    /* A caller's buffer may hold another matrix's plan, or be shared, so it is left alone. */
    *plan = (struct xs_plan){0};
    return op->can_run(job, plan) ? check_indices(backend, job)
                                  : xs_make_plan(backend, job, XS_ONE_USE, plan);
}
