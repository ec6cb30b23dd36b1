/* Sharing threads with the host program, and cancelling long calls. Include xishu.h. */
#ifndef XISHU_THREADS_H
#define XISHU_THREADS_H

#include <stdbool.h>

#include "xishu/core.h"

XISHU_BEGIN_DECLS

/* One thread's part in a parallel loop. Whoever calls it takes work until none is left. */
typedef void xishu_work(void *loop, int worker);

/* The host's threads, for use in place of the library's own. Either function may be NULL. Both are
 * called on whichever thread makes a call, and `run` also on the one that serves streams. */
typedef struct xishu_lender {
    /* Calls work(loop, w) on up to `threads` threads, each with its own w below `threads`, and
     * returns true once they have all returned. One thread is enough. To leave this loop to the
     * library's threads, it returns false at once. */
    bool (*run)(void *host, int threads, xishu_work *work, void *loop);

    /* Takes the place of OpenMP's setting as the default number of threads, unless it gives 0. */
    int (*count)(void *host);

    void *host;
} xishu_lender;

/* Lends threads to later calls, for the whole process. NULL ends the loan. `lender` is not copied:
 * it must last until the loan has ended and the calls that began under it have returned.
 * A forked child has none of the host's threads, so it does not use `run` until it lends anew. */
XISHU_API void xishu_lend_threads(const xishu_lender *lender);

/* Has this thread's later calls ask check(context) as they work, on this thread and very often.
 * NULL ends that. `check` may make other calls, but not this one. It is not asked for work that
 * the thread which serves streams runs.
 *
 * Once it has given true, calls stop early with XISHU_ERROR_CANCELLED, until a check is set anew.
 * A cancelled call frees all that it took, makes no object and keeps no unfinished plan. An array
 * that it was to write or update holds unspecified values. */
XISHU_API void xishu_set_cancel_check(bool (*check)(void *context), void *context);

XISHU_END_DECLS

#endif
