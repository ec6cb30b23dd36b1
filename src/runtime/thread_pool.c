#include "runtime/thread_pool.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

static struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t seat_offered, helper_done;
    void (*work)(void *context, int worker); /* NULL while the pool is free. */
    void *context;
    int helpers, open_seats, running;
} pool;

/* A forked child has none of the helpers, so it starts afresh. */
static void reset(void)
{
    pool = (struct pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                         .seat_offered = PTHREAD_COND_INITIALIZER,
                         .helper_done = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void set_up(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.mutex);
    for (;;) {
        while (pool.open_seats == 0)
            pthread_cond_wait(&pool.seat_offered, &pool.mutex);
        const int worker = pool.open_seats--;
        pool.running++;
        pthread_mutex_unlock(&pool.mutex);

        pool.work(pool.context, worker);

        pthread_mutex_lock(&pool.mutex);
        if (--pool.running == 0)
            pthread_cond_signal(&pool.helper_done);
    }
    return unused;
}

static bool offer(int seats, void (*work)(void *, int), void *context)
{
    pthread_mutex_lock(&pool.mutex);
    const bool available = pool.work == NULL;
    if (available) {
        for (pthread_t thread; pool.helpers < seats && xs_start_thread(&thread, help, NULL);
             pool.helpers++)
            pthread_detach(thread);
        pool.work = work;
        pool.context = context;
        pool.open_seats = seats;
        pthread_cond_broadcast(&pool.seat_offered);
    }
    pthread_mutex_unlock(&pool.mutex);
    return available;
}

static void withdraw(void)
{
    pthread_mutex_lock(&pool.mutex);
    pool.open_seats = 0;
    while (pool.running > 0)
        pthread_cond_wait(&pool.helper_done, &pool.mutex);
    pool.work = NULL;
    pthread_mutex_unlock(&pool.mutex);
}

void xs_pool_run(int workers, void (*work)(void *context, int worker), void *context)
{
    const bool offered = offer(workers - 1, work, context);
    work(context, 0);
    if (offered)
        withdraw();
}

int xs_allowed_cpus(void)
{
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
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
