#include "runtime/scratch.h"

#include <pthread.h>

#include "runtime/memory.h"

enum { MOST_KEPT = 160 << 20 };

static _Thread_local void *block;
static _Thread_local int64_t capacity;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_hook;
static bool have_exit_hook;

void xs_scratch_release(void)
{
    xs_free(block);
    block = NULL;
    capacity = 0;
}

void xs_scratch_trim(void)
{
    if (capacity > MOST_KEPT)
        xs_scratch_release();
}

struct xs_scratch xs_scratch_set_aside(void)
{
    const struct xs_scratch aside = {block, capacity};
    block = NULL;
    capacity = 0;
    return aside;
}

void xs_scratch_take_back(struct xs_scratch aside)
{
    xs_free(block);
    block = aside.block;
    capacity = aside.capacity;
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    xs_scratch_release();
}

static void create_exit_hook(void)
{
    have_exit_hook = pthread_key_create(&exit_hook, on_thread_exit) == 0;
}

void *xs_scratch(int64_t bytes)
{
    if (block && bytes <= capacity)
        return block;

    xs_scratch_release();
    block = xs_alloc(bytes, 1);
    capacity = block ? bytes : 0;
    pthread_once(&once, create_exit_hook);
    if (have_exit_hook)
        pthread_setspecific(exit_hook, block);
    return block;
}
