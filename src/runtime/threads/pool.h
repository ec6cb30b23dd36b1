/* The library's own threads: one set of helpers, which all callers share. */
#ifndef XS_RUNTIME_THREADS_POOL_H
#define XS_RUNTIME_THREADS_POOL_H

#include <pthread.h>

#include "xishu/threads.h"

/* Calls work(loop, 0) on this thread, and work(loop, w) on each helper w below `workers` that
 * arrives before any of those calls has returned. So each must go on until no work is left. */
void xs_pool_run(int workers, xishu_work *work, void *loop);

/* pthread_create with every signal blocked, so that the host's handlers never run on our threads.
 */
bool xs_start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

#endif
