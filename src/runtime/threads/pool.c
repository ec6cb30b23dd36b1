/* A caller posts an offer and starts on the work itself. It waits only for helpers that have
 * joined, so one that is asleep, busy or not scheduled delays nobody. */
#include "runtime/threads/pool.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "runtime/compiler.h"
#include "runtime/settings.h"
#include "runtime/threads/cancel.h"

/* A caller that finds this many offers posted works alone. */
enum { MAX_OFFERS = 64 };

/* Spinning lasts about as long as falling asleep and waking would: bench/python_guest.py, Zen 4. */
enum { SPIN_NANOSECONDS = 50 * 1000, DOZE_NANOSECONDS = 20 * 1000 * 1000 };

/* An offer's state: the helpers at work, whether the caller sleeps until they are done, and from
 * bit WORKERS_SHIFT up the number of workers, which is 0 once the offer is closed. */
enum { AT_WORK = 0x7FFF, CALLER_ASLEEP = 0x8000, WORKERS_SHIFT = 16 };

struct offer {
    alignas(XS_CACHE_LINE) atomic_uint state;
    atomic_bool taken;
    atomic_int cpu; /* The caller's. */
    xishu_work *work;
    void *loop;
    sem_t all_done;
};

/* Helpers count from 1. Each is the same worker in every loop, and so finds its data in cache. */
static struct pool {
    struct offer offers[MAX_OFFERS];
    atomic_int offers_used, started, numbered;
    atomic_bool starting;
    alignas(XS_CACHE_LINE) atomic_bool asleep[XS_MAX_THREADS];
    sem_t alarms[XS_MAX_THREADS];
} pool;

/* A forked child has none of the helpers, and none of the other callers. */
static void forget_threads(void)
{
    for (int i = 0; i < pool.offers_used; i++) {
        pool.offers[i].state = 0;
        pool.offers[i].taken = false;
    }
    for (int helper = 1; helper <= pool.numbered; helper++)
        pool.asleep[helper] = false;
    pool.offers_used = pool.started = pool.numbered = 0;
    pool.starting = false;
}

static void set_up(void)
{
    forget_threads();
    for (int i = 0; i < MAX_OFFERS; i++)
        sem_init(&pool.offers[i].all_done, 0, 0);
}

__attribute__((constructor)) static void set_up_now_and_in_children(void)
{
    set_up();
    pthread_atfork(NULL, NULL, set_up);
}

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* One turn of a spin, or false if that has lasted long enough. `deadline` starts as 0. */
static bool spin(int64_t *deadline)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    const int64_t now = nanoseconds(CLOCK_MONOTONIC);
    if (!*deadline)
        *deadline = now + SPIN_NANOSECONDS;
    return now < *deadline;
}

/* ---- Helpers ---- */

/* Each thread that starts on a loop wakes two more, so the caller pays for two at most. */
static void wake_two(int workers)
{
    for (int helper = 1, woken = 0; helper < workers && woken < 2; helper++)
        if (pool.asleep[helper] && atomic_exchange(&pool.asleep[helper], false)) {
            sem_post(&pool.alarms[helper]);
            woken++;
        }
}

static int workers_of(unsigned state)
{
    return (int)(state >> WORKERS_SHIFT);
}

static struct offer *find_offer(int helper)
{
    for (int i = 0; i < pool.offers_used; i++)
        if (helper < workers_of(pool.offers[i].state))
            return &pool.offers[i];
    return NULL;
}

/* With no CPU idle, as when a BLAS's threads spin, the system wakes a helper on its caller's own,
 * where it is no help. It then confines itself to the process's other CPUs. */
static void keep_off(int cpu)
{
    cpu_set_t allowed;
    if (cpu != sched_getcpu() || sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0)
        return;
    CPU_CLR(cpu, &allowed);
    if (CPU_COUNT(&allowed) > 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static void join(struct offer *offer, int helper)
{
    keep_off(atomic_load_explicit(&offer->cpu, memory_order_relaxed));
    unsigned state = offer->state;
    do {
        if (helper >= workers_of(state))
            return;
    } while (!atomic_compare_exchange_weak(&offer->state, &state, state + 1));
    wake_two(workers_of(state));

    offer->work(offer->loop, helper);

    /* No work is left, so leaving also closes the offer. */
    state = offer->state;
    while (!atomic_compare_exchange_weak(&offer->state, &state,
                                         (state & (CALLER_ASLEEP | AT_WORK)) - 1))
        continue;
    if ((state & (CALLER_ASLEEP | AT_WORK)) == (CALLER_ASLEEP | 1))
        sem_post(&offer->all_done);
}

static void sleep_until_woken(int helper)
{
    /* A caller posts and then looks at the flag, so one of the two sees the other. */
    pool.asleep[helper] = true;
    if (find_offer(helper) && atomic_exchange(&pool.asleep[helper], false))
        return;
    while (sem_wait(&pool.alarms[helper]) != 0)
        continue;
}

static void *help(void *unused)
{
    const int helper = ++pool.numbered;
    sem_init(&pool.alarms[helper], 0, 0);
    pthread_setname_np(pthread_self(), "xishu");
    for (;;) {
        struct offer *offer;
        for (int64_t deadline = 0; !(offer = find_offer(helper)) && spin(&deadline);)
            continue;
        if (offer)
            join(offer, helper);
        else
            sleep_until_woken(helper);
    }
    return unused;
}

/* ---- Callers ---- */

/* Fewer will do, if the system has no more or another caller is starting them. */
static void start_helpers(int count)
{
    if (LIKELY(pool.started >= count) || atomic_exchange(&pool.starting, true))
        return;
    for (pthread_t thread; pool.started < count && xs_start_thread(&thread, help, NULL);
         pool.started++)
        pthread_detach(thread);
    pool.starting = false;
}

static struct offer *take_blank_offer(void)
{
    for (int i = 0; i < MAX_OFFERS; i++) {
        if (atomic_exchange(&pool.offers[i].taken, true))
            continue;
        for (int used = pool.offers_used;
             used <= i && !atomic_compare_exchange_weak(&pool.offers_used, &used, i + 1);)
            continue;
        return &pool.offers[i];
    }
    return NULL;
}

static bool doze(sem_t *semaphore)
{
    const int64_t until = nanoseconds(CLOCK_REALTIME) + DOZE_NANOSECONDS;
    return sem_timedwait(semaphore, &(struct timespec){until / 1000000000, until % 1000000000}) ==
           0;
}

static void close_and_wait(struct offer *offer)
{
    if (offer->state >> WORKERS_SHIFT)
        offer->state &= AT_WORK;
    for (int64_t deadline = 0; offer->state && spin(&deadline);)
        continue;
    /* Sleeping frees this core for a helper that has lost its own. */
    if (offer->state && atomic_fetch_or(&offer->state, CALLER_ASLEEP))
        while (!doze(&offer->all_done))
            xs_poll_cancel_check();
}

void xs_pool_run(int workers, xishu_work *work, void *loop)
{
    struct offer *offer = take_blank_offer();
    if (!offer) {
        work(loop, 0);
        return;
    }
    offer->work = work;
    offer->loop = loop;
    atomic_store_explicit(&offer->cpu, sched_getcpu(), memory_order_relaxed);
    offer->state = (unsigned)workers << WORKERS_SHIFT;
    start_helpers(workers - 1);
    wake_two(workers);
    work(loop, 0);
    close_and_wait(offer);
    atomic_store_explicit(&offer->taken, false, memory_order_release);
}

bool xs_start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}
