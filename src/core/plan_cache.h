/* The plans that a matrix keeps. Lock-free, so that a fork can never catch it locked. */
#ifndef XS_CORE_PLAN_CACHE_H
#define XS_CORE_PLAN_CACHE_H

#include <stdatomic.h>

#include "runtime/compiler.h"
#include "xishu/core.h"

struct xs_cached_plan;

struct xs_plan_cache {
    struct xs_cached_plan *_Atomic head;
};

/* `owner` is the address of something private to the operator, which keeps operators' keys apart.
 */
struct xs_cache_key {
    const void *owner;
    uint64_t variant;
};

void *xs_plan_cache_find(struct xs_plan_cache *cache, struct xs_cache_key key);

/* Takes `plan`, from xs_alloc, and returns the plan to use: another thread's if that came first.
 * NULL if memory ran out. */
void *xs_plan_cache_add(struct xs_plan_cache *cache, struct xs_cache_key key, void *plan);

/* Has `write` fill a new block of `bytes`, and adds that. A plan that the machine's memory cannot
 * hold is NULL and no error, as the product can run without one. */
xishu_status xs_plan_cache_make(struct xs_plan_cache *cache, struct xs_cache_key key, int64_t bytes,
                                xishu_status (*write)(void *job, void *block), void *job,
                                void **plan);

void xs_plan_cache_free(struct xs_plan_cache *cache);

#endif
