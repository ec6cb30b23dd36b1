#include "core/plan_cache.h"

#include "runtime/capacity.h"
#include "runtime/memory.h"

struct xs_cached_plan {
    struct xs_cached_plan *next;
    struct xs_cache_key key;
    void *plan;
};

static void *find_from(const struct xs_cached_plan *entry, struct xs_cache_key key)
{
    for (; entry; entry = entry->next)
        if (entry->key.owner == key.owner && entry->key.variant == key.variant)
            return entry->plan;
    return NULL;
}

void *xs_plan_cache_find(struct xs_plan_cache *cache, struct xs_cache_key key)
{
    return find_from(cache->head, key);
}

void *xs_plan_cache_add(struct xs_plan_cache *cache, struct xs_cache_key key, void *plan)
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

xishu_status xs_plan_cache_make(struct xs_plan_cache *cache, struct xs_cache_key key, int64_t bytes,
                                xishu_status (*write)(void *job, void *block), void *job,
                                void **plan)
{
    *plan = NULL;
    if (!xs_memory_fits((double)bytes))
        return XISHU_OK;
    void *block = xs_alloc(bytes, 1);
    const xishu_status status = block ? write(job, block) : XISHU_ERROR_MEMORY;
    if (status != XISHU_OK) {
        xs_free(block);
        return status;
    }
    *plan = xs_plan_cache_add(cache, key, block);
    return *plan ? XISHU_OK : XISHU_ERROR_MEMORY;
}

void xs_plan_cache_free(struct xs_plan_cache *cache)
{
    for (struct xs_cached_plan *entry = cache->head, *next; entry; entry = next) {
        next = entry->next;
        xs_free(entry->plan);
        xs_free(entry);
    }
}
