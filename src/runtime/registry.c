#include "runtime/registry.h"

#include <pthread.h>
#include <search.h>

#include "runtime/error.h"
#include "runtime/memory.h"

struct range {
    uintptr_t start;
    size_t bytes;
    enum xs_owned kind;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static int64_t live[XS_KINDS_OWNED];

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static bool lies_before(const struct range *a, const struct range *b)
{
    return a->start < b->start && b->start - a->start >= a->bytes;
}

/* Ranges that touch compare equal, so a search for one address finds the range around it. */
static int compare(const void *a, const void *b)
{
    return lies_before(a, b) ? -1 : lies_before(b, a);
}

static struct range *find(const void *pointer, enum xs_owned kind)
{
    const struct range key = {.start = (uintptr_t)pointer};
    struct range *const *node = tfind(&key, &tree, compare);
    return node && (*node)->kind == kind ? *node : NULL;
}

static struct range *find_start(const void *start, enum xs_owned kind)
{
    struct range *range = find(start, kind);
    return range && range->start == (uintptr_t)start ? range : NULL;
}

bool xs_register(const void *start, size_t bytes, enum xs_owned kind)
{
    struct range *range = xs_alloc(1, sizeof *range);
    if (!range)
        return false;
    *range = (struct range){(uintptr_t)start, bytes, kind};

    lock();
    struct range *const *node = tsearch(range, &tree, compare);
    const bool added = node && *node == range;
    live[kind] += added;
    unlock();
    if (!added) {
        xs_free(range);
        xs_set_message("out of memory: cannot record a block of %zu bytes", bytes);
    }
    return added;
}

bool xs_unregister(const void *start, enum xs_owned kind)
{
    lock();
    struct range *range = find_start(start, kind);
    const bool found = range != NULL;
    if (found)
        tdelete(range, &tree, compare);
    live[kind] -= found;
    unlock();
    xs_free(range);
    return found;
}

bool xs_is_registered(const void *start, enum xs_owned kind)
{
    lock();
    const bool found = find_start(start, kind) != NULL;
    unlock();
    return found;
}

bool xs_any_registered(enum xs_owned kind)
{
    lock();
    const bool any = live[kind] > 0;
    unlock();
    return any;
}

int64_t xs_room_at(const void *pointer, enum xs_owned kind)
{
    lock();
    const struct range *range = find(pointer, kind);
    const int64_t room = range ? (int64_t)(range->start + range->bytes - (uintptr_t)pointer) : -1;
    unlock();
    return room;
}

static void end_if_on_device(const void *node, VISIT visit, int depth)
{
    struct range *range = *(struct range *const *)node;
    (void)visit, (void)depth;
    if (range->kind == XS_DEVICE_MEMORY)
        range->kind = XS_ENDED_MEMORY;
}

void xs_end_device_memory(void)
{
    lock();
    twalk(tree, end_if_on_device);
    live[XS_ENDED_MEMORY] += live[XS_DEVICE_MEMORY];
    live[XS_DEVICE_MEMORY] = 0;
    unlock();
}
