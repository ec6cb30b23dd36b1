/* Plain threads for the parallel loop where OpenMP cannot serve: in a forked child, under
 * ThreadSanitizer, or with a compiler that lacks it. */
#ifndef XS_RUNTIME_THREAD_POOL_H
#define XS_RUNTIME_THREAD_POOL_H

#include <pthread.h>
#include <stdbool.h>

/* Calls work(context, 0) on this thread, and work(context, w) on a helper for some w below
 * `workers`: fewer join if the pool is busy or slow, so worker 0 must be able to do it all. */
void xs_pool_run(int workers, void (*work)(void *context, int worker), void *context);

int xs_allowed_cpus(void);

/* pthread_create with every signal blocked, so that the host's handlers never run on our threads.
 */
bool xs_start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

#endif
