/* Blocks of memory that are kept under keys. Lock-free, so that a fork can never catch it locked.
 */
#ifndef XS_RUNTIME_PLAN_CACHE_H
#define XS_RUNTIME_PLAN_CACHE_H

#include "runtime/compiler.h"

struct xs_cached_plan;

struct xs_plan_cache {
    struct xs_cached_plan *_Atomic head;
};

void *xs_plan_cache_find(struct xs_plan_cache *cache, uint64_t key);

/* Takes `plan`, from xs_alloc, and returns the plan to use: another thread's if that came first.
 * NULL if memory ran out. */
void *xs_plan_cache_add(struct xs_plan_cache *cache, uint64_t key, void *plan);

/* No other thread may be using the cache. */
void xs_plan_cache_clear(struct xs_plan_cache *cache);

#endif
