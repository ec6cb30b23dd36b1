#include "runtime/plan_cache.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "runtime/memory.h"

struct xs_held_plan {
    atomic_int holders; /* Its account is one. */
    void *memory;
};

struct xs_plan_account {
    struct xs_plan_account *next;
    struct xs_plan_name name;
    struct xs_held_plan *plan; /* NULL while it is being earned. */
    int64_t bytes;             /* Of the plan, or of the last one that it had. */
    double regret;
    uint64_t since, last_used; /* The former is when the regret began to mount. */
};

/* One lock serves every cache. It is held for a walk over a few accounts, and never while a plan is
 * made or run. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct xs_plan_cache *all_caches;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* ---- Using ---- */

static bool can_stand_in(const struct xs_plan_account *account, struct xs_plan_name name)
{
    return account->name.key == name.key && account->name.values == name.values;
}

static struct xs_held_plan *hold(struct xs_plan_cache *cache, struct xs_plan_account *account)
{
    account->last_used = ++cache->clock;
    account->plan->holders++;
    return account->plan;
}

/* The account of the plan that xs_hold_plan gives. */
static struct xs_plan_account *best_for(const struct xs_plan_cache *cache, struct xs_plan_name name)
{
    struct xs_plan_account *best = NULL;
    for (struct xs_plan_account *a = cache->accounts; a; a = a->next) {
        if (!a->plan || !can_stand_in(a, name))
            continue;
        if (a->name.variant == name.variant)
            return a;
        best = !best || a->last_used > best->last_used ? a : best;
    }
    return best;
}

struct xs_held_plan *xs_hold_plan(struct xs_plan_cache *cache, struct xs_plan_name name,
                                  bool *is_stand_in)
{
    lock();
    struct xs_plan_account *best = best_for(cache, name);
    struct xs_held_plan *held = best ? hold(cache, best) : NULL;
    *is_stand_in = best && best->name.variant != name.variant;
    unlock();
    return held;
}

void *xs_held_memory(const struct xs_held_plan *held)
{
    return held ? held->memory : NULL;
}

void xs_let_go(struct xs_held_plan *held)
{
    if (held && --held->holders == 0) {
        xs_free(held->memory);
        xs_free(held);
    }
}

/* ---- Earning ---- */

static struct xs_plan_account *open_account(struct xs_plan_cache *cache, struct xs_plan_name name)
{
    struct xs_plan_account *account = cache->accounts;
    while (account && !(can_stand_in(account, name) && account->name.variant == name.variant))
        account = account->next;
    if (account || !(account = xs_alloc(1, sizeof *account)))
        return account;

    *account = (struct xs_plan_account){cache->accounts, name, .since = cache->clock};
    if (!cache->accounts) {
        cache->next = all_caches;
        cache->link = &all_caches;
        if (all_caches)
            all_caches->link = &cache->next;
        all_caches = cache;
    }
    cache->accounts = account;
    return account;
}

static int64_t bytes_used_after(const struct xs_plan_cache *cache, uint64_t time)
{
    int64_t bytes = 0;
    for (const struct xs_plan_account *a = cache->accounts; a; a = a->next)
        bytes += a->plan && a->last_used > time ? a->bytes : 0;
    return bytes;
}

/* Plans that served while this one was being earned stay, or they would only push one another out
 * in turn. So a kind of job gets its first plan even beyond the budget, and a second only within
 * it. */
static bool has_room(const struct xs_plan_cache *cache, const struct xs_plan_account *account,
                     struct xs_plan_bid bid)
{
    const struct xs_plan_account *stand_in = best_for(cache, account->name);
    return !stand_in || bytes_used_after(cache, account->since) +
                                (account->bytes ? account->bytes : bid.bytes) <=
                            bid.budget;
}

enum xs_verdict xs_bid_for_plan(struct xs_plan_cache *cache, struct xs_plan_name name,
                                struct xs_plan_bid bid)
{
    enum xs_verdict verdict = XS_NOT_YET;
    lock();
    struct xs_plan_account *account = open_account(cache, name);
    if (!account) {
        verdict = XS_NO_MEMORY;
    } else {
        if (account->regret == 0 || isinf(bid.regret))
            account->since = cache->clock;
        account->regret += bid.regret;
        if (account->regret >= bid.price) {
            verdict = isinf(bid.regret) || has_room(cache, account, bid) ? XS_EARNED : XS_NOT_YET;
            account->regret = 0;
        }
    }
    unlock();
    return verdict;
}

static struct xs_plan_account *least_used(const struct xs_plan_cache *cache)
{
    struct xs_plan_account *least = NULL;
    for (struct xs_plan_account *a = cache->accounts; a; a = a->next)
        if (a->plan && (!least || a->last_used < least->last_used))
            least = a;
    return least;
}

static void evict_idle(struct xs_plan_cache *cache, uint64_t since, int64_t budget)
{
    for (struct xs_plan_account *least; bytes_used_after(cache, 0) > budget &&
                                        (least = least_used(cache)) && least->last_used <= since;) {
        xs_let_go(least->plan);
        least->plan = NULL;
        least->regret = 0;
    }
}

struct xs_held_plan *xs_keep_plan(struct xs_plan_cache *cache, struct xs_plan_name name,
                                  void *memory, int64_t bytes, int64_t budget)
{
    struct xs_held_plan *made = xs_alloc(1, sizeof *made), *held = NULL;
    if (!made) {
        xs_free(memory);
        return NULL;
    }
    *made = (struct xs_held_plan){1, memory};
    lock();
    struct xs_plan_account *account = open_account(cache, name);
    if (account && !account->plan) {
        account->plan = made;
        account->bytes = bytes;
        made = NULL;
    }
    if (account) {
        held = hold(cache, account);
        evict_idle(cache, account->since, budget);
    }
    unlock();
    xs_let_go(made);
    return held;
}

/* ---- Dropping ---- */

int64_t xs_plan_cache_bytes(struct xs_plan_cache *cache)
{
    lock();
    const int64_t bytes = bytes_used_after(cache, 0);
    unlock();
    return bytes;
}

/* Closes the accounts of these values, or for NULL all. */
static int64_t close_accounts(struct xs_plan_cache *cache, const uint64_t *values)
{
    struct xs_plan_account *kept = NULL;
    int64_t bytes = 0;
    for (struct xs_plan_account *a = cache->accounts, *next; a; a = next) {
        next = a->next;
        if (values && a->name.values != *values) {
            a->next = kept;
            kept = a;
            continue;
        }
        bytes += a->plan ? a->bytes : 0;
        xs_let_go(a->plan);
        xs_free(a);
    }
    if (cache->accounts && !kept) {
        *cache->link = cache->next;
        if (cache->next)
            cache->next->link = cache->link;
    }
    cache->accounts = kept; /* Last: an owner that sees NULL may free the cache at once. */
    return bytes;
}

static int64_t clear(struct xs_plan_cache *cache, const uint64_t *values)
{
    if (!cache->accounts)
        return 0;
    lock();
    const int64_t bytes = close_accounts(cache, values);
    unlock();
    return bytes;
}

int64_t xs_plan_cache_clear(struct xs_plan_cache *cache)
{
    return clear(cache, NULL);
}

int64_t xs_plan_cache_clear_values(struct xs_plan_cache *cache, uint64_t values)
{
    return clear(cache, &values);
}

int64_t xs_clear_all_plan_caches(void)
{
    int64_t bytes = 0;
    lock();
    while (all_caches)
        bytes += close_accounts(all_caches, NULL);
    unlock();
    return bytes;
}
