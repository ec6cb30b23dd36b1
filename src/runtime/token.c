#include "runtime/token.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint64_t next;

/* A child starts elsewhere, since it may share memory with its parent. */
static void seed(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const uint64_t entropy =
        (uint64_t)now.tv_sec << 30 ^ (uint64_t)now.tv_nsec ^ (uint64_t)getpid() << 40;
    next = (entropy * 0x9E3779B97F4A7C15U >> 2) | (uint64_t)1 << 62;
}

__attribute__((constructor)) static void set_up(void)
{
    seed();
    pthread_atfork(NULL, NULL, seed);
}

uint64_t xs_new_token(void)
{
    return ++next;
}
