#include "core/plans.h"

#include <math.h>
#include <stdatomic.h>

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

struct xs_plan_record {
    struct xs_plan_record *next;
    uintptr_t buffer;
    struct xs_plan plan;
    enum xs_operator op;
    bool transposed;
    uint64_t values;
};

void xs_retire_pattern(struct xs_buffer_plans *plans)
{
    for (struct xs_plan_record *record = plans->records, *next; record; record = next) {
        next = record->next;
        xs_free(record);
    }
    plans->records = NULL;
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
                            matrix_of(job)->constant, .stamp = xs_new_token()};
}

static struct xs_plan_record *record_for(const struct xs_buffer_plans *plans,
                                         const struct xs_job *job)
{
    struct xs_plan_record *record = plans->records;
    while (record && record->buffer != job->plans.buffer.lo)
        record = record->next;
    return record;
}

/* Threads may share a descriptor, each with a buffer of its own. */
xishu_status xs_record_plan(struct xs_buffer_plans *plans, const struct xs_job *job)
{
    struct xs_plan_record *record = record_for(plans, job);
    if (!record) {
        record = xs_alloc(1, sizeof *record);
        if (!record)
            return XISHU_ERROR_MEMORY;
        *record = (struct xs_plan_record){plans->records, .buffer = job->plans.buffer.lo};
        while (!atomic_compare_exchange_weak(&plans->records, &record->next, record))
            continue;
    }
    record->plan = job->plans.given;
    record->op = job->op;
    record->transposed = matrix_of(job)->transposed;
    record->values = plans->values;
    return XISHU_OK;
}

void xs_recall_plan(const struct xs_buffer_plans *plans, struct xs_job *job)
{
    const struct xs_plan_record *record = record_for(plans, job);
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

static struct xs_plan kept_plan(struct xs_held_plan *held, struct xs_plan_name name)
{
    return (struct xs_plan){xs_held_memory(held), .life = XS_KEPT, .has_values = name.values,
                            .held = held};
}

static xishu_status make_and_keep(const struct xs_backend *backend, const struct xs_job *job,
                                  struct xs_plan_name name, struct xs_plan *plan)
{
    const struct xs_operator_table *op = backend->operators[job->op];
    const struct xs_plan_home *home = &job->plans.home;
    XS_TRY(xs_make_plan(backend, job, XS_KEPT, plan));
    const int64_t bytes = op->bytes_used ? op->bytes_used(job, plan) : plan->member_bytes;
    void *memory = op->bytes_used ? xs_shrink(plan->memory, bytes) : plan->memory;
    *plan = kept_plan(memory ? xs_keep_plan(home->cache, name, memory, bytes, home->budget) : NULL,
                      name);
    return plan->memory ? XISHU_OK : XISHU_ERROR_MEMORY;
}

/* Gives up a stand-in that is worse than no plan, and returns what the job loses as it then stands.
 */
static double weigh(const struct xs_operator_table *op, const struct xs_job *job,
                    struct xs_plan *plan)
{
    const struct xs_plan none = {0};
    const double without = op->regret(job, &none);
    const double with = plan->memory ? op->regret(job, plan) : INFINITY;
    if (with <= without)
        return with;
    xs_let_go(plan->held);
    *plan = none;
    return without;
}

/* A plan is earned: it is made once the calls that lacked it have lost as much as it costs. So
 * however many calls follow, they take at most about twice what foresight would have.
 *
 * Leaves the plan without memory if none would help yet, or if the machine has no room for it. */
static xishu_status find_or_earn(const struct xs_backend *backend, const struct xs_job *job,
                                 struct xs_plan *plan)
{
    const struct xs_operator_table *op = backend->operators[job->op];
    const struct xs_plan_home *home = &job->plans.home;
    const struct xs_plan_kind kind = op->plan_kind(job);
    const struct xs_plan_name name = {kind.key, kind.variant, kind.uses_values ? home->values : 0};
    bool is_stand_in;
    if (!kind.key)
        return XISHU_OK;
    *plan = kept_plan(xs_hold_plan(home->cache, name, &is_stand_in), name);
    if (plan->memory && !is_stand_in)
        return XISHU_OK;

    struct xs_plan_bid bid = {kind.price > 0 ? weigh(op, job, plan) : 0, kind.price,
                              home->budget / XS_PLANS_IN_A_BUDGET, home->budget};
    if (plan->memory && bid.regret == 0)
        return XISHU_OK;
    if (job->plans.at_once)
        bid.regret = INFINITY;
    const enum xs_verdict verdict = xs_bid_for_plan(home->cache, name, bid);
    if (verdict == XS_NOT_YET ||
        (verdict == XS_EARNED && !xs_memory_fits((double)member_bytes(backend, job))))
        return XISHU_OK;
    xs_let_go(plan->held);
    *plan = (struct xs_plan){0};
    return verdict == XS_EARNED ? make_and_keep(backend, job, name, plan) : XISHU_ERROR_MEMORY;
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
    else if (source->home.cache && !backend->accelerator)
        XS_TRY(find_or_earn(backend, job, plan));
    if (plan->memory && op->can_run(job, plan))
        return xs_rules_of(job)->outline(job).second ? check_indices(backend, job) : XISHU_OK;

    /* A caller's buffer may hold another matrix's plan, or be shared, so it is left alone. */
    xs_let_go(plan->held);
    *plan = (struct xs_plan){0};
    return op->can_run(job, plan) ? check_indices(backend, job)
                                  : xs_make_plan(backend, job, XS_ONE_USE, plan);
}
