#include "runtime/plan_cache.h"

#include <stdatomic.h>

#include "runtime/memory.h"

struct xs_cached_plan {
    struct xs_cached_plan *next;
    uint64_t key;
    void *plan;
};

static void *find_from(const struct xs_cached_plan *entry, uint64_t key)
{
    for (; entry; entry = entry->next)
        if (entry->key == key)
            return entry->plan;
    return NULL;
}

void *xs_plan_cache_find(struct xs_plan_cache *cache, uint64_t key)
{
    return find_from(cache->head, key);
}

void *xs_plan_cache_add(struct xs_plan_cache *cache, uint64_t key, void *plan)
{
    struct xs_cached_plan *entry = xs_alloc(1, sizeof *entry);
    void *earlier = NULL;
    if (entry) {
        *entry = (struct xs_cached_plan){cache->head, key, plan};
        while (!(earlier = find_from(entry->next, key)))
            if (atomic_compare_exchange_weak(&cache->head, &entry->next, entry))
                return plan;
    }
    xs_free(entry);
    xs_free(plan);
    return earlier;
}

void xs_plan_cache_clear(struct xs_plan_cache *cache)
{
    for (struct xs_cached_plan *entry = cache->head, *next; entry; entry = next) {
        next = entry->next;
        xs_free(entry->plan);
        xs_free(entry);
    }
    cache->head = NULL;
}
