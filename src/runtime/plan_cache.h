/* The plans that a matrix keeps: which have been earned, and which must go to stay within a budget.
 * Any threads may use a cache at once, and on both sides of a fork. A plan that is in use outlives
 * its place in the cache. */
#ifndef XS_RUNTIME_PLAN_CACHE_H
#define XS_RUNTIME_PLAN_CACHE_H

#include "runtime/compiler.h"

struct xs_plan_account;
struct xs_held_plan;

/* Zeroed, it is empty. */
struct xs_plan_cache {
    struct xs_plan_account *_Atomic accounts;
    uint64_t clock;                     /* Counts uses. */
    struct xs_plan_cache *next, **link; /* Among all the caches that have accounts. */
};

/* Plans that differ only in their variant can stand in for one another. */
struct xs_plan_name {
    uint64_t key, variant;
    uint64_t values; /* The token of those that it copies; 0 if it reads them afresh. */
};

/* The named plan, or else the last used of its stand-ins, or NULL. It is to be let go. */
struct xs_held_plan *xs_hold_plan(struct xs_plan_cache *cache, struct xs_plan_name name,
                                  bool *is_stand_in);
void *xs_held_memory(const struct xs_held_plan *held);
void xs_let_go(struct xs_held_plan *held); /* Accepts NULL. */

/* What a call says of a plan that it lacks. Cycles are estimates from counts. */
struct xs_plan_bid {
    double regret; /* What this call loses without it. Infinite to insist on it. */
    double price;  /* What making it costs. */
    int64_t bytes; /* About what it takes. */
    int64_t budget;
};

enum xs_verdict { XS_NOT_YET, XS_EARNED, XS_NO_MEMORY };

/* Adds the regret to the plan's account. It is earned once that reaches the price, if there is
 * room. The account then starts again, so only one of several callers makes it. */
enum xs_verdict xs_bid_for_plan(struct xs_plan_cache *cache, struct xs_plan_name name,
                                struct xs_plan_bid bid);

/* Takes `memory`, from xs_alloc, and holds it; or another thread's, if that came first. Idle plans
 * go while the cache is over budget. NULL if memory ran out. */
struct xs_held_plan *xs_keep_plan(struct xs_plan_cache *cache, struct xs_plan_name name,
                                  void *memory, int64_t bytes, int64_t budget);

int64_t xs_plan_cache_bytes(struct xs_plan_cache *cache);

/* These forget plans, and what had been earned towards them. They return the bytes. */
int64_t xs_plan_cache_clear(struct xs_plan_cache *cache);
int64_t xs_plan_cache_clear_values(struct xs_plan_cache *cache, uint64_t values);
int64_t xs_clear_all_plan_caches(void);

#endif
